#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/time.hpp"

namespace verbena::run {

// A call of libibverbs or librdmacm that failed inside the kernel. A thread's tries at one thing count as
// one.
struct FailedCall {
  enum class Kind : std::uint8_t { other, open, create, register_memory, address_peer, resolve, connect };
  // The step that made it fail.
  enum class Refusal : std::uint8_t { none, pin, cgroup, gid, route };

  std::string name;  // ibv_reg_mr
  Kind kind = Kind::other;
  Refusal refusal = Refusal::none;
  int error = 0;          // an errno, unless it was rejected
  bool rejected = false;  // by rdma_cm's peer, with `error` as the reason
  bool overcome = false;  // a later try succeeded
  WallTime time{};        // of the first try
  WallTime last_time{};
  unsigned tries = 1;

  unsigned pid = 0;
  std::string command;
  std::string device;  // empty if unknown
  std::optional<unsigned> port;
  std::optional<unsigned> gid_index;
  std::string peer;  // its GID, written as an IP address; empty if the call has none

  std::uint64_t bytes = 0;          // that were to be pinned; 0 if unknown
  std::uint64_t rounded_bytes = 0;  // the most that those come to in whole pages
  std::uint64_t pinned_bytes = 0;
  std::uint64_t memlock_bytes = 0;  // may be kUnlimited
  bool exempt_from_memlock = false;
};

}  // namespace verbena::run
