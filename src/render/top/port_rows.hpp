#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "derive/node_state.hpp"
#include "render/top/screen.hpp"

namespace verbena::top {

// Turns a run of snapshots into a row for each port, with its recent rates.
class PortRows {
 public:
  // Enough for the widest screens.
  static constexpr std::size_t kHistoryLength = 300;

  std::vector<PortRow> update(const NodeState& node);

 private:
  struct Past {
    std::optional<MonoTime> sampled;
    Samples transmit;
    Samples receive;
  };

  // By Device::key and port, so that a rename keeps the history.
  std::map<std::pair<std::string, unsigned>, Past> past_;
};

}  // namespace verbena::top
