#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "collect/devices/fec_statistics.hpp"
#include "model/device.hpp"

namespace verbena {

// A NIC has thousands of counters of single queues. They say nothing about RDMA, and are left out.
bool is_queue_statistic(std::string_view name);

// The questions that are put to a netdev.
struct EthtoolCalls {
  std::function<Result<std::vector<std::string>>(const std::string&)> names;
  std::function<Result<std::vector<std::uint64_t>>(const std::string&)> values;
  std::function<Result<FecStatistics>(const std::string&)> fec;
};
EthtoolCalls kernel_ethtool_calls();

// The ethtool counters of a port: its netdev's, or the sums over its bond's members. Members are paused at
// the same time, so a bond's pause time rises by that of the member that was paused longest.
class EthtoolCounters {
 public:
  // When `repeated`, a bond's pause times start at 0. From any other value, a restart would look like a reset
  // that is followed by that much pause.
  explicit EthtoolCounters(std::vector<std::string> netdevs = {}, bool repeated = false,
                           EthtoolCalls calls = kernel_ethtool_calls());

  bool reads(const std::vector<std::string>& netdevs) const;
  // Sorted by name. After a failure, the counters that were last seen, as unknown. May block.
  CounterSample read();

 private:
  struct Member {
    std::string netdev;
    std::vector<std::string> names;                         // as they were when `kept` was made
    std::vector<std::pair<CounterName, std::size_t>> kept;  // counter name and position, sorted
    FecStatistics fec;                                      // as last given
    bool has_fec = true;
  };
  struct PauseTime {
    std::vector<std::uint64_t> members;  // at the last sample
    std::uint64_t total = 0;
  };

  Result<std::vector<std::uint64_t>> read_values(Member& member) const;
  Result<CounterSample> read_member(Member& member) const;
  Result<std::vector<Counter>> read_members();
  std::uint64_t pause_time(const CounterName& name, const std::vector<std::uint64_t>& members);

  std::vector<Member> members_;
  bool repeated_;
  EthtoolCalls calls_;
  std::map<CounterName, PauseTime> pause_times_;
  std::vector<CounterName> last_names_;
};

}  // namespace verbena
