#include "collect/collector.hpp"

#include <gmock/gmock.h>

#include <filesystem>
#include <map>

#include "derive/counters.hpp"
#include "os/files.hpp"
#include "verbena/node.hpp"

namespace verbena {
namespace {

namespace fs = std::filesystem;

class CollectorTest : public testing::Test {
 protected:
  CollectorTest() {
    mkdtemp(root_.data());
    put("hca0/node_guid", "0200:5eff:fe00:0001");
    put("hca0/ports/1/state", "4: ACTIVE");
    put("hca0/ports/1/counters/port_xmit_data", "10");
  }
  ~CollectorTest() override { fs::remove_all(root_); }

  fs::path path(const std::string& name) const { return root_ + "/sys/class/infiniband/" + name; }
  void put(const std::string& name, const std::string& text) const {
    fs::create_directories(path(name).parent_path());
    ASSERT_TRUE(write_file_atomically(path(name), text + "\n"));
  }
  // The kernel answers EINVAL for the speed of the loopback netdev.
  void refuse(const std::string& name) const {
    fs::remove(path(name));
    fs::create_symlink("/sys/class/net/lo/speed", path(name));
  }
  CollectOptions options(bool repeated) const {
    return {.root = Root(root_), .use_kernel = false, .repeated = repeated};
  }
  static Snapshot sample(Collector& collector, Parts parts = Parts::counters) {
    collector.start(parts);
    collector.wait();
    return collector.snapshot();
  }
  static Reading<std::uint64_t> words(const CounterSample& counters) {
    return counters.find("counters/port_xmit_data")->value;
  }

