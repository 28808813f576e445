#include "collect/devices/fec_statistics.hpp"

#include <linux/ethtool_netlink.h>

#include "os/ethtool_netlink.hpp"

namespace verbena {
namespace {

// Each is a list that starts with the total over all lanes, and is empty if the driver does not count it.
FecStatistics fec_totals(std::string_view reply) {
  FecStatistics totals;
  const auto statistics = NetlinkAttributes(reply).find(ETHTOOL_A_FEC_STATS);
  for (NetlinkAttributes list(statistics ? statistics->payload : ""); const auto attribute = list.next();) {
    const auto total = attribute->as<std::uint64_t>();
    if (total && attribute->type == ETHTOOL_A_FEC_STAT_CORRECTED) totals["corrected_blocks"] = *total;
    if (total && attribute->type == ETHTOOL_A_FEC_STAT_UNCORR) totals["uncorrectable_blocks"] = *total;
    if (total && attribute->type == ETHTOOL_A_FEC_STAT_CORR_BITS) totals["corrected_bits"] = *total;
  }
  return totals;
}

}  // namespace

Result<FecStatistics> read_fec_statistics(NetlinkChannel& channel, const std::string& netdev) {
  return ask_ethtool(channel, netdev, {ETHTOOL_MSG_FEC_GET, ETHTOOL_FLAG_STATS}).map(fec_totals);
}

Result<FecStatistics> read_fec_statistics(const std::string& netdev) {
  return ask_ethtool(netdev, {ETHTOOL_MSG_FEC_GET, ETHTOOL_FLAG_STATS}).map(fec_totals);
}

}  // namespace verbena
