#include "base/enum_names.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "os/socket.hpp"
#include "transfer/negotiation.hpp"

namespace verbena::transfer {

Result<> check_options(const Options& options) {
  const auto within = [](auto value, auto least, auto most) { return value >= least && value <= most; };
  const auto sane = [&](Duration time) { return within(time, Duration::zero(), std::chrono::years(10)); };
  const std::initializer_list<std::pair<bool, const char*>> rules{
      {options.key.empty() || options.key.size() >= 16, "a key must have 16 bytes or more"},
      {options.eager_bytes <= kMaxEagerBytes, "eager_bytes must be at most 64 KiB"},
      {within(options.fragment_bytes, 4 * kKiB, kGiB), "fragment_bytes must be from 4 KiB to 1 GiB"},
      {within(options.fragments_in_flight, 1U, kMaxFragments), "fragments_in_flight must be from 1 to 16"},
      {within(options.copies_in_flight, 1U, 16U), "copies_in_flight must be from 1 to 16"},
      {options.retries <= 100, "retries must be at most 100"},
      {options.service_level.value_or(0) <= 15, "service_level must be from 0 to 15"},
      {options.max_unauthenticated > 0, "max_unauthenticated must be above 0"},
      {within(options.retry_delay, Duration::zero(), std::chrono::hours(1)),
       "retry_delay must be from 0 to 1h"},
      {sane(options.setup_timeout) && sane(options.link_timeout) && sane(options.idle_timeout) &&
           sane(options.spin),
       "a timeout must be from 0 to ten years"},
  };
  for (const auto& [kept, rule] : rules) {
    if (!kept) return Error{Code::invalid_argument, rule};
  }
  for (const std::string* address : {&options.source_address, &options.peer_address}) {
    if (!address->empty() && !SocketAddress::parse(*address)) {
      return Error{Code::invalid_argument, quoted_text(*address) + " is not an IP address"};
    }
  }
  return {};
}

std::string_view to_string(Code code) {
  return EnumNames<Code, 12>{{"invalid_argument", "unreachable", "denied", "no_rdma", "timed_out",
                              "cancelled", "too_large", "closed", "aborted", "peer_lost", "protocol",
                              "outcome_unknown"}}
      .name(code);
}

std::string_view to_string(Transport transport) {
  return EnumNames<Transport, 3>{{"auto", "verbs", "tcp"}}.name(transport);
}

std::string_view to_string(Side side) { return EnumNames<Side, 2>{{"local", "peer"}}.name(side); }

std::string_view to_string(Step step) {
  return EnumNames<Step, 4>{{"smaller_fragments", "copy", "tcp", "fewer_rails"}}.name(step);
}

std::string_view to_string(Reason reason) {
  return EnumNames<Reason, 6>{{"memlock", "cgroup", "no_device", "link", "unpinnable", "device"}}.name(
      reason);
}

}  // namespace verbena::transfer
