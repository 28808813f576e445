#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/device.hpp"
#include "model/resource_set.hpp"

// What two listings of one device's queue pairs show.
namespace verbena {

enum class Motion : std::uint8_t { idle, receiving, sending };
std::string_view to_string(Motion motion);

// Of some queue pairs together.
struct Movement {
  std::uint64_t moving = 0;
  std::uint64_t still = 0;
  std::uint64_t stuck = 0;  // some of the still ones
  std::uint64_t failed = 0;
  bool sends = false;
  bool unseen = false;   // there may be queue pairs whose movement does not show
  bool untimed = false;  // some sequence numbers may have wrapped
  double sent_per_second = 0;
  double received_per_second = 0;
  // Of counters that an operator has bound to them, by the driver's names. Those that stood still are left
  // out.
  std::map<std::string, double> counter_rates;

  std::optional<Motion> motion() const;
  std::optional<double> sent_packets_per_second() const { return rate(sent_per_second); }
  std::optional<double> received_packets_per_second() const { return rate(received_per_second); }
  void add(const Movement& other);

 private:
  std::optional<double> rate(double value) const {
    return untimed || !motion() ? std::nullopt : std::optional(value);
  }
};

// One connected queue pair, over all the listings in which it was seen.
struct QpTrack {
  const ResourceObject* object = nullptr;
  std::optional<bool> moved;  // in the latest interval
  MonoTime last_moved;
  std::uint32_t moves = 0;
  std::uint32_t pauses = 0;     // the intervals in which it stood still, before its last move
  std::uint32_t still_for = 0;  // and those since
};

struct DeviceActivity {
  std::string name;
  std::shared_ptr<const Holdings> holdings;
  std::vector<Movement> owners;  // as Holdings::owners
  std::vector<QpTrack> tracks;   // by id
};

// `device` and `before` may be null.
DeviceActivity measure_movement(const DeviceResources& resources, const Device* device,
                                const DeviceActivity* before);

}  // namespace verbena
