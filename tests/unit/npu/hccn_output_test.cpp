#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "collect/npu/host_files.hpp"
#include "derive/counters.hpp"
#include "unit/npu/replies.hpp"

namespace verbena::npu {
namespace {

using testing::HasSubstr;

TEST(HccnOutput, AnErrorOnEitherStreamWithAnyStatusIsTheReason) {
  for (const std::string message :
       {"The cmd line execute timeout!", "ERROR: it broke", "something odd: 17 x"}) {
    for (const int status : {0, 3}) {
      for (const Reply& reply :
           {said(message + "\n", status), said("", status, message + "\n"), said(message, status)}) {
        const auto state = read_as("-link", reply).port.state;
        ASSERT_TRUE(state.failed());
        EXPECT_THAT(state.error().message, HasSubstr(message));
        EXPECT_THAT(read_as("-stat", reply).port.counters.failures.at(0).message, HasSubstr(message));
      }
    }
  }
}

TEST(HccnOutput, AValueBesideAWarningIsTaken) {
  const Reply reply = said("log level unknown\r\nlink status: UP\r\n", 1, "no log file\n");
  EXPECT_TRUE(read_as("-link", reply).port.state.is(PortState::active));
}

TEST(HccnOutput, NoOutputAndStrangeValuesAreUnknown) {
  EXPECT_EQ(port_from("-link", "").state.error().message, "tool: no output");
  EXPECT_EQ(port_from("-link", "link status: UPISH\n").state.error().message, "tool: link status is 'UPISH'");
  EXPECT_TRUE(PortCounters(port_from("-stat", "")).get("transmit_bytes").total.failed());
  EXPECT_TRUE(port_from("-mtu", "mtu:-1\n").netdev->mtu.failed());
  EXPECT_TRUE(port_from("-mtu", "mtu:4294975488\n").netdev->mtu.failed());
  EXPECT_TRUE(port_from("-ip", "ipaddr:198.51.100.256\n").netdev->addresses.failed());
  EXPECT_TRUE(attribute_of(port_from("-net_health", "net health status: Fine\n"), "net_health").failed());
}

TEST(HccnOutput, ABadCounterLeavesTheOthersAndUnknownKeysAreKept) {
  const Port port =
      port_from("-stat",
                "mac_tx_total_oct_num:18446744073709551615\nmac_rx_total_oct_num:18446744073709551616\n"
                "brand_new_num:7\nnote: hello\n");
  EXPECT_TRUE(counter_of(port, "mac_tx_total_oct_num").is(UINT64_MAX));
  EXPECT_TRUE(counter_of(port, "mac_rx_total_oct_num").failed());
  EXPECT_TRUE(counter_of(port, "brand_new_num").is(7U));
  EXPECT_EQ(port.counters.counters.size(), 3U);
}

TEST(HccnOutput, APartOfASumIsNotTheTotal) {
  const PortCounters counters(port_from("-stat", "mac_rx_pfc_pri0_pkt_num:5\nmac_rx_bad_pkt_num:1\n"));
  EXPECT_TRUE(counters.get("receive_pause_frames").total.failed());
  EXPECT_TRUE(counters.get("receive_errors").total.failed());
  EXPECT_EQ(counters.get("fcs_errors").total.error().cause, Cause::unsupported);
}

TEST(HccnOutput, AMessageCannotReachTheTerminalRaw) {
  EXPECT_EQ(port_from("-link", "bad \x1b[2J news\n").state.error().message, "tool: bad \\x1b[2J news");
}

TEST(HccnOutput, OnlyAFixedUdpPortIsOne) {
  EXPECT_TRUE(gauge_of(port_from("-udp", "udp_port:4000\nstatus:auto\n"), "udp_source_port").is(4000));
  for (const char* text :
       {"udp_port:5,6\nstatus:multi_qp\nqp_count:2\n", "Unknown udp port\n", "udp_port:unknown\n"}) {
    const Port port = port_from("-udp", text);
    EXPECT_EQ(gauge_of(port, "udp_source_port").error().cause, Cause::unsupported) << text;
    EXPECT_FALSE(attribute_of(port, "udp_mode").failed()) << text;
  }
}

TEST(HccnOutput, OpticsOfARemovedModuleAreWithdrawn) {
  ChipReadings readings =
      read_as("-optical", said("present : present\nRx Power1 : 0.5000 mW\nvendor name : X\n"));
  EXPECT_TRUE(gauge_of(readings.port, "optical_receive_power_watts", 1).is(0.0005));
  read_optics(said("Optical module is not present.\n", 20), readings);
  EXPECT_EQ(readings.port.measurements.size(), 1U);
  EXPECT_TRUE(gauge_of(readings.port, "optical_present").is(0));
  EXPECT_TRUE(readings.port.attributes.empty());
}

template <class T>
void expect_same_or_unknown(const Reading<T>& part, const Reading<T>& whole) {
  EXPECT_TRUE(!part || part == whole);
}

void expect_nothing_wrong(const ChipReadings& part, const ChipReadings& whole) {
  expect_same_or_unknown(part.active.qp, whole.active.qp);
  expect_same_or_unknown(part.port.state, whole.port.state);
  expect_same_or_unknown(part.port.rate_gbps, whole.port.rate_gbps);
  expect_same_or_unknown(part.port.netdev->mac, whole.port.netdev->mac);
  expect_same_or_unknown(part.port.netdev->mtu, whole.port.netdev->mtu);
  const auto first = [](const std::vector<IpAddress>& addresses) { return addresses.at(0).address; };
  expect_same_or_unknown(part.port.netdev->addresses.map(first), whole.port.netdev->addresses.map(first));
  for (const auto& [name, value] : part.port.counters.counters) {
    expect_same_or_unknown(value, counter_of(whole.port, name.text().substr(5)));
  }
  for (const auto& [name, value] : part.port.attributes)
    expect_same_or_unknown(value, attribute_of(whole.port, name));
  for (const Measurement& gauge : part.port.measurements) {
    expect_same_or_unknown(gauge.value, gauge_of(whole.port, gauge.name, gauge.lane));
  }
}

TEST(HccnOutput, OutputCutAnywhereGivesTheRightValueOrNone) {
  const std::vector<std::pair<std::string, std::string>> outputs{
      {"-link", "link status: DOWN\n"},
      {"-stat", "packet statistics:\nmac_tx_total_oct_num:123456\nmac_rx_total_oct_num:654321\n"},
      {"-link_stat", "[devid 1]link up count       : 12\n[devid 1]link down count     : 11\n"},
      {"-hw_stats", "[devid 1] qp_alloc: 345\n[devid 1] qp_active: 123\n"},
      {"-speed", "Speed: 200000 Mb/s\n"},
      {"-ip", "ipaddr:198.51.100.123\nnetmask:255.255.255.0\n"},
      {"-net_health", "net health status: Receive timeout\n"},
      {"-mac", "mac addr: 02:00:5e:10:00:1f\n"},
      {"-mtu", "mtu:8192\n"},
      {"-udp", "udp_port:50123\nstatus:custom\n"},
      {"-dcqcn", "dcqcn enable status:   disable\n"},
      {"-pfc", "priority   0 1 2 3 4 5 6 7\nenabled    0 0 0 1 1 0 0 0\n"},
      {"-optical", "present : not present\ntemperature : 51 C\nTx Power0 : 1.2500 mW\nRx Los Flag : 0xff\n"},
  };
  ASSERT_EQ(outputs.size(), hccn_queries().size());
  for (const auto& [option, text] : outputs) {
    for (std::size_t length = 0; length < text.size(); ++length) {
      SCOPED_TRACE(text.substr(0, length));
      expect_nothing_wrong(read_as(option, said(text.substr(0, length))), read_as(option, said(text)));
    }
  }
}

TEST(HostFiles, HccnConfIsReadByWholeKey) {
  const std::string text = "#address_1=192.0.2.9\naddress_10=192.0.2.10\n address_1 = 192.0.2.1 \r\n";
  EXPECT_TRUE(hccn_conf_value(text, "address", 1).is("192.0.2.1"));
  EXPECT_TRUE(hccn_conf_value("address_1=\"192.0.2.1\"  # rail 1\n", "address", 1).is("192.0.2.1"));
  EXPECT_EQ(hccn_conf_value(text, "address", 0).error().cause, Cause::unsupported);
}

TEST(HostFiles, ThePcieSerialIsWrittenAsLspciWritesIt) {
  std::string config(4096, '\0');
  config.replace(0x100, 4, "\x01\x00\x01\x4e", 4);
  config.replace(0x4e0, 12, "\x03\x00\x01\x00\x01\x02\x03\x04\x05\x06\x07\xf8", 12);
  EXPECT_TRUE(pcie_serial_in(config).is("f8-07-06-05-04-03-02-01"));
  EXPECT_FALSE(pcie_serial_in(config.substr(0, 64)));
  EXPECT_FALSE(pcie_serial_in(std::string(4096, '\xff')));
  config.replace(0x100, 4, "\x01\x00\x01\x10", 4);  // points to itself
  EXPECT_FALSE(pcie_serial_in(config));
}

}  // namespace
}  // namespace verbena::npu
