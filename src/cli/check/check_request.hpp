#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "cli/judging.hpp"
#include "trials/trial_runner.hpp"

namespace verbena {

// The command line of `check`, with its files read, so that bad input is refused before a device is touched.
struct CheckRequest {
  Arguments arguments;  // with the defaults that the format brings
  std::string format;
  CollectOptions collect;
  Judging judging;
  TrialRequest trials;
  Duration history{};  // 0 for none
};

std::vector<Option> check_option_list();
Result<CheckRequest> read_check_request(const Arguments& arguments);

}  // namespace verbena
