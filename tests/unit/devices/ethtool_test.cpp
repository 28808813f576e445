#include <gmock/gmock.h>
#include <linux/ethtool_netlink.h>
#include <linux/genetlink.h>
#include <linux/netlink.h>

#include <array>

#include "collect/devices/ethtool_counters.hpp"
#include "collect/devices/fec_statistics.hpp"

namespace verbena {
namespace {

TEST(Ethtool, LeavesOutOnlyTheQueues) {
  for (const char* name :
       {"rx12_packets", "ch3_poll", "[0]: rx_ucast_packets", "tx_queue_7_bytes", "rx-3.bytes", "tx_0_pkts"}) {
    EXPECT_TRUE(is_queue_statistic(name)) << name;
  }
  for (const char* name :
       {"rx_prio3_pause", "rx_64_bytes_phy", "rx_64b_frames", "tx_pripause_0_1us_count", "rx_packets"}) {
    EXPECT_FALSE(is_queue_statistic(name)) << name;
  }
}

// A driver that counts corrected blocks in all and on one lane, and leaves the other statistics empty.
class FecChannel : public NetlinkChannel {
 public:
  Result<> exchange(const NetlinkRequest& request, MonoTime /*deadline*/,
                    const NetlinkHandler& handler) override {
    constexpr std::uint16_t kFamily = 21;
    NetlinkRequest reply;
    reply.add_header(raw_bytes_of(genlmsghdr{}));
    if (request.type == kFamily) {
      NetlinkRequest statistics;
      statistics.add(ETHTOOL_A_FEC_STAT_CORRECTED, raw_bytes_of(std::array<std::uint64_t, 2>{123, 100}));
      statistics.add(ETHTOOL_A_FEC_STAT_UNCORR, "");
      reply.add(ETHTOOL_A_FEC_STATS | NLA_F_NESTED, statistics.payload);
    } else {
      reply.add(CTRL_ATTR_FAMILY_NAME, raw_bytes_of(ETHTOOL_GENL_NAME))
          .add(CTRL_ATTR_FAMILY_ID, raw_bytes_of(kFamily));
    }
    return handler(reply.payload);
  }
};

TEST(Ethtool, TakesFecTotalsAndSkipsWhatIsNotCounted) {
  FecChannel channel;
  EXPECT_EQ(read_fec_statistics(channel, "eth0"), (FecStatistics{{"corrected_blocks", 123}}));
}

TEST(Ethtool, TheRealKernelUnderstandsTheFecRequest) {
  // Loopback has no FEC, which the kernel says only to a well-formed request; a bad one gets EINVAL.
  const auto statistics = read_fec_statistics("lo");
  ASSERT_FALSE(statistics);
  EXPECT_EQ(statistics.error().cause, Cause::unsupported) << statistics.error().message;
}

}  // namespace
}  // namespace verbena
