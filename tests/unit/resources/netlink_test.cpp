// What the lab's kernel does not do on demand: hang, repeat entries, or fail in the middle of a list.

#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <linux/netlink.h>
#include <linux/rds.h>
#include <rdma/rdma_netlink.h>

#include <future>

#include "collect/rds/rds_info.hpp"
#include "collect/resources/resource_source.hpp"

namespace verbena {
namespace {

std::string attribute(std::uint16_t type, std::string_view bytes) {
  return NetlinkRequest().add(type, bytes).payload;
}

std::string summary_reply(std::uint32_t index) {
  std::string entries;
  for (const char* kind : {"qp", "mr"}) {
    entries +=
        attribute(RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY,
                  attribute(RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME, kind) +
                      attribute(RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR, raw_bytes_of(std::uint64_t{2})));
  }
  return attribute(RDMA_NLDEV_ATTR_DEV_INDEX, raw_bytes_of(index)) +
         attribute(RDMA_NLDEV_ATTR_DEV_NAME, "dev" + std::to_string(index)) +
         attribute(RDMA_NLDEV_ATTR_RES_SUMMARY, entries);
}

std::string mr_reply(std::uint32_t id) {
  return attribute(RDMA_NLDEV_ATTR_RES_MR, attribute(RDMA_NLDEV_ATTR_RES_MR_ENTRY,
                                                     attribute(RDMA_NLDEV_ATTR_RES_MRN, raw_bytes_of(id)) +
                                                         attribute(RDMA_NLDEV_ATTR_RES_KERN_NAME, "nvme")));
}

// Two devices. dev0 is healthy, and `script` answers for the objects of dev1.
class ScriptedChannel : public NetlinkChannel {
 public:
  using Script = std::function<Result<>(bool asks_for_mrs, const NetlinkHandler&)>;
  explicit ScriptedChannel(Script script) : script_(std::move(script)) {}

  Result<> exchange(const NetlinkRequest& request, MonoTime /*deadline*/,
                    const NetlinkHandler& reply) override {
    const auto device = NetlinkAttributes(request.payload).find(RDMA_NLDEV_ATTR_DEV_INDEX);
    if (!device) return reply(summary_reply(0)).and_then([&] { return reply(summary_reply(1)); });
    const bool mrs = RDMA_NL_GET_OP(request.type) == RDMA_NLDEV_CMD_RES_MR_GET;
    if (device->as<std::uint32_t>() == 1U) return script_(mrs, reply);
    return mrs ? reply(mr_reply(0)) : Result<>();
  }

