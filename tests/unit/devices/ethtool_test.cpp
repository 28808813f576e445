#include <gmock/gmock.h>
#include <linux/ethtool_netlink.h>
#include <linux/genetlink.h>
#include <linux/netlink.h>

#include <array>
#include <random>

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

class NetdevCounters : public testing::Test {
 protected:
  static constexpr const char* kPaused = "rx_prio3_pause_duration";

  EthtoolCounters reader(std::vector<std::string> members, bool repeated) {
    return EthtoolCounters(std::move(members), repeated,
                           {[this](const std::string& netdev) { return netdevs[netdev].names; },
                            [this](const std::string& netdev) {
                              auto values = netdevs[netdev].values;
                              between_calls();
                              return values;
                            },
                            [this](const std::string& netdev) { return netdevs[netdev].fec; }});
  }
  static Reading<std::uint64_t> value(const CounterSample& sample, const std::string& name) {
    const Counter* counter = sample.find("ethtool/" + name);
    return counter != nullptr ? counter->value : Reading<std::uint64_t>();
  }

  struct Statistics {
    std::vector<std::string> names;
    std::vector<std::uint64_t> values;
    Result<FecStatistics> fec;
  };
  std::map<std::string, Statistics> netdevs;
  std::function<void()> between_calls = [] {};
};

TEST_F(NetdevCounters, FecCountsThatFailAreUnknownAndNotAbsent) {
  for (const std::vector<std::string>& members : {std::vector<std::string>{"eth1"}, {"eth0", "eth1"}}) {
    netdevs["eth0"].fec = netdevs["eth1"].fec = FecStatistics{{"corrected_bits", 7}};
    EthtoolCounters counters = reader(members, true);
    EXPECT_TRUE(value(counters.read(), "fec.corrected_bits").is(7 * members.size()));
    netdevs["eth1"].fec = fail(Cause::timed_out, "no answer");
    EXPECT_TRUE(value(counters.read(), "fec.corrected_bits").failed());
  }
}

TEST_F(NetdevCounters, ABondAddsFramesButNotPauseTime) {
  netdevs["eth0"] = {{"rx_prio3_pause", kPaused, "only_here"}, {10, 9000, 1}};
  netdevs["eth1"] = {{"rx_prio3_pause", kPaused}, {20, 500}};
  EthtoolCounters once = reader({"eth0", "eth1"}, false);
  const CounterSample first = once.read();
  EXPECT_TRUE(value(first, "rx_prio3_pause").is(30U));
  EXPECT_TRUE(value(first, kPaused).is(9000U));
  EXPECT_FALSE(value(first, "only_here"));
  netdevs["eth0"].values[1] += 300;
  netdevs["eth1"].values[1] += 400;
  EXPECT_TRUE(value(once.read(), kPaused).is(9400U));
  EXPECT_TRUE(value(reader({"eth0"}, true).read(), kPaused).is(9300U));
}

TEST_F(NetdevCounters, ABondsPauseTimeRisesByItsMostPausedMembers) {
  std::mt19937 random(12);
  const std::vector<std::string> members{"eth0", "eth1", "eth2"};
  for (const std::string& member : members) netdevs[member] = {{kPaused}, {1000 + random()}};
  EthtoolCounters bond = reader(members, true);
  std::uint64_t expected = 0;
  for (int sample = 0; sample < 200; ++sample) {
    ASSERT_TRUE(value(bond.read(), kPaused).is(expected));
    std::uint64_t longest = 0;
    for (auto& [name, netdev] : netdevs) {
      const std::uint64_t paused = random() % 1000;
      const bool reset = netdev.values[0] >= 1000 && random() % 20 == 0;
      netdev.values[0] = (reset ? 0 : netdev.values[0]) + paused;
      longest = std::max(longest, paused);
    }
    expected += longest;
  }
}

TEST_F(NetdevCounters, FollowsCountersThatMoveWhileTheirNumberStays) {
  const Statistics more_sending{{"rx0_packets", "rx_crc_errors_phy", "tx0_packets", "tx1_packets"},
                                {7, 1, 8, 9}};
  const Statistics more_receiving{{"rx0_packets", "rx1_packets", "rx_crc_errors_phy", "tx0_packets"},
                                  {7, 9, 1, 8}};
  netdevs["eth0"] = more_sending;
  EthtoolCounters counters = reader({"eth0"}, true);
  EXPECT_TRUE(value(counters.read(), "rx_crc_errors_phy").is(1U));
  netdevs["eth0"] = more_receiving;
  EXPECT_TRUE(value(counters.read(), "rx_crc_errors_phy").is(1U));
  between_calls = [&] { netdevs["eth0"] = more_sending; };
  EXPECT_TRUE(value(counters.read(), "rx_crc_errors_phy").is(1U));
  between_calls = [&] { std::ranges::reverse(netdevs["eth0"].names); };
  EXPECT_THAT(value(counters.read(), "rx_crc_errors_phy").error().message,
              testing::HasSubstr("keep changing"));
}

}  // namespace
}  // namespace verbena
