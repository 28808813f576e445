#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/device.hpp"

namespace verbena {

// A NIC has thousands of counters of single queues. They say nothing about RDMA, and are left out.
bool is_queue_statistic(std::string_view name);

// The ethtool counters of a port: its netdev's, or the sums over its bond's members.
class EthtoolCounters {
 public:
  explicit EthtoolCounters(std::vector<std::string> netdevs = {});

  bool reads(const std::vector<std::string>& netdevs) const;
  // Sorted by name. After a failure, the counters that were last seen, as unknown. May block.
  CounterSample read();

 private:
  struct Member {
    std::string netdev;
    std::size_t statistics = SIZE_MAX;                      // how many there were when `kept` was made
    std::vector<std::pair<CounterName, std::size_t>> kept;  // counter name and position, sorted
    bool has_fec = true;
  };

  static Result<std::vector<Counter>> read_member(Member& member);

  std::vector<Member> members_;
  std::vector<CounterName> last_names_;
};

}  // namespace verbena
