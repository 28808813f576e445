#pragma once

#include <cerrno>

#include "faults/fault.hpp"
#include "model/trials.hpp"

// What the faults that trials find share.
namespace verbena::faults {

inline constexpr const char* kVerifiedWrite = "verified data, by RDMA";

inline Outcome judge_moved(const Reading<Moved>& moved, std::string remedy) {
  if (!moved && moved.error().cause == Cause::not_read) return skipped(moved.error().text());
  if (!moved && moved.error().errno_value == ELIBACC) return undecided(moved.error(), kVerifiedWrite, true);
  if (!moved) return failed(moved.error().text(), kVerifiedWrite, std::move(remedy));
  if (moved->tcp_bytes > 0)
    return failed("it fell back to TCP: " + moved->downgrade, kVerifiedWrite, std::move(remedy));
  if (moved->downgrade.empty())
    return passed(format_bytes(moved->bytes) + " written and verified", kVerifiedWrite);
  return warned("it stepped down: " + moved->downgrade, kVerifiedWrite,
                "Lift that limit; `verbena check` on each end shows how.") |
         Blame::caller;
}

inline Outcome judge_ping(const Reading<Duration>& ping, std::string remedy) {
  if (ping) return passed(fmt::format("answered in {:.2f} ms", 1000 * to_seconds(*ping)), "an answer");
  const Error& error = ping.error();
  // A ping that could not be sent says nothing about its target.
  if (error.cause != Cause::denied && error.cause != Cause::unsupported)
    return failed(error.text(), "an answer", std::move(remedy));
  return {CheckStatus::unknown, error.text(), "an answer",
          "Install ping, or put this user's group in the sysctl net.ipv4.ping_group_range."};
}

inline void add_peer_finding(const PeerTrial& trial, Outcome outcome, Findings& findings) {
  findings.add(trial.rail.empty() ? trial.peer : trial.rail, std::move(outcome),
               trial.rail.substr(0, trial.rail.rfind('/')));
}

}  // namespace verbena::faults