 private:
  Script script_;
};

Holdings holdings_of_second_device(const ScriptedChannel::Script& script,
                                   Duration timeout = std::chrono::minutes(1)) {
  const auto source = make_netlink_resource_source({.timeout = timeout}, [script] {
    return Result<std::unique_ptr<NetlinkChannel>>(std::make_unique<ScriptedChannel>(script));
  });
  Lanes lanes;
  source->start(Parts::owners, lanes);
  lanes.wait();
  Snapshot snapshot;
  source->fill(snapshot, lanes);
  const auto& devices = snapshot.resources->devices;
  EXPECT_EQ(devices.at(0).holdings->objects[ResourceKind::mr].size(), 1U);
  EXPECT_FALSE(devices.at(0).holdings->incomplete[ResourceKind::qp]);
  EXPECT_TRUE(devices.at(1).counts[ResourceKind::qp].is(2U));
  EXPECT_EQ(devices.at(1).counts[ResourceKind::srq].error().cause, Cause::unsupported);
  return *devices.at(1).holdings;
}

TEST(Netlink, AHungQpQueryCostsOnlyThatDevicesQps) {
  std::promise<void> release;
  const auto hang = [released = release.get_future().share()](bool mrs, const NetlinkHandler& reply) {
    if (!mrs) released.wait();
    return reply(mr_reply(4));
  };
  const Holdings holdings = holdings_of_second_device(hang, std::chrono::seconds(2));
  release.set_value();
  EXPECT_EQ(holdings.objects[ResourceKind::mr].size(), 1U);
  EXPECT_FALSE(holdings.incomplete[ResourceKind::mr]);
  EXPECT_EQ(holdings.incomplete[ResourceKind::qp].value_or(Error{}).cause, Cause::timed_out);
}

TEST(Netlink, ADeviceThatVanishesKeepsWhatWasListed) {
  const Holdings holdings =
      holdings_of_second_device([](bool /*mrs*/, const NetlinkHandler& reply) -> Result<> {
        VERBENA_TRY(reply(mr_reply(4)));
        return fail(errno_error(EINVAL, "netlink"));
      });
  EXPECT_EQ(holdings.objects[ResourceKind::mr].size(), 1U);
  EXPECT_EQ(holdings.incomplete[ResourceKind::mr].value_or(Error{}).cause, Cause::gone);
}

TEST(Netlink, RepeatsAreDroppedAndAnEndlessListIsEnded) {
  const Holdings holdings =
      holdings_of_second_device([](bool /*mrs*/, const NetlinkHandler& reply) -> Result<> {
        for (std::uint32_t i = 0;; ++i) VERBENA_TRY(reply(mr_reply(i % 3)));
      });
  EXPECT_EQ(holdings.objects[ResourceKind::mr].size(), 3U);
  EXPECT_THAT(holdings.incomplete[ResourceKind::mr].value_or(Error{}).message,
              testing::HasSubstr("no progress"));
}

TEST(Netlink, AnErrorInTheFinalMessageOrACutOneFailsTheDump) {
  const nlmsghdr header{
      .nlmsg_len = sizeof(nlmsghdr) + sizeof(int), .nlmsg_type = NLMSG_DONE, .nlmsg_seq = 5};
  const std::string done = std::string(raw_bytes_of(header)).append(raw_bytes_of(-EIO));
  EXPECT_EQ(read_netlink_datagram(done, 5, true, {}).error().errno_value, EIO);
  EXPECT_EQ(read_netlink_datagram(done, 6, true, {}), false);
  EXPECT_EQ(read_netlink_datagram(done.substr(0, 18), 5, true, {}).error().cause, Cause::malformed);
}

TEST(Netlink, ReadsTheCountersThatAreBoundToQueuePairs) {
  ScriptedChannel channel([](bool /*mrs*/, const NetlinkHandler& reply) {
    const std::string qp =
        attribute(RDMA_NLDEV_ATTR_RES_QP_ENTRY, attribute(RDMA_NLDEV_ATTR_RES_LQPN, raw_bytes_of(17U)));
    const std::string counter =
        attribute(RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY,
                  attribute(RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME, "packet_seq_err") +
                      attribute(RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE, raw_bytes_of(std::uint64_t{9})));
    return reply(attribute(RDMA_NLDEV_ATTR_STAT_COUNTER,
                           attribute(RDMA_NLDEV_ATTR_STAT_COUNTER_ENTRY,
                                     attribute(RDMA_NLDEV_ATTR_STAT_COUNTER_ID, raw_bytes_of(4U)) +
                                         attribute(RDMA_NLDEV_ATTR_RES_QP, qp) +
                                         attribute(RDMA_NLDEV_ATTR_STAT_HWCOUNTERS, counter))));
  });
  const QpCounterSet set = read_nldev_counter_sets(channel, 1, MonoTime::max()).value().at(0);
  EXPECT_EQ(set.id, 4U);
  EXPECT_THAT(set.qp_numbers, testing::ElementsAre(17));
  EXPECT_THAT(set.values, testing::ElementsAre(testing::Pair("packet_seq_err", 9)));
}

TEST(Rds, StepsByTheKernelsRecordSize) {
  const rds_info_connection record{.laddr = 0x01010101, .flags = RDS_INFO_CONNECTION_FLAG_CONNECTED};
  const std::string longer = std::string(raw_bytes_of(record)) + "vendor's own";
  const auto query = [&](int option) -> Result<RdsRecords> {
    if (option == RDS_INFO_CONNECTIONS) return RdsRecords{longer + longer, longer.size()};
    if (option == RDS_INFO_COUNTERS) return RdsRecords{"tiny", 4};
    return fail(errno_error(ENOPROTOOPT, "RDS"));
  };
  const RdsState state = read_rds_info(query, 0);
  EXPECT_EQ(state.connections->at(1).local, "1.1.1.1");
  EXPECT_EQ(state.connections->at(1).state, "up");
  EXPECT_TRUE(state.ib_connections->empty());
  EXPECT_EQ(state.counters.error().cause, Cause::malformed);
}

TEST(Rds, TakesWaitingMessagesFromOneFamilyOnly) {
  const rds_info_message narrow{.seq = 7, .len = 300, .laddr = 0x01010101, .lport = htons(4000)};
  const rds6_info_message wide{.seq = 7, .len = 300, .laddr = IN6ADDR_LOOPBACK_INIT, .lport = htons(4000)};
  for (const bool has_ipv6 : {true, false}) {
    const auto query = [&](int option) -> Result<RdsRecords> {
      if (option == RDS_INFO_RETRANS_MESSAGES)
        return RdsRecords{std::string(raw_bytes_of(narrow)), sizeof narrow};
      if (option == RDS6_INFO_RETRANS_MESSAGES && has_ipv6)
        return RdsRecords{std::string(raw_bytes_of(wide)), sizeof wide};
      return fail(errno_error(ENOPROTOOPT, "RDS"));
    };
    const auto messages = *read_rds_info(query, 0).messages;
    ASSERT_EQ(messages.size(), 1U);
    EXPECT_EQ(messages[0].queue, RdsQueue::retransmit);
    EXPECT_EQ(messages[0].local, has_ipv6 ? "[::1]:4000" : "1.1.1.1:4000");
    EXPECT_EQ(messages[0].size_bytes, 300U);
  }
}

}  // namespace
}  // namespace verbena
