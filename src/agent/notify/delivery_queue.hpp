#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "base/condition.hpp"
#include "store/alarm_file.hpp"

namespace verbena {

// The alarm state, kept on disk by a thread of its own, and the one queue of events that every receiver reads
// at its own pace. Any thread may call it.
class DeliveryQueue {
 public:
  struct Backlog {
    std::size_t queued = 0;
    std::uint64_t dropped = 0;
  };
  struct Firing {
    std::string node;
    std::vector<Alarm> alarms;
  };

  // With an empty `path` nothing is stored. What was seen of the devices names no job, and is copied to
  // `public_path` for every user's commands.
  static std::shared_ptr<DeliveryQueue> open(const std::string& path, Log log, std::string public_path = {});

  AlarmMemory memory() const;
  std::string salt() const;
  // A new receiver takes over what no old one has taken, so that correcting a URL loses nothing.
  void set_receivers(const std::vector<std::string>& ids, std::size_t max_queued);
  // Returns once the events are on disk, or the disk has failed or is slow. Only then can they be taken.
  void record(const AlarmMemory& memory, const std::vector<AlarmEvent>& events, const std::string& node);
  void close(MonoTime deadline);

  // The receiver's oldest event, which stays queued until it is acknowledged.
  std::optional<QueuedEvent> next(const std::string& receiver) const;
  void acknowledge(const std::string& receiver, std::uint64_t sequence);
  // What fires, if the receiver has taken every event that led to it.
  std::optional<Firing> firing_if_caught_up(const std::string& receiver) const;
  Backlog backlog(const std::string& receiver) const;
  std::uint64_t write_failures() const;

 private:
  DeliveryQueue(std::string path, Log log) : path_(std::move(path)), log_(std::move(log)) {}
  std::size_t drop_overflow();
  void prune();
  void mark_changed(bool urgent);
  void keep_saving();
  void save(std::unique_lock<std::mutex>& lock);

  const std::string path_;
  const Log log_;
  std::string public_path_;
  mutable std::mutex mutex_;
  Condition changed_;
  Condition attempted_;
  AlarmState state_;
  std::string node_;
  std::size_t max_queued_ = 1;
  std::map<std::string, std::uint64_t> dropped_;
  std::uint64_t released_ = 0;  // the last sequence that may be sent
  std::uint64_t version_ = 0;
  std::uint64_t attempted_version_ = 0;
  std::uint64_t write_failures_ = 0;
  bool unsaved_ = false;
  bool urgent_ = false;
  bool failing_ = false;
  bool closed_ = false;
  Worker saver_;
};

}  // namespace verbena
