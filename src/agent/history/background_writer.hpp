#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/worker.hpp"
#include "model/history.hpp"

namespace verbena {
class MetricWriter;
}

namespace verbena::history {

// Writes a history on a thread of its own, so that a slow, full or hung disk delays nothing else. What cannot
// be written waits, up to a bound, and is tried again with the next batch.
class BackgroundWriter {
 public:
  struct Health {
    std::optional<bool> writing;  // the latest attempt succeeded
    std::uint64_t failures = 0;
    std::uint64_t dropped_records = 0;
  };

  BackgroundWriter(std::string path, const Settings& settings, Log log);
  BackgroundWriter(const BackgroundWriter&) = delete;
  BackgroundWriter& operator=(const BackgroundWriter&) = delete;
  ~BackgroundWriter();

  // `clock_step` is how far the wall clock jumped after the batch's last record.
  void add(Batch batch, std::optional<Duration> clock_step = {});
  // A reader met damage: the next write examines the whole file.
  void suspect_damage();
  Health health() const;
  // Writes what is waiting, unless that takes until `deadline`.
  void stop(MonoTime deadline);

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;  // the thread may outlive this object
  Worker worker_;
};

void add_history_metrics(MetricWriter& metrics, const BackgroundWriter::Health& health);

}  // namespace verbena::history
