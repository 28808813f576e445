#include "agent/notify/delivery_queue.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>

#include "agent/notify/anonymous.hpp"
#include "agent/notify/overflow.hpp"
#include "os/files.hpp"

namespace verbena {
namespace {

// A slow disk delays an alarm by no more than this.
constexpr Duration kLongestSaveWait = std::chrono::milliseconds(500);
// Acknowledgements are saved together. Losing some to a crash only sends their events again.
constexpr Duration kLazySaveDelay = std::chrono::milliseconds(100);
constexpr Duration kFailedSaveDelay = std::chrono::seconds(5);

// Whatever the umask is.
void write_for_all(const std::string& path, std::string_view bytes) {
  const std::string draft = path + ".new";
  if (write_file_atomically(draft, bytes) && ::chmod(draft.c_str(), 0644) == 0)
    static_cast<void>(std::rename(draft.c_str(), path.c_str()));
}

}  // namespace

std::shared_ptr<DeliveryQueue> DeliveryQueue::open(const std::string& path, Log log,
                                                   std::string public_path) {
  std::shared_ptr<DeliveryQueue> queue(new DeliveryQueue(path, std::move(log)));
  queue->public_path_ = std::move(public_path);
  const std::uint64_t mark = sequence_mark(path);
  if (!path.empty()) queue->state_ = load_alarm_state(path, queue->log_);
  if (queue->state_.salt.empty()) queue->state_.salt = random_salt();
  // The last run may have sent more than it could save. The time covers a state that was lost, and the mark a
  // clock that was set back.
  const auto now = std::chrono::duration_cast<std::chrono::milliseconds>(wall_now().time_since_epoch());
  queue->state_.last_sequence =
      std::max({queue->state_.last_sequence, mark, static_cast<std::uint64_t>(now.count())});
  queue->released_ = queue->state_.last_sequence;
  if (!path.empty()) queue->saver_ = Worker([queue] { queue->keep_saving(); });
  return queue;
}

AlarmMemory DeliveryQueue::memory() const {
  const std::scoped_lock lock(mutex_);
  return state_.memory;
}

std::string DeliveryQueue::salt() const {
  const std::scoped_lock lock(mutex_);
  return state_.salt;
}

void DeliveryQueue::set_receivers(const std::vector<std::string>& ids, std::size_t max_queued) {
  const std::scoped_lock lock(mutex_);
  const std::uint64_t start = state_.queue.empty() ? state_.last_sequence : state_.queue.front().sequence - 1;
  std::map<std::string, std::uint64_t> delivered;
  for (const std::string& id : ids) delivered[id] = state_.delivered.try_emplace(id, start).first->second;
  state_.delivered = std::move(delivered);
  max_queued_ = max_queued;
  prune();
  mark_changed(false);
}

void DeliveryQueue::record(const AlarmMemory& memory, const std::vector<AlarmEvent>& events,
                           const std::string& node) {
  std::unique_lock lock(mutex_);
  node_ = node;
  // Summaries hold running figures, which are not worth a write in each round.
  const bool worth_saving = !events.empty() || memory.devices != state_.memory.devices;
  if (worth_saving) state_.memory.devices = memory.devices;
  state_.memory.firing = memory.firing;
  if (worth_saving) mark_changed(false);
  if (events.empty()) return;
  for (const AlarmEvent& event : events) state_.queue.push_back({++state_.last_sequence, node, event});
  prune();
  const std::size_t dropped = drop_overflow();
  const bool disk_keeps_up = !urgent_;
  mark_changed(true);
  if (!path_.empty() && disk_keeps_up) {
    attempted_.wait_for(lock, kLongestSaveWait,
                        [this, wanted = version_] { return attempted_version_ >= wanted; });
  }
  released_ = state_.last_sequence;
  lock.unlock();
  if (dropped > 0)
    log_(fmt::format("the notification queue is full; out-of-date events dropped: {}", dropped));
}

void DeliveryQueue::close(MonoTime deadline) {
  {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }
  saver_.wait(deadline);
}

std::optional<QueuedEvent> DeliveryQueue::next(const std::string& receiver) const {
  const std::scoped_lock lock(mutex_);
  const auto taken = state_.delivered.find(receiver);
  if (taken == state_.delivered.end()) return std::nullopt;
  const auto found = std::ranges::upper_bound(state_.queue, taken->second, {}, &QueuedEvent::sequence);
  if (found == state_.queue.end() || found->sequence > released_) return std::nullopt;
  return *found;
}

void DeliveryQueue::acknowledge(const std::string& receiver, std::uint64_t sequence) {
  const std::scoped_lock lock(mutex_);
  const auto taken = state_.delivered.find(receiver);
  if (taken == state_.delivered.end()) return;
  taken->second = std::max(taken->second, sequence);
  prune();
  mark_changed(false);
}

std::optional<DeliveryQueue::Firing> DeliveryQueue::firing_if_caught_up(const std::string& receiver) const {
  const std::scoped_lock lock(mutex_);
  const auto taken = state_.delivered.find(receiver);
  if (taken == state_.delivered.end() || node_.empty()) return std::nullopt;
  if (!state_.queue.empty() && state_.queue.back().sequence > taken->second) return std::nullopt;
  Firing firing{node_};
  for (const FiringAlarm& each : state_.memory.firing) firing.alarms.push_back(each.alarm);
  return firing;
}

DeliveryQueue::Backlog DeliveryQueue::backlog(const std::string& receiver) const {
  const std::scoped_lock lock(mutex_);
  const auto taken = state_.delivered.find(receiver);
  if (taken == state_.delivered.end()) return {};
  const auto first = std::ranges::upper_bound(state_.queue, taken->second, {}, &QueuedEvent::sequence);
  const auto dropped = dropped_.find(receiver);
  return {static_cast<std::size_t>(state_.queue.end() - first),
          dropped == dropped_.end() ? 0 : dropped->second};
}

std::uint64_t DeliveryQueue::write_failures() const {
  const std::scoped_lock lock(mutex_);
  return write_failures_;
}

std::size_t DeliveryQueue::drop_overflow() {
  std::uint64_t furthest_taken = 0;
  for (const auto& [receiver, taken] : state_.delivered) furthest_taken = std::max(furthest_taken, taken);
  const std::vector<std::uint64_t> overflow = overflow_of(state_.queue, max_queued_, furthest_taken);
  for (const auto& [receiver, taken] : state_.delivered)
    dropped_[receiver] +=
        static_cast<std::uint64_t>(overflow.end() - std::ranges::upper_bound(overflow, taken));
  return std::erase_if(state_.queue, [&overflow](const QueuedEvent& queued) {
    return std::ranges::binary_search(overflow, queued.sequence);
  });
}

void DeliveryQueue::prune() {
  std::uint64_t taken_by_all = state_.last_sequence;
  for (const auto& [receiver, taken] : state_.delivered) taken_by_all = std::min(taken_by_all, taken);
  std::erase_if(state_.queue, [&](const QueuedEvent& queued) { return queued.sequence <= taken_by_all; });
}

void DeliveryQueue::mark_changed(bool urgent) {
  ++version_;
  unsaved_ = true;
  urgent_ = urgent_ || urgent;
  changed_.notify_all();
}

void DeliveryQueue::keep_saving() {
  std::unique_lock lock(mutex_);
  for (;;) {
    changed_.wait(lock, [this] { return closed_ || unsaved_; });
    changed_.wait_for(lock, failing_ ? kFailedSaveDelay : kLazySaveDelay,
                      [this] { return closed_ || urgent_; });
    const bool last = closed_;
    if (unsaved_) save(lock);
    if (last) return;
  }
}

void DeliveryQueue::save(std::unique_lock<std::mutex>& lock) {
  const std::string bytes = encode_alarm_state(state_);
  const std::string devices =
      public_path_.empty() ? "" : encode_alarm_state({{.devices = state_.memory.devices}});
  const std::uint64_t version = version_;
  const std::uint64_t sequence = state_.last_sequence;
  const bool was_failing = failing_;
  unsaved_ = false;
  urgent_ = false;
  lock.unlock();
  if (!devices.empty()) write_for_all(public_path_, devices);
  const Result<> written = write_file_atomically(path_, bytes, 0600);
  if (!written) set_sequence_mark(path_, sequence);
  if (!written && !was_failing) log_("alarms are kept in memory only for now: " + written.error().text());
  if (written && was_failing) log_("alarms are saved again");
  lock.lock();
  failing_ = !written;
  unsaved_ = unsaved_ || failing_;
  write_failures_ += failing_ ? 1 : 0;
  attempted_version_ = version;
  attempted_.notify_all();
}

}  // namespace verbena