  std::string root_ = fs::temp_directory_path() / "verbena-XXXXXX";
};

TEST_F(CollectorTest, KeepsTheSampleBefore) {
  Collector collector(options(true));
  EXPECT_FALSE(sample(collector).devices.at(0).ports.at(0).earlier);
  for (const std::uint64_t value : {11, 12, 13}) {
    put("hca0/ports/1/counters/port_xmit_data", std::to_string(value));
    const Port port = sample(collector).devices.at(0).ports.at(0);
    EXPECT_TRUE(words(port.counters).is(value));
    EXPECT_TRUE(words(*port.earlier).is(value - 1));
  }
}

TEST_F(CollectorTest, LaterSamplesLeaveAKeptSnapshotAlone) {
  Collector collector(options(true));
  const Snapshot kept = sample(collector);
  put("hca0/ports/1/counters/port_xmit_data", "99");
  for (int i = 0; i < 5; ++i) sample(collector);
  EXPECT_TRUE(words(kept.devices.at(0).ports.at(0).counters).is(10U));
}

TEST_F(CollectorTest, OnlyANewDeviceWaitsForTheDiscoveryPeriod) {
  CollectOptions seldom = options(true);
  seldom.discovery_period = std::chrono::hours(1);
  Collector collector(seldom);
  sample(collector);
  put("hca1/ports/1/state", "4: ACTIVE");
  EXPECT_EQ(sample(collector).devices.size(), 1U);
  fs::rename(path("hca0"), path("ibp1s0"));
  EXPECT_THAT(sample(collector).devices, testing::ElementsAre(testing::Field(&Device::name, "hca1"),
                                                              testing::Field(&Device::name, "ibp1s0")));
}

TEST_F(CollectorTest, ARenamedDeviceKeepsItsKey) {
  Collector collector(options(true));
  const std::string key = sample(collector).devices.at(0).key;
  fs::rename(path("hca0"), path("ibp1s0"));
  const Snapshot snapshot = sample(collector);
  ASSERT_EQ(snapshot.devices.size(), 1U);
  EXPECT_EQ(snapshot.devices[0].name, "ibp1s0");
  EXPECT_EQ(snapshot.devices[0].key, key);
}

TEST_F(CollectorTest, ARepeatedGuidIsNoKey) {
  put("hca1/node_guid", "0200:5eff:fe00:0001");
  const Snapshot snapshot = collect_once(options(false), Parts::devices, {});
  EXPECT_EQ(snapshot.devices.at(0).key, "name:hca0");
  EXPECT_EQ(snapshot.devices.at(1).key, "name:hca1");
}

TEST_F(CollectorTest, AOneShotTellsOfADeviceThatWent) {
  Collector collector(options(false));
  sample(collector);
  fs::remove_all(path("hca0"));
  const Device device = sample(collector).devices.at(0);
  EXPECT_EQ(device.failure->cause, Cause::gone);
  EXPECT_EQ(device.ports.at(0).state.error().cause, Cause::gone);
  EXPECT_FALSE(words(device.ports.at(0).counters));
}

TEST_F(CollectorTest, BacksOffFromAFailingCounterAndComesBack) {
  put("hca0/ports/1/counters/port_xmit_data", "N/A (no PMA)");
  Collector collector(options(true));
  for (int i = 0; i < 20; ++i) sample(collector);
  put("hca0/ports/1/counters/port_xmit_data", "7");
  int unknown = 0;
  while (unknown < 100 && !words(sample(collector).devices.at(0).ports.at(0).counters)) ++unknown;
  EXPECT_THAT(unknown, testing::AllOf(testing::Gt(0), testing::Le(64)));
}

TEST_F(CollectorTest, ThePublicApiReadsATree) {
  const node::Report report =
      node::read({.root = root_, .use_kernel = false, .window = std::chrono::milliseconds(1)});
  const node::Port& port = report.devices.at(0).ports.at(0);
  EXPECT_EQ(port.state, "active");
  EXPECT_EQ(port.rate_gbps, std::nullopt);
  EXPECT_EQ(port.counters.at("transmit_bytes"), 40U);
  EXPECT_EQ(port.rates.at("transmit_bytes"), 0);
  EXPECT_EQ(node::read({.root = root_ + "/none"}).problems.size(), 1U);
}

TEST_F(CollectorTest, ACounterThatTheDriverRefusesCostsNoOther) {
  refuse("hca0/ports/1/counters/port_xmit_data");
  refuse("hca0/ports/1/counters/symbol_error");
  put("hca0/ports/1/hw_counters/tx_bytes", "700");
  put("hca0/ports/1/hw_counters/rx_roce_errors", "2");
  refuse("hca0/ports/1/hw_counters/tx_roce_errors");
  Collector collector(options(true));
  for (int i = 0; i < 10; ++i) {
    const PortCounters counters(sample(collector).devices.at(0).ports.at(0));
    EXPECT_TRUE(counters.get("transmit_bytes").total.is(700U));
    EXPECT_TRUE(counters.group(CounterGroup::error).total.is(2U));
    EXPECT_FALSE(counters.get("symbol_errors").total);
  }
}

TEST_F(CollectorTest, ACounterThatStopsAnsweringHasFailed) {
  put("hca0/ports/1/hw_counters/tx_bytes", "700");
  Collector collector(options(true));
  sample(collector);
  refuse("hca0/ports/1/counters/port_xmit_data");
  EXPECT_TRUE(PortCounters(sample(collector).devices.at(0).ports.at(0)).get("transmit_bytes").total.failed());
}

// The files of the port change while its netdev does not, so a new value shows that the driver was asked.
class UnpluggedPort : public CollectorTest {
 protected:
  void make(const std::string& driver) {
    put("hca0/device/uevent", "DRIVER=" + driver);
    put("hca0/device/net/eth0/mtu", "1500");
    put("../net/eth0/carrier", "0");
    put("hca0/ports/1/state", "1: DOWN");
    put("hca0/ports/1/lid", "1");
    for (int i = 0; i < 2; ++i) port();
  }
  Port port(Parts parts = Parts::counters) { return sample(collector, parts).devices.at(0).ports.at(0); }

