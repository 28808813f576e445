#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/finding.hpp"
#include "model/snapshot.hpp"

namespace verbena {

struct Inventory;  // model/inventory.hpp
struct Trials;     // model/trials.hpp
struct TrialPlan;

// What a check needs beyond a snapshot.
enum class CheckNeeds : std::uint8_t { snapshot, live_kernel, traffic };

struct CheckInfo {
  std::string_view id;
  CheckNeeds needs = CheckNeeds::snapshot;
  std::string_view summary;
  std::string_view symptom;  // of the fault, when it is missed
  std::string_view rule;
};

// Every check, in the order of its findings.
std::span<const CheckInfo> check_catalogue();
// `pattern` is an id, a group ("port") or a glob ("port.*").
bool check_matches(const std::string& pattern, std::string_view id);

// What the agent recorded of each port, by its name.
struct RecentTrouble {
  struct Counts {
    unsigned link_drops = 0;
    double errors = 0;
    Duration recorded{};
  };
  Duration span{};
  std::map<std::string, Counts> ports;
};

struct CheckSettings {
  const Inventory* inventory = nullptr;
  const Trials* trials = nullptr;  // without them, checks that need more than a snapshot are skipped
  std::vector<std::string> only;   // patterns; empty means all
  std::vector<std::string> skip;
  DeviceFilter filter;  // that the snapshot was read with
  std::optional<std::uint64_t> least_memlock_bytes;
  Reading<RecentTrouble> history;

  bool selects(std::string_view id) const;
};

// At least one finding for each selected check.
std::vector<Finding> run_checks(const Snapshot& snapshot, const CheckSettings& settings = {});

// What is worth trying: the active ports that concern this caller, and their devices.
TrialPlan plan_trials(const Snapshot& snapshot, const CheckSettings& settings);

// fail if any finding fails, else unknown if a required one is, else pass.
CheckStatus overall_result(const std::vector<Finding>& findings);

}  // namespace verbena
