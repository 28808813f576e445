#include <gtest/gtest.h>

#include <random>

#include "config/preflight/inventory_file.hpp"
#include "derive/inventory.hpp"
#include "model/subnet.hpp"
#include "render/checks/check_report.hpp"
#include "store/snapshot_file.hpp"
#include "unit/check/healthy_node.hpp"

namespace verbena::test {
namespace {

// A node in which readings have changed or become unknown at random.
HealthyNode shaken_node(unsigned seed) {
  std::mt19937 random(seed);
  HealthyNode node;
  const auto shake = [&random](auto& reading, auto other) {
    const auto draw = random() % 8;
    if (draw == 0) reading = Error{static_cast<Cause>(random() % 7), "unread"};
    if (draw == 1) reading = other;
  };
  for (Device& device : node.base().devices) {
    Port& port = device.ports[0];
    shake(port.state, static_cast<PortState>(random() % 4));
    shake(port.rate_gbps, 2.5);
    shake(port.active_mtu, 1024U);
    shake(port.link_layer, LinkLayer::unspecified);
    shake(port.gids, std::vector<Gid>());
    shake(port.netdev, Netdev{"bare"});
    shake(device.driver, text("bnxt_en"));
    shake(device.firmware, text("1.0 [odd] \"*\""));
    shake(device.pci, PciFunction{{"0000:99:00.0"}});
    shake(device.verbs_node, text("uverbs9"));
  }
  shake(node.caller.process,
        CallerProcess{.settings = {{"NCCL_IB_HCA", "=,:,mlx5_0:x"}, {"UCX_IB_GID_INDEX", "2"}}});
  shake(node.caller.network, NetworkSetup());
  shake(node.caller.gpu, GpuSetup{{{"0000:80:00.0", "amd", text("amdgpu")}}});
  shake(node.caller.device_nodes, DeviceNodes());
  return node;
}

TEST(CheckProperties, ASavedSnapshotGivesTheSameFindings) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    const Snapshot snapshot = shaken_node(seed).snapshot();
    const auto loaded = decode_snapshot(encode_snapshot(snapshot));
    ASSERT_TRUE(loaded) << loaded.error().message;
    EXPECT_TRUE(checked(*loaded) == checked(snapshot)) << seed;
  }
}

TEST(CheckProperties, ANodeMeetsItsOwnInventory) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    HealthyNode node = shaken_node(seed);
    const auto state = node.state();
    const auto inventory =
        parse_inventory(encode_inventory(inventory_of(state->snapshot.host, state->active)));
    ASSERT_TRUE(inventory) << seed << inventory.error().message;
    node.inventory = *inventory;
    node.settings.only = {"port.state", "port.rate", "firmware", "inventory"};
    const std::vector<Finding> findings = node.run();
    EXPECT_EQ(std::ranges::count(findings, CheckStatus::fail, &Finding::status), 0) << seed;
  }
}

TEST(CheckProperties, TheOneLineFormsFitTheirLimit) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    HealthyNode node = shaken_node(seed);
    node.device(0).name = std::string(seed, 'x') + "\n\xc3\xa9";
    const std::string line = render_check_line(node.verdict(), 80);
    EXPECT_LE(line.size(), 80U);
    EXPECT_EQ(line.find('\n'), line.size() - 1);
  }
}

TEST(CheckProperties, AnAddressIsInEverySubnetUpToItsFirstOtherBit) {
  for (unsigned length = 0; length <= 32; ++length) {
    EXPECT_EQ(in_subnet("198.51.100.9", {"198.51.100.1", length}), length <= 28) << length;
    EXPECT_FALSE(in_subnet("2001:db8::1", {"198.51.100.1", length}));
  }
  EXPECT_TRUE(in_subnet("2001:db8::1", {"2001:db8::2", 126}));
  EXPECT_FALSE(in_subnet("2001:db8::1", {"2001:db8::2"}));
}

}  // namespace
}  // namespace verbena::test