  Collector collector{options(true)};
};

TEST_F(UnpluggedPort, IsNotAskedAboutUntilItsCarrierChanges) {
  make("ice");
  put("hca0/ports/1/state", "2: INIT");
  put("hca0/ports/1/lid", "2");
  const Port spared = port(Parts::counters | Parts::configuration);
  EXPECT_TRUE(spared.state.is(PortState::down) && spared.lid.is(1U));
  put("../net/eth0/carrier", "1");
  put("../net/eth0/speed", "100000");
  put("hca0/ports/1/state", "4: ACTIVE");
  EXPECT_TRUE(port().state.is(PortState::active));
  for (int i = 0; i < 3; ++i) port();
  put("hca0/ports/1/state", "1: DOWN");
  EXPECT_TRUE(port().state.is(PortState::down));
}

TEST_F(UnpluggedPort, IsAskedAboutUntilALateDriverAgreesWithTheCarrier) {
  make("hns3");
  put("../net/eth0/carrier", "1");
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(port().state.is(PortState::down));
  put("hca0/ports/1/state", "4: ACTIVE");
  EXPECT_TRUE(port().state.is(PortState::active));
}

TEST_F(UnpluggedPort, IsAskedAboutWhenItsNetdevIsSetDownOrGoesAndWithTheFirmware) {
  make("i40e");
  put("hca0/ports/1/phys_state", "3: Disabled");
  refuse("../net/eth0/carrier");
  EXPECT_TRUE(port().physical_state.is("disabled"));
  put("hca0/ports/1/phys_state", "2: Polling");
  EXPECT_TRUE(port().physical_state.is("disabled"));
  EXPECT_TRUE(port(Parts::devices).physical_state.is("polling"));
  fs::remove(path("../net/eth0/carrier"));
  port();
  put("hca0/ports/1/state", "4: ACTIVE");
  EXPECT_TRUE(port().state.is(PortState::active));
}

TEST_F(UnpluggedPort, OfADriverWithAStateOfItsOwnIsAlwaysAskedAbout) {
  make("mlx5_core");
  put("hca0/ports/1/state", "4: ACTIVE");
  EXPECT_TRUE(port().state.is(PortState::active));
}

class SharedFunction : public CollectorTest {
 protected:
  using Keys = std::map<std::string, std::string>;

  void add(const std::string& name, const std::string& parent, const std::string& guid) const {
    fs::create_directories(root_ + "/sys/devices/" + parent);
    put(name + "/node_guid", "0200:5eff:fe00:" + guid);
    put(name + "/ports/1/state", "4: ACTIVE");
    fs::create_symlink("../../../devices/" + parent, path(name + "/device"));
  }
  static Keys keys(Collector& from) {
    Keys found;
    for (const Device& device : sample(from).devices) found[device.name] = device.key;
    return found;
  }
};

TEST_F(SharedFunction, NoKeyDependsOnWhichOtherDevicesThereAre) {
  const Keys wanted{{"hca0", "guid:0200:5eff:fe00:0001"},  {"mlx5_0", "pci:0000:11:00.0"},
                    {"a_smi", "guid:0200:5eff:fe00:0002"}, {"a_sf", "pci:0000:11:00.0/sf88"},
                    {"a_vf", "pci:0000:11:00.2"},          {"virtual", "pci:0000:12:00.0"}};
  add("mlx5_0", "0000:11:00.0", "0002");
  put("mlx5_0/ports/1/hw_counters/lifespan", "10");
  add("virtual", "0000:12:00.0/virtio3", "0003");
  Collector running(options(true));
  for (unsigned step = 0, before = 0; step < 16; ++step) {
    const unsigned present = step * 5 % 8;
    Keys expected = wanted;
    const auto set = [&](unsigned bit, const std::string& name, const std::string& parent) {
      if ((present & bit) == 0) {
        fs::remove_all(path(name));
        expected.erase(name);
      } else if ((before & bit) == 0) {
        add(name, parent, "0002");
      }
    };
    set(1, "a_smi", "0000:11:00.0");
    set(2, "a_sf", "0000:11:00.0/mlx5_core.sf." + std::to_string(step));
    if (expected.contains("a_sf")) put("a_sf/device/sfnum", "88");
    set(4, "a_vf", "0000:11:00.2");
    before = present;
    Collector restarted(options(true));
    EXPECT_EQ(keys(running), expected);
    EXPECT_EQ(keys(restarted), expected);
  }
}

TEST_F(SharedFunction, ANewcomerWithTheSameGuidTakesNoKeyAwayAndInheritsNone) {
  Collector collector(options(true));
  keys(collector);
  put("hca1/node_guid", "0200:5eff:fe00:0001");
  EXPECT_EQ(keys(collector), (Keys{{"hca0", "guid:0200:5eff:fe00:0001"}, {"hca1", "name:hca1"}}));
  fs::remove_all(path("hca0"));
  EXPECT_EQ(keys(collector), (Keys{{"hca1", "name:hca1"}}));
}

}  // namespace
}  // namespace verbena
