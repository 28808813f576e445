#include "derive/resources/activity.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/enum_names.hpp"
#include "base/units.hpp"
#include "derive/resources/listing.hpp"

namespace verbena {
namespace {

// The stages of a pipeline wait for each other for seconds.
constexpr Duration kLeastStuckTime = std::chrono::seconds(10);
// In bytes a second. Less may be no more than the side traffic of a job whose queue pairs do not show.
constexpr double kLeastTcpBesideUnseenRdma = 1e8;

// The processes of a job work together. Those of a service or a login need not.
std::string family_of(const Owner& owner) {
  const auto job = owner.job();
  return job && !job->starts_with("unit:") ? *job : owner.key();
}

// "198.51.100.2" of "198.51.100.2:7471", and "fe80::1" of "[fe80::1]:7471". A GID has no port.
std::optional<std::string> address_alone(const Endpoint* cm_id) {
  if (cm_id == nullptr || cm_id->remote_address.empty()) return std::nullopt;
  const std::string& text = cm_id->remote_address;
  if (text.starts_with('[')) return text.substr(1, text.find(']') - 1);
  return std::ranges::count(text, ':') == 1 ? text.substr(0, text.find(':')) : text;
}

class TroubleFinder {
 public:
  TroubleFinder(Activity& activity, const Activity* before, bool is_one_reading)
      : activity_(activity), is_one_reading_(is_one_reading) {
    for (const auto& device : activity.devices) {
      for (std::size_t i = 0; i < device->owners.size(); ++i)
        families_[family_of(device->holdings->owners[i])].add(device->owners[i]);
    }
    if (before == nullptr) return;
    for (const TroubledQp& known : before->queue_pairs) {
      if (known.trouble == QpTrouble::stuck) were_stuck_.emplace(known.device, known.ends.number);
    }
  }

  // Adds the device's owners and its troubled queue pairs.
  void add(const DeviceActivity& device) {
    const Holdings& holdings = *device.holdings;
    const auto cm_ids = cm_ids_by_qp_number(holdings);
    std::vector<Movement> movements = device.owners;
    std::vector<const Movement*> siblings;
    siblings.reserve(holdings.owners.size());
    for (const Owner& owner : holdings.owners) siblings.push_back(&families_[family_of(owner)]);
    const auto cm_id_of = [&cm_ids](const ResourceObject& object) {
      const auto found = cm_ids.find(object.id);
      return found == cm_ids.end() ? nullptr : found->second;
    };
    const auto name = [&](const ResourceObject& object, QpTrouble trouble) {
      const Endpoint& qp = *object.endpoint;
      const Endpoint* cm_id = cm_id_of(object);
      activity_.queue_pairs.push_back(
          {device.name,
           qp.port,
           holdings.owners[object.owner],
           {qp.qp_number.value_or(object.id), qp.remote_qp_number, address_alone(cm_id)},
           trouble,
           cm_id != nullptr && cm_id->state == "disconnect"});
      ++(trouble == QpTrouble::error ? movements[object.owner].failed : movements[object.owner].stuck);
    };
    for (const ResourceObject& object : holdings.objects[ResourceKind::qp]) {
      if (object.endpoint && (object.endpoint->state == "err" || object.endpoint->state == "sqe"))
        name(object, QpTrouble::error);
    }
    for (const QpTrack& track : device.tracks) {
      // The kernel's modules keep a queue for each CPU, and use those that they happen to need.
      if (track.moved != false || holdings.owners[track.object->owner].kind != OwnerKind::process) continue;
      if (const auto trouble = judge_still(device, track, *siblings[track.object->owner]))
        name(*track.object, *trouble);
    }
    for (std::size_t i = 0; i < movements.size(); ++i)
      activity_.owners.push_back(
          {device.name, holdings.owners[i], holdings.owners[i].job(), std::move(movements[i])});
  }

 private:
  std::optional<QpTrouble> judge_still(const DeviceActivity& device, const QpTrack& track,
                                       const Movement& siblings) const {
    if (is_one_reading_) {
      const bool is_odd = siblings.still <= siblings.moving &&
                          siblings.still <= std::max<std::uint64_t>(siblings.moving / 4, 2);
      return is_odd ? std::optional(QpTrouble::still) : std::nullopt;
    }
    const bool was_steady = track.moves >= 2 && track.pauses * 4 <= track.moves;
    const bool has_stopped =
        track.still_for >= 2 && device.holdings->time - track.last_moved >= kLeastStuckTime;
    const bool is_stuck = was_steady && has_stopped &&
                          (siblings.moving > 0 || were_stuck_.contains({device.name, track.object->id}));
    return is_stuck ? std::optional(QpTrouble::stuck) : std::nullopt;
  }

