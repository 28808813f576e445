#include "faults/fault.hpp"
#include "faults/trials/moved.hpp"

namespace verbena::faults {
namespace {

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

Outcome judge_path(const PeerTrial& trial) {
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

void judge_peer_rdma(const NodeState& /*node*/, Findings& findings) {
  for (const PeerTrial& trial : findings.options.trials->peers) {
    if (trial.moved || trial.moved.error() != Error{}) add_peer_finding(trial, judge_path(trial), findings);
  }
}

}  // namespace

Fault peer_rdma() {
  return {.id = "peer.rdma",
          .needs = Needs::traffic,
          .required = true,
          .title = "Verified data reaches the peer by RDMA",
          .symptom = "Completion error 12, or silent TCP",
          .rule =
              "Data is moved from each active rail that has a route to a port of the server. It fails when "
              "that fails or falls back to TCP, when the ends differ in link layer, GID type or MTU, or when "
              "no port has a route.",
          .if_nothing = "no `verbena serve` was reached with --peer HOST:PORT",
          .judge = judge_peer_rdma};
}

}  // namespace verbena::faults
