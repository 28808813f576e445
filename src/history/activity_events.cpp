#include "history/activity_events.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "derive/resources/activity.hpp"
#include "history/merge.hpp"

namespace verbena::history {
namespace {

// A job that dies takes thousands with it, and the first few tell the same.
constexpr unsigned kMostQpEventsOfADevice = 16;

Jobs job_of_owner(const Owner& owner) {
  if (const auto job = owner.full_job()) return {{*job}};
  return owner.kind == OwnerKind::kernel || owner.cgroup ? Jobs(std::in_place) : std::nullopt;
}

bool moves_again(const Activity& activity, const std::string& device, std::uint32_t number) {
  const auto listed = std::ranges::find(activity.devices, device, &DeviceActivity::name);
  if (listed == activity.devices.end()) return false;
  const auto& tracks = (*listed)->tracks;
  const auto track =
      std::ranges::lower_bound(tracks, number, {}, [](const QpTrack& one) { return one.object->id; });
  return track != tracks.end() && track->object->id == number && track->moved == true;
}

}  // namespace

std::vector<Event> ActivityEvents::observe(const std::shared_ptr<const Activity>& activity, WallTime now) {
  std::vector<Event> events;
  if (!activity || activity == activity_) return events;
  activity_ = activity;
  track_queue_pairs(now, events);
  track_tcp(now, events);
  find_senders();
  return events;
}

void ActivityEvents::track_queue_pairs(WallTime now, std::vector<Event>& events) {
  std::map<std::string, unsigned> told;
  const auto tell = [&](const Event& event) {
    if (++told[event.device] <= kMostQpEventsOfADevice) events.push_back(event);
  };
  auto before = std::exchange(troubled_, {});
  for (const TroubledQp& qp : activity_->queue_pairs) {
    if (qp.disconnected) continue;
    const Event event{now,       "qp",
                      qp.device, qp.port,
                      "qp",      std::string(to_string(qp.trouble)),
                      qp.text(), job_of_owner(qp.owner),
                      {},        qp.ends};
    const auto known = before.extract({qp.device, qp.ends.number});
    if (!known || known.mapped().state != event.state || known.mapped().jobs != event.jobs) tell(event);
    troubled_.insert({{qp.device, qp.ends.number}, event});
  }
  for (auto& [key, event] : before) {
    if (event.state == "stuck" && moves_again(*activity_, key.first, key.second)) {
      event.time = now;
      event.state = "moving";
      event.message = fmt::format("QP {} moves again", key.second);
      tell(event);
    } else if (std::ranges::count(activity_->devices, key.first, &DeviceActivity::name) > 0 &&
               !activity_->knows_queue_pairs_of(key.first)) {
      troubled_.emplace(key, std::move(event));
    }
  }
}

void ActivityEvents::track_tcp(WallTime now, std::vector<Event>& events) {
  if (!activity_->tcp_jobs) return;
  auto before = std::exchange(over_tcp_, {});
  for (const TcpJob& job : *activity_->tcp_jobs) {
    const Event event{now,
                      "tcp",
                      {},
                      {},
                      job.owner.full_job().value_or(job.job),
                      "sending",
                      job.text(),
                      job_of_owner(job.owner),
                      job.bytes_per_second};
    if (before.erase(job.job) == 0) events.push_back(event);
    over_tcp_.emplace(job.job, event);
  }
  for (const auto& [job, event] : before)
    events.push_back(
        {now, "tcp", {}, {}, event.name, "stopped", "no longer sends over TCP alone", event.jobs});
}

void ActivityEvents::find_senders() {
  senders_.clear();
  std::set<std::string> unsure;
  for (const auto& device : activity_->devices) {
    if (activity_->knows_queue_pairs_of(device->name)) senders_[device->name].emplace();
  }
  for (const OwnerActivity& one : activity_->owners) {
    if (!one.job) continue;
    if (one.movement.moving > 0) add_jobs(senders_[one.device], job_of_owner(one.owner));
    if (!one.movement.motion()) unsure.insert(one.device);
  }
  // "None" would call a job idle whose movement cannot be seen.
  std::erase_if(senders_,
                [&](const auto& entry) { return entry.second->empty() && unsure.contains(entry.first); });
}

Jobs ActivityEvents::senders(const std::string& device) const {
  const auto found = senders_.find(device);
  return found == senders_.end() ? std::nullopt : found->second;
}

}  // namespace verbena::history
