#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "derive/resources/accounting.hpp"
#include "model/rds.hpp"
#include "unit/vmcore/fake_kernel.hpp"

namespace verbena::vmcore::fake {
namespace {

constexpr ResourceKind kMr = ResourceKind::mr;

DeviceAccount only_device(const FakeKernel& kernel) {
  return account(snapshot_of(kernel.image).value()).devices.at(0);
}

TEST(DumpWalk, XarraysOfEveryHeight) {
  for (const std::uint64_t count : {0, 1, 64, 65, 4097}) {
    const DeviceAccount device = only_device(FakeKernel(count));
    EXPECT_TRUE(device.counts[kMr].is(count)) << count;
    EXPECT_TRUE(device.listed->mr_bytes.is(100 * count));
    EXPECT_FALSE(device.listed->partial[kMr]);
  }
}

TEST(DumpWalk, OwnersAreProcessesAndModules) {
  const DeviceAccount device = only_device(FakeKernel(5));
  EXPECT_EQ(device.owners.at(0).owner.label(), "ab (42)");
  EXPECT_EQ(device.owners.at(0).tally.counts[kMr], 3U);
  EXPECT_EQ(device.modules.at(0).name, "nvme");
  EXPECT_EQ(device.counts[ResourceKind::srq].error().cause, Cause::unsupported);
}

TEST(DumpWalk, AMissingObjectIsCountedWithAnUnknownOwner) {
  FakeKernel kernel(300);
  kernel.image.lose(kernel.mrs[150]);
  const DeviceAccount device = only_device(kernel);
  EXPECT_TRUE(device.counts[kMr].is(300U));
  EXPECT_TRUE(device.listed->partial[kMr]);
  EXPECT_EQ(std::ranges::count(device.owners, OwnerKind::unknown, [](auto& one) { return one.owner.kind; }),
            1);
}

TEST(DumpWalk, ABadSlotCostsOnlyTheObjectsUnderIt) {
  const FakeKernel whole(200);
  const Address root = whole.nodes[0];
  const Address cycle = root + 2;
  const Address shared = whole.nodes[2] + 2;
  for (const Address entry :
       {cycle, shared, Address{0xdead000000000102}, Address{0}, Address{7}, whole.mrs[0]}) {
    FakeKernel kernel = whole;
    kernel.set("xa_node", root, "slots", entry);
    const DeviceAccount device = only_device(kernel);
    EXPECT_TRUE(device.counts[kMr].failed()) << std::hex << entry;
    EXPECT_EQ(device.listed->counts[kMr], 200U - 64);
  }
}

TEST(DumpWalk, AnUnreadableDeviceIsUnknownAndNotAbsent) {
  FakeKernel kernel(1);
  kernel.set("ib_device", kernel.device, "index", 9);
  EXPECT_TRUE(snapshot_of(kernel.image)->resources->incomplete);
}

TEST(DumpWalk, ACycleOfRdsConnectionsEnds) {
  FakeKernel kernel(0);
  EXPECT_FALSE(snapshot_of(kernel.image)->rds->incomplete);
  const Address link = kernel.field("rds_connection", kernel.connection, "c_hash_node");
  kernel.image.write(link, Image::raw(link));
  const auto rds = snapshot_of(kernel.image)->rds;
  EXPECT_TRUE(rds->incomplete);
  ASSERT_EQ(rds->connections->size(), 1U);
  EXPECT_EQ(rds->connections->front().state, "up");
  // This kernel has no list of sockets and no counters, which is not the same as none.
  EXPECT_TRUE(rds->sockets.failed() && rds->messages.failed() && rds->counters.failed());
}

TEST(DumpWalk, WithoutBtfTheMessageGivesTheWayOut) {
  FakeKernel kernel(0);
  kernel.image.write(kernel.btf_start, "none");
  EXPECT_THAT(snapshot_of(kernel.image).error().message, testing::HasSubstr("--btf DIR"));
}

TEST(DumpWalk, ACountThatSurvivesRandomDamageIsRight) {
  const FakeKernel whole(130);
  std::mt19937_64 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the test must repeat.
  for (int round = 0; round < 40; ++round) {
    Image image = whole.image;
    damage(image, Image::raw(random()) + Image::raw(random()) + Image::raw(random()));
    const auto snapshot = snapshot_of(image);
    if (!snapshot) continue;
    for (const DeviceAccount& device : account(*snapshot).devices) {
      EXPECT_TRUE(!device.counts[kMr] || device.counts[kMr].is(130U)) << "round " << round;
    }
  }
}

}  // namespace
}  // namespace verbena::vmcore::fake
