#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/enum_names.hpp"

namespace verbena {

// `known` is a failure or warning that a known-issues file accounts for.
enum class CheckStatus : std::uint8_t { pass, warn, fail, skip, unknown, known };

inline std::string_view to_string(CheckStatus status) {
  return EnumNames<CheckStatus, 6>{{"pass", "warn", "fail", "skip", "unknown", "known"}}.name(status);
}

// What one check says about one subject.
struct Finding {
  std::string id;       // "port.state"
  std::string subject;  // "mlx5_0/1", "mlx5_0", "node", a variable, a daemon or a peer
  CheckStatus status = CheckStatus::unknown;
  std::string observed;
  std::string expected;
  std::string remedy;       // empty where there is nothing to do
  std::string device;       // that the subject belongs to, if any
  std::string known_issue;  // the reason, when the status is `known`
  bool required = false;    // if it is unknown, the run is undecided
  bool operator==(const Finding&) const = default;
};

}  // namespace verbena
