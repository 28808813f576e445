#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <chrono>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "explain/inquiry.hpp"
#include "explain/log/log_reader.hpp"

// Logs and records of invented jobs. Node 7 is n7. It meets its peers at 192.0.2.7, and its rail R is
// 198.51.100.R7.
namespace verbena::explain {

using namespace std::chrono_literals;
using Lines = std::vector<std::string>;

// 2026-01-31T03:12:00Z
inline constexpr WallTime kFailure{1'769'829'120s};

inline Lines operator+(Lines first, const Lines& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline std::string nccl(int node, std::string_view text, std::optional<Duration> after = {},
                        int process = 0) {
  return fmt::format("{}n{}:{}:9 [0] NCCL {}", after ? format_time(kFailure + *after) + " " : "", node,
                     100 + process, text);
}

inline Lines start(int nodes) {
  Lines lines;
  for (int node = 1; node <= nodes; ++node) {
    lines.push_back(nccl(node, fmt::format("INFO Bootstrap: Using eth0:192.0.2.{}<0>", node)));
    lines.push_back(
        nccl(node, fmt::format("INFO comm 0x1 rank {} nranks {} - Init COMPLETE", node - 1, nodes)));
  }
  return lines;
}

inline Lines steps() { return {"step 1 | loss 3.1", "step 2 | loss 3.0", "step 3 | loss 2.9"}; }

inline std::string status(int number, int node, int peer, std::optional<Duration> after = {}) {
  return nccl(
      node,
      fmt::format(
          "WARN NET/IB: Got completion from peer 192.0.2.{}<1> with status={} vendor err 1 hca mlx5_0", peer,
          number),
      after);
}

inline Inquiry of_logs(const std::vector<Lines>& logs,
                       const LogFile& file = {.name = "job.log", .written = kFailure + 5s}) {
  Inquiry inquiry;
  for (const Lines& lines : logs) {
    LogReader reader(inquiry.log, file);
    reader.feed(join(lines, "\n"));
    reader.finish();
  }
  return inquiry;
}

// Two sound RoCE rails and an empty history, as read just after the failure.
inline NodeRecord node_record(int node) {
  NodeRecord record{.name = fmt::format("n{}", node),
                    .state = StateRecord{.time = kFailure + 1min},
                    .history = history::Report()};
  for (int rail = 0; rail < 2; ++rail) {
    const std::string device = fmt::format("mlx5_{}", rail);
    const Gid gid{3, fmt::format("0000:0000:0000:0000:0000:ffff:c633:64{:02x}", 10 * rail + node),
                  GidType::roce_v2};
    record.state->ports.push_back({.device = device,
                                   .is_needed = true,
                                   .is_roce = true,
                                   .state = PortState::active,
                                   .mtu = 4096,
                                   .gids = std::vector{gid},
                                   .counts_repeats = true});
    record.history->ports.push_back({.end = kFailure,
                                     .length = 1h,
                                     .device = device,
                                     .jobs = Lines{"slurm:42"},
                                     .increases = history::Increases()});
  }
  return record;
}

inline Inquiry with_nodes(Inquiry inquiry, int nodes) {
  for (int node = 1; node <= nodes; ++node) inquiry.nodes.push_back(node_record(node));
  return inquiry;
}

inline void record(Inquiry& inquiry, std::size_t node, history::Event event) {
  if (!event.jobs) event.jobs = Lines{"slurm:42"};
  inquiry.nodes.at(node - 1).history->timeline.push_back(std::move(event));
}

inline history::Event fall(Duration after, const std::string& device = "mlx5_0") {
  return {kFailure + after, "port", device, 1, "state", "down", "was active"};
}
inline history::Event back(Duration after) {
  return {kFailure + after, "port", "mlx5_0", 1, "state", "active", "was down"};
}
inline history::Event rise(const std::string& counter, double amount) {
  return {kFailure - 5s, "counter", "mlx5_0", 1, counter, "rose", "+1 in 10s", {}, amount};
}
inline history::Event left(Duration after) { return {kFailure + after, "job", "", {}, "slurm:42", "left"}; }

// "link_down n2 mlx5_0/1 shown", or "none".
inline std::string verdict_of(const Inquiry& inquiry) {
  const auto verdict = explain(inquiry).verdict;
  if (!verdict) return "none";
  Lines words{std::string(to_string(verdict->cause)), verdict->place.text(),
              std::string(to_string(verdict->certainty))};
  std::erase(words, "");
  return join(words, " ");
}

inline std::string verdict_of(const Lines& log) { return verdict_of(of_logs({log})); }

inline std::vector<Cause> causes_of(const Inquiry& inquiry) {
  const Explanation explanation = explain(inquiry);
  std::vector<Cause> causes;
  if (explanation.verdict) causes.push_back(explanation.verdict->cause);
  for (const Candidate& other : explanation.others) causes.push_back(other.cause);
  return causes;
}

}  // namespace verbena::explain
