#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/links.hpp"
#include "probe/client.hpp"
#include "probe/pairwise/peer.hpp"

namespace verbena::fleet {

struct PairwiseOptions {
  std::string key;
  std::optional<transfer::Transport> transport;  // by default verbs, unless no node has a rail
  DeviceFilter filter;
  probe::Plan plan;
  Duration timeout = std::chrono::seconds(10);
  std::optional<std::uint32_t> sample_rounds;
  std::uint64_t seed = 0;
  std::size_t parallel = 128;  // pairs at a time
  std::function<void(const std::string&)> progress;
};

// Has servers probe one another. No test traffic passes through this process.
class Coordinator {
 public:
  // Asks each peer for its rails, and plans the rounds. It fails unless two can take part. `absent` are nodes
  // that are known to be missing already.
  static Result<Coordinator> prepare(std::vector<Peer> peers, std::vector<Problem> absent,
                                     PairwiseOptions options);

  // Measures the results that `wanted` picks, round by round. Of two measurements the better is kept.
  void measure(const std::function<bool(const LinkResult&)>& wanted);
  // The results so far. A node that stopped answering is listed as unreachable, in place of its failures.
  LinkTest test() const;

 private:
  struct Member {
    Peer peer;
    std::map<std::string, transfer::Rail> rails;  // by name
    std::vector<std::string> off_fabric;
    std::optional<Error> lost;  // a round touches it from one thread only
  };
  // One pair's results in test_: on each rail, in both directions.
  struct Meeting {
    std::size_t first = 0;
    std::size_t end = 0;
  };

  explicit Coordinator(PairwiseOptions options) : options_(std::move(options)) {}
  void enrol(std::vector<Peer> peers);
  Result<> choose_rails();
  Result<> plan_rounds();
  probe::Target control_target(const Peer& peer) const;
  Result<probe::Target> data_target(const LinkResult& link) const;
  Result<probe::Measurement> run_probe(const LinkResult& link);
  void measure_one(LinkResult& link);

  PairwiseOptions options_;
  std::vector<Member> members_;
  std::vector<std::vector<Meeting>> rounds_;
  LinkTest test_;
};

}  // namespace verbena::fleet
