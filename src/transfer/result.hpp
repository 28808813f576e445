#pragma once

#include "verbena/transfer.hpp"

// VERBENA_TRY for the library's public Result, which cannot be built on tl::expected.
#define VERBENA_PASS(result)                                         \
  do {                                                               \
    if (auto&& passed_ = (result); !passed_) return passed_.error(); \
  } while (false)

namespace verbena::transfer {

inline Error violation(std::string_view what) {
  return {Code::protocol, "protocol error: " + std::string(what)};
}

inline Error cancellation() { return {Code::cancelled, "cancelled"}; }

}  // namespace verbena::transfer
