#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "faults/known_issues.hpp"
#include "model/inventory.hpp"
#include "trials/trial_runner.hpp"

namespace verbena {

// The command line of `check`, with its files read, so that bad input is refused before a device is touched.
struct CheckRequest {
  Arguments arguments;  // with the defaults that the format brings
  std::string format;
  CollectOptions collect;
  CheckSettings settings;  // without its pointers
  std::optional<Inventory> inventory;
  std::vector<KnownIssue> known_issues;
  TrialRequest trials;
  Duration history{};  // 0 for none
  std::string state_dir;
};

std::vector<Option> check_option_list();
Result<CheckRequest> read_check_request(const Arguments& arguments);

}  // namespace verbena
