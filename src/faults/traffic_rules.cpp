#include <fmt/core.h>

#include <algorithm>

#include "base/units.hpp"
#include "faults/rules.hpp"
#include "model/trials.hpp"

namespace verbena::checks {
namespace {

constexpr const char* kVerifiedWrite = "verified data, by RDMA";

std::string round_trip_text(Duration round_trip) {
  return fmt::format("answered in {:.2f} ms", 1000 * to_seconds(round_trip));
}

Outcome judge_moved(const Reading<Moved>& moved, std::string remedy) {
  if (!moved && moved.error().cause == Cause::not_read) return skipped(moved.error().text());
  if (!moved) return failed(moved.error().text(), kVerifiedWrite, std::move(remedy));
  if (moved->tcp_bytes > 0)
    return failed("it fell back to TCP: " + moved->downgrade, kVerifiedWrite, std::move(remedy));
  if (!moved->downgrade.empty()) {
    return warned("it stepped down: " + moved->downgrade, kVerifiedWrite,
                  "Lift that limit; `verbena check` on each end shows how.");
  }
  return passed(format_bytes(moved->bytes) + " written and verified", kVerifiedWrite);
}

// A ping that could not be sent says nothing about its target.
bool could_not_ping(const Error& error) {
  return error.cause == Cause::denied || error.cause == Cause::unsupported;
}

Outcome cannot_ping(const Error& error) {
  return {CheckStatus::unknown, error.text(), "an answer",
          "Install ping, or put this user's group in the sysctl net.ipv4.ping_group_range."};
}

Outcome judge_self_ping(const Reading<Duration>& ping) {
  if (ping) return passed(round_trip_text(*ping), "an answer");
  if (ping.error().cause == Cause::not_read) return skipped(ping.error().text());
  if (could_not_ping(ping.error())) return cannot_ping(ping.error());
  return failed(ping.error().text(), "an answer",
                "See that `lo` is up, and that no firewall rule or icmp_echo_ignore_all drops the packets.");
}

Outcome judge_reach(const PeerTrial& trial) {
  if (trial.reach)
    return passed((trial.rail.empty() ? "" : trial.peer + " ") + round_trip_text(*trial.reach), "an answer");
  const Error& error = trial.reach.error();
  if (!trial.is_server && could_not_ping(error)) return cannot_ping(error);
  return failed(
      error.text(), "an answer",
      !trial.is_server ? "Check that the peer is up, and the addresses, VLANs and routes at both ends."
      : error.cause == Cause::denied
          ? "Give both ends the same --key-file."
          : "Start `verbena serve --listen ADDRESS:PORT` on the peer, and check the route and firewall.");
}

std::optional<Outcome> compare_ends(const PeerTrial& trial) {
  const auto differ = [&trial](const char* what, const std::string& ours, const std::string& theirs,
                               const char* remedy) -> std::optional<Outcome> {
    if (ours.empty() || theirs.empty() || ours == theirs) return {};
    return failed(fmt::format("{} {} here, {} on {}", what, ours, theirs, trial.peer),
                  fmt::format("the same {}", what), remedy);
  };
  const auto text = [](std::optional<unsigned> mtu) { return mtu ? std::to_string(*mtu) : ""; };
  const PathEnd& ours = trial.local;
  const PathEnd& theirs = trial.remote;
  if (auto outcome =
          differ("link layer", ours.link_layer, theirs.link_layer, "Choose a peer on the same fabric.")) {
    return outcome;
  }
  if (auto outcome =
          differ("GID type", ours.gid_type, theirs.gid_type,
                 "Set default_roce_mode to RoCE v2 under /sys/kernel/config/rdma_cm at both ends.")) {
    return outcome;
  }
  return differ("MTU", text(ours.mtu), text(theirs.mtu),
                "Give both ends one MTU: `ip link set NETDEV mtu 4200`.");
}

Outcome judge_peer_rdma(const PeerTrial& trial) {
  if (auto outcome = compare_ends(trial)) return *outcome;
  Outcome outcome = judge_moved(
      trial.moved, trial.rail.empty() ? "Give an RDMA port of each end an address with a route to the other, "
                                        "and run `verbena check` on the peer."
                                      : "Run `verbena check` on the peer, and see that the switches pass "
                                        "RDMA (UDP port 4791 for RoCE) at this MTU.");
  if (!trial.destination.empty())
    outcome.observed += fmt::format(" ({} to {})", trial.source, trial.destination);
  return outcome;
}

Outcome judge_soak_rate(const SoakTrial& soak, std::optional<double> least_gbps) {
  constexpr const char* kRemedy =
      "See port.rate, pci.link and soak.errors, and whether anything else loads the port.";
  Outcome outcome = judge_moved(soak.moved, kRemedy);
  if (outcome.status == CheckStatus::skip) outcome.status = CheckStatus::unknown;
  if (!soak.moved || outcome.status == CheckStatus::fail) return outcome;
  const std::string observed = format_bit_rate(soak.moved->bytes_per_second) +
                               (soak.peer.empty() ? " through loopback" : " to " + soak.peer);
  const std::string expected = least_gbps ? fmt::format("{} Gb/s or more", *least_gbps) : kVerifiedWrite;
  if (soak.moved->bytes_per_second * 8e-9 < least_gbps.value_or(0))
    return failed(observed, expected, kRemedy);
  return outcome.status == CheckStatus::pass ? passed(observed, expected) : std::move(outcome);
}

void add_peer_finding(const PeerTrial& trial, Outcome outcome, Report& report) {
  report.add(trial.rail.empty() ? trial.peer : trial.rail, std::move(outcome),
             trial.rail.substr(0, trial.rail.rfind('/')));
}

}  // namespace

void verbs_loopback(const Scope& scope, Report& report) {
  const auto& loopbacks = scope.settings.trials->loopbacks;
  for (const PortView* view : scope.in_use) {
    if (!loopbacks.contains(view->name)) continue;
    report.add(*view, judge_moved(loopbacks.at(view->name),
                                  "See gid.usable and the limits, and look in `dmesg`. If all is well there, "
                                  "reload the driver or reset the adapter."));
  }
  report.if_empty("no active port can be opened");
}

void net_self(const Scope& scope, Report& report) {
  const auto& pings = scope.settings.trials->self_pings;
  for (const PortView* view : scope.in_use) {
    if (pings.contains(view->name)) report.add(*view, judge_self_ping(pings.at(view->name)));
  }
  report.if_empty("no active port has an address");
}

void peer_reach(const Scope& scope, Report& report) {
  for (const PeerTrial& trial : scope.settings.trials->peers) {
    if (trial.reach || trial.reach.error() != Error{}) add_peer_finding(trial, judge_reach(trial), report);
  }
  report.if_empty("no --peer was given");
}

void peer_rdma(const Scope& scope, Report& report) {
  for (const PeerTrial& trial : scope.settings.trials->peers) {
    if (trial.moved || trial.moved.error() != Error{})
      add_peer_finding(trial, judge_peer_rdma(trial), report);
  }
  report.if_empty("no `verbena serve` was reached with --peer HOST:PORT");
}

void soak_rate(const Scope& scope, Report& report) {
  const Trials& trials = *scope.settings.trials;
  for (const PortView* view : scope.in_use) {
    if (!trials.soaks.contains(view->name)) continue;
    report.add(*view, judge_soak_rate(trials.soaks.at(view->name), trials.least_soak_gbps));
  }
  if (trials.soaked && trials.soaks.empty()) {
    report.add(kNode,
               failed("no port could be loaded", kVerifiedWrite, "See port.state and verbs.device_node."));
  }
  report.if_empty("no --soak was given");
}

}  // namespace verbena::checks