  Activity& activity_;
  bool is_one_reading_;
  std::map<std::string, Movement> families_;
  std::set<std::pair<std::string, std::uint32_t>> were_stuck_;
};

// Without an address, two queue pairs that name each other's numbers on one device are taken for a pair.
void name_local_peers(Activity& activity) {
  for (TroubledQp& troubled : activity.queue_pairs) {
    const auto& [number, remote, address] = troubled.ends;
    if (address || !remote || remote == number) continue;
    const Holdings& holdings =
        *(*std::ranges::find(activity.devices, troubled.device, &DeviceActivity::name))->holdings;
    const auto& listed = holdings.objects[ResourceKind::qp];
    const auto peer = std::ranges::lower_bound(listed, *remote, {}, &ResourceObject::id);
    if (peer != listed.end() && peer->id == remote && peer->endpoint &&
        peer->endpoint->remote_qp_number == number)
      troubled.local_peer = holdings.owners[peer->owner].label();
  }
}

Reading<std::vector<TcpJob>> find_tcp_jobs(const Snapshot& snapshot, const Activity& activity) {
  if (!activity.tcp) return {};
  const Reading<TcpTraffic>& traffic = *activity.tcp;
  if (!traffic) return traffic.error();
  if (!traffic->interval) return {};
  if (traffic->senders.empty() || *traffic->interval <= Duration::zero() || snapshot.devices.empty())
    return std::vector<TcpJob>();
  const auto holders = activity.by_holder();
  std::vector<TcpJob> jobs;
  for (const TcpSender& sender : traffic->senders) {
    const std::string job = sender.owner.job().value_or(sender.owner.label());
    const auto held = holders.find(job);
    const bool holds = held != holders.end();
    const bool computes = sender.has_gpu || job.starts_with("slurm:") || (holds && !job.starts_with("unit:"));
    const double rate = static_cast<double>(sender.sent_bytes) / to_seconds(*traffic->interval);
    const auto motion = holds ? held->second.motion() : Motion::idle;
    if (!computes || (motion ? motion != Motion::idle : rate < kLeastTcpBesideUnseenRdma)) continue;
    auto total = std::ranges::find(jobs, job, &TcpJob::job);
    if (total == jobs.end()) total = jobs.insert(total, {sender.owner, job, 0, 0, sender.busiest_peer});
    total->bytes_per_second += rate;
    total->connections += sender.connections;
  }
  return jobs;
}

bool is_current(const Activity& activity, const ResourceSet& resources) {
  auto known = activity.devices.begin();
  for (const DeviceResources& device : resources.devices) {
    if (!device.holdings) continue;
    if (known == activity.devices.end() || (*known)->holdings != device.holdings ||
        (*known)->name != device.name)
      return false;
    ++known;
  }
  return known == activity.devices.end() && activity.tcp == resources.tcp;
}

}  // namespace

std::string_view to_string(QpTrouble trouble) {
  return EnumNames<QpTrouble, 3>{{"error", "stuck", "still"}}.name(trouble);
}

std::string TroubledQp::peer_text() const {
  if (!ends.remote_number) return ends.peer_address.value_or("");
  return fmt::format("QP {}{}", *ends.remote_number,
                     ends.peer_address ? " at " + *ends.peer_address
                     : local_peer      ? " of " + *local_peer
                                       : "");
}

std::string TroubledQp::text() const {
  constexpr EnumNames<QpTrouble, 3> kWords{
      {"is in error", "has stopped while its siblings move", "stands still while its siblings move"}};
  const std::string peer = peer_text();
  return fmt::format("QP {} of {} {}{}{}", ends.number, owner.label(), kWords.name(trouble),
                     disconnected ? " and disconnected" : "", peer.empty() ? "" : "; its peer is " + peer);
}

std::string TcpJob::text() const {
  return fmt::format("sends {} over TCP, mostly to {}, and none of its queue pairs is seen to move",
                     format_bit_rate(bytes_per_second), busiest_peer);
}

std::map<std::string, Movement> Activity::by_holder(std::string_view device,
                                                    const OwnerFilter& filter) const {
  std::map<std::string, Movement> sums;
  for (const OwnerActivity& one : owners) {
    if ((!device.empty() && one.device != device) || !filter.allows(one.owner)) continue;
    sums[one.owner.key()].add(one.movement);
    if (one.job) sums[*one.job].add(one.movement);
  }
  return sums;
}

bool Activity::knows_queue_pairs_of(std::string_view device) const {
  const auto found = std::ranges::find(devices, device, &DeviceActivity::name);
  return found != devices.end() && !(*found)->holdings->incomplete[ResourceKind::qp];
}

std::shared_ptr<const Activity> measure_activity(const Snapshot& snapshot,
                                                 const std::shared_ptr<const Activity>& before,
                                                 bool is_one_reading) {
  if (!snapshot.resources) return nullptr;
  if (before && is_current(*before, *snapshot.resources)) return before;
  const auto activity = std::make_shared<Activity>(Activity{.tcp = snapshot.resources->tcp});
  for (const DeviceResources& device : snapshot.resources->devices) {
    if (!device.holdings) continue;
    std::shared_ptr<const DeviceActivity> movement;
    if (before) {
      const auto known = std::ranges::find(before->devices, device.name, &DeviceActivity::name);
      if (known != before->devices.end()) movement = *known;
    }
    if (!movement || movement->holdings != device.holdings) {
      movement = std::make_shared<const DeviceActivity>(
          measure_movement(device, snapshot.find_device(device.name), movement.get()));
    }
    activity->devices.push_back(std::move(movement));
  }
  TroubleFinder finder(*activity, before.get(), is_one_reading);
  for (const auto& device : activity->devices) finder.add(*device);
  name_local_peers(*activity);
  activity->tcp_jobs = find_tcp_jobs(snapshot, *activity);
  return activity;
}

}  // namespace verbena
