#include "transfer/rail_choice.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>
#include <set>

#include "transfer/verbs/direct_path.hpp"

namespace verbena::transfer {
namespace {

using Ends = std::vector<RailEnd>;
using testing::ElementsAre;

RailEnd roce_end(std::string device, const std::string& address, Wire wire = Wire::roce_v2) {
  static int serial = 0;
  return {{.device = std::move(device),
           .port = 1,
           .address = address,
           .prefix_length = 25,
           .active = true,
           .gid = std::to_string(++serial)},
          wire};
}

RailEnd infiniband_end(std::string device, std::vector<std::uint16_t> pkeys = {0xffff},
                       std::uint16_t sm_lid = 1) {
  RailEnd end = roce_end(std::move(device), "", Wire::infiniband);
  end.sm_lid = sm_lid;
  end.pkeys = std::move(pkeys);
  return end;
}

RailEnd spare_end(RailEnd end) {
  end.spare = true;
  return end;
}

// "0-1" joins the client's end 0 to the server's end 1.
std::vector<std::string> pairs_of(const Ends& client, const Ends& server, const TcpEnds& tcp = {"a", "b"}) {
  std::vector<std::string> texts;
  for (const Pairing& pair : pair_ends(client, server, tcp, false)) {
    texts.push_back(fmt::format("{}-{}", pair.client, pair.server));
  }
  return texts;
}

TEST(RailChoice, ASubnetCountsForMoreThanAName) {
  EXPECT_THAT(pairs_of({roce_end("a", "198.51.100.1"), roce_end("b", "198.51.100.129")},
                       {roce_end("a", "198.51.100.130"), roce_end("b", "198.51.100.2")}),
              ElementsAre("0-1", "1-0"));
}

TEST(RailChoice, InOneSubnetOrARoutedFabricNamesakesMeet) {
  const Ends client{roce_end("a", "198.51.100.1"), roce_end("b", "198.51.100.3")};
  EXPECT_THAT(pairs_of(client, {roce_end("b", "198.51.100.2"), roce_end("a", "198.51.100.4")}),
              ElementsAre("0-1", "1-0"));
  EXPECT_THAT(pairs_of(client, {roce_end("b", "203.0.113.2"), roce_end("c", "203.0.113.4")}),
              ElementsAre("1-0"));
}

TEST(RailChoice, PortsWithNothingInCommonAreJoinedInOrderIfThereAreAsMany) {
  const Ends client{roce_end("a", "198.51.100.1"), roce_end("b", "198.51.100.3")};
  Ends server{roce_end("x", "203.0.113.2"), roce_end("y", "203.0.113.4")};
  EXPECT_THAT(pairs_of(client, server), ElementsAre("0-0", "1-1"));
  server.push_back(roce_end("z", "203.0.113.6"));
  EXPECT_THAT(pairs_of(client, server, {"198.51.100.3", "203.0.113.6"}), ElementsAre("1-2"));
}

TEST(RailChoice, APortIsOneRailWithItsBestGid) {
  const auto host = [](const std::string& last) {
    return Ends{roce_end("a", "2001:db8::" + last), roce_end("a", "198.51.100." + last, Wire::roce_v1),
                roce_end("a", "198.51.100." + last)};
  };
  EXPECT_THAT(pairs_of(host("1"), host("2")), ElementsAre("2-2"));
  EXPECT_THAT(pairs_of(host("1"), {host("2")[1]}), ElementsAre("1-0"));
  EXPECT_THAT(pairs_of(host("1"), {roce_end("a", "")}), ElementsAre());
  EXPECT_THAT(pairs_of({roce_end("a", "")}, {roce_end("a", "")}), ElementsAre("0-0"));
}

TEST(RailChoice, AManagementPortIsTheLastResortAndOnlyWhereTcpRuns) {
  const Ends client{spare_end(roce_end("m", "192.0.2.1")), infiniband_end("a")};
  const RailEnd management = spare_end(roce_end("m", "192.0.2.2"));
  const TcpEnds tcp{"192.0.2.1", "192.0.2.2"};
  EXPECT_THAT(pairs_of(client, {management, infiniband_end("b")}, tcp), ElementsAre("1-1"));
  EXPECT_THAT(pairs_of(client, {management}, tcp), ElementsAre("0-0"));
  EXPECT_THAT(pairs_of(client, {management}), ElementsAre());
}

TEST(RailChoice, InfinibandNeedsOneSubnetAndAFullMemberButNoAddress) {
  const Ends client{infiniband_end("a", {0x8005, 0x7fff}), infiniband_end("storage", {0xffff}, 9)};
  EXPECT_THAT(pairs_of(client, {infiniband_end("a", {0xffff}, 9), infiniband_end("b", {0x0005})}),
              ElementsAre("0-1", "1-0"));
  EXPECT_THAT(pairs_of(client, {infiniband_end("a", {0x7fff, 0x8006})}), ElementsAre());
  EXPECT_EQ(shared_partition(client[0], infiniband_end("a", {0xffff, 0x0005})), 5);
  EXPECT_EQ(shared_partition(client[0], infiniband_end("a", {0xffff})), 0x7fff);
}

TEST(RailChoice, NoPortIsUsedTwiceOrWhileItIsDown) {
  std::minstd_rand dice(1);
  const auto host = [&dice] {
    Ends ends(dice() % 12);
    for (RailEnd& end : ends) {
      const std::string name = std::to_string(dice() % 6);
      end =
          dice() % 3 == 0 ? infiniband_end(name) : roce_end(name, fmt::format("198.51.100.{}", dice() % 256));
      end.rail.active = dice() % 4 != 0;
      end.spare = dice() % 4 == 0;
    }
    return ends;
  };
  for (int round = 0; round < 500; ++round) {
    const Ends client = host();
    const Ends server = host();
    std::set<std::string> used;
    for (const Pairing& pair : pair_ends(client, server, {}, round % 2 == 0)) {
      const RailEnd& near = client[pair.client];
      const RailEnd& far = server[pair.server];
      ASSERT_TRUE(near.rail.active && far.rail.active && near.wire == far.wire);
      ASSERT_TRUE(used.insert("c" + near.rail.device).second && used.insert("s" + far.rail.device).second);
    }
  }
}

TEST(RailChoice, ADeviceMayBeNamedWithItsPort) {
  const RailFilter filter = RailFilter::of("mlx5_*/2", 0, "");
  EXPECT_TRUE(filter.allows({.device = "mlx5_3", .port = 2}));
  EXPECT_FALSE(filter.allows({.device = "mlx5_3", .port = 1}));
  EXPECT_FALSE(RailFilter::of("mlx5_3/2", 1, "").allows({.device = "mlx5_3", .port = 2}));
}

TEST(DirectPath, InfinibandGoesByLidAndTakesAGidOnlyWhereAPortNeedsOne) {
  PathSettings path{
      .own = infiniband_end("a"), .peer = infiniband_end("a"), .traffic_class = 104, .service_level = 3};
  path.peer.rail.lid = 77;
  path.peer.gid[15] = std::byte{9};
  const ibv_ah_attr plain = address_vector(path, 0);
  EXPECT_EQ(std::tuple(plain.dlid, plain.sl, plain.is_global, plain.port_num), std::tuple(77, 3, 0, 1));
  path.peer.needs_grh = true;
  const ibv_ah_attr global = address_vector(path, 2);
  EXPECT_EQ(
      std::tuple(global.is_global, global.grh.dgid.raw[15], global.grh.sgid_index, global.grh.traffic_class),
      std::tuple(1, 9, 2, 104));
}

}  // namespace
}  // namespace verbena::transfer
