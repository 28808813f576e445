#pragma once

#include <map>
#include <string>
#include <vector>

#include "verbena/transfer.hpp"

namespace verbena::transfer {

enum class Fault : std::uint8_t {
  // Every message must still arrive.
  memlock,
  cgroup,
  passing_refusal,
  unpinnable,
  limits_lift,
  link_cut,
  link_mended,
  all_links_cut,
  join_refused,
  stream_stalls,  // until nothing else can happen
  false_alarm,    // one end gives the link up, while its writes are still on their way
  post_refused,
  harmless_cancel,
  // Errors must be reported, and be true.
  cancel,
  early_close,
  abort,
  crash,
  freeze,
};
inline constexpr unsigned kSurvivableFaults = 13;
inline constexpr unsigned kFaults = 18;

struct Injection {
  unsigned step;
  Fault fault;
  int side;
  unsigned rail = 0;  // taken modulo their number
};

// The seed decides the rails, the options, the messages in both directions, and the order of all that
// happens.
struct Schedule {
  std::uint64_t seed = 0;
  std::vector<Injection> injections;
};

struct Outcome {
  unsigned steps = 0;
  std::vector<std::string> problems;
  std::map<std::string, unsigned> seen;  // how often each rare thing happened
};

Outcome simulate(const Schedule& schedule);

}  // namespace verbena::transfer
