#pragma once

#include <optional>
#include <string>
#include <vector>

#include "derive/node_state.hpp"
#include "history/report.hpp"
#include "model/finding.hpp"

namespace verbena::explain {

struct PortRecord {
  std::string device;
  unsigned number = 1;
  bool is_needed = false;
  bool is_roce = false;
  std::optional<PortState> state;
  std::optional<unsigned> lid;
  std::optional<unsigned> mtu;
  std::optional<std::vector<Gid>> gids;
  bool hides_gids = false;  // some belong to another network namespace
  std::optional<unsigned> first_pkey;
  std::vector<IpAddress> addresses;
  bool counts_repeats = false;  // of requests that it has had before
};

// As much of a node's state as an explanation needs, so that thousands fit in memory.
struct StateRecord {
  WallTime time;
  bool is_tree = false;  // read from recorded files, which do not say when they were recorded
  std::vector<PortRecord> ports;
  std::vector<Finding> findings;  // that warn or fail
  // Of the process that read the node, if that was this one. They may not be the job's.
  std::optional<CallerProcess> limits;
};

struct NodeRecord {
  std::string name;
  bool is_local = false;  // read here, or from --root or --from; it may have taken no part
  bool is_named = false;  // this one was among the job's nodes that the user gave, as all others are
  std::optional<StateRecord> state;
  std::optional<history::Report> history;
};

NodeRecord record_node(const NodeState& node, const Verdict& verdict);
NodeRecord record_history(history::Report report);

}  // namespace verbena::explain
