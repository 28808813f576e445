#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "derive/resources/accounting.hpp"

namespace verbena {

// Later minus earlier. None where either side is unknown or partial.
struct TallyChange {
  PerKind<std::optional<std::int64_t>> counts;
  std::optional<std::int64_t> mr_bytes;

  bool any() const;  // something is known to differ
};

enum class Presence : std::uint8_t { both, appeared, gone };
std::string_view to_string(Presence presence);

struct OwnerChange {
  Owner owner;
  std::optional<std::string> job;
  Presence presence = Presence::both;
  TallyChange change;
  // Objects that it holds now and did not hold before, whatever it has freed meanwhile.
  PerKind<std::uint64_t> left_behind;
};

struct JobChange {
  std::string name;
  Presence presence = Presence::both;
  TallyChange change;
  std::optional<PodName> pod;
};

struct DeviceResourceChange {
  std::string name;  // the later one, if it was renamed
  Presence presence = Presence::both;
  PerKind<Reading<std::uint64_t>> before;
  PerKind<Reading<std::uint64_t>> after;
  TallyChange change;
  std::vector<OwnerChange> owners;  // those that changed or left something behind, largest growth first
  std::vector<JobChange> jobs;      // those that changed
};

struct ResourceChanges {
  std::vector<DeviceResourceChange> devices;  // all of either set, changed or not
  std::vector<Problem> problems;              // what could not be compared

  bool any() const;
};

// Devices are matched by key, else by name; processes by pid and start time. Across a reboot (`same_boot`
// false) no process or object is taken to be the same.
ResourceChanges compare_resources(const ResourceSet& before, const ResourceSet& after, bool same_boot = true);

}  // namespace verbena
