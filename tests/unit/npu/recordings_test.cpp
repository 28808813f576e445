// The parsers over the recordings in $VERBENA_PUBLIC_DATA/ascend.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <map>
#include <numeric>

#include "base/text.hpp"
#include "collect/npu/host_files.hpp"
#include "derive/counters.hpp"
#include "os/files.hpp"
#include "unit/npu/replies.hpp"

namespace verbena::npu {
namespace {

using Ids = std::vector<unsigned>;

Ids ids_from(unsigned first, unsigned count) {
  Ids ids(count);
  std::iota(ids.begin(), ids.end(), first);
  return ids;
}

class AscendRecordings : public testing::Test {
 protected:
  void SetUp() override {
    const char* folder = std::getenv("VERBENA_PUBLIC_DATA");
    if (folder == nullptr || *folder == '\0') GTEST_SKIP() << "VERBENA_PUBLIC_DATA is not set";
    folder_ = std::string(folder) + "/ascend/";
  }

  std::string text(const std::string& name) const { return read_file(folder_ + name + ".txt", kMiB).value(); }
  Port port(std::string_view option, const std::string& name) const {
    return port_from(option, text("hccn_" + name));
  }

  // So that a recording that is added cannot be overlooked.
  template <class T>
  void expect_all_named(const std::string& prefix, const std::map<std::string, T>& cases) const {
    const auto files = list_folder(folder_).value();
    for (const std::string& file : files) {
      if (!file.starts_with(prefix)) continue;
      EXPECT_TRUE(cases.contains(file.substr(prefix.size(), file.size() - prefix.size() - 4))) << file;
    }
  }

  std::string folder_;
};

TEST_F(AscendRecordings, ChipTables) {
  struct Expected {
    std::size_t chips;
    Ids ports;
    std::string first_model;
    std::string first_address;
  };
  const std::map<std::string, Expected> tables{
      {"310P3_24.1.0.1", {8, {}, "310P3", "06"}},
      {"310P3_25.5.1_container", {1, {}, "310P3", "81"}},
      {"310_20.2.0", {4, {}, "310", "da"}},
      {"310_21.0.4", {4, {}, "310", "89"}},
      {"910A_22.0.3.1", {8, ids_from(0, 8), "910A", "61"}},
      {"910A_23.0.rc1_warning", {4, ids_from(0, 4), "910A", "c1"}},
      {"910B4_24.1.rc3_procs", {8, ids_from(0, 8), "910B4", "c1"}},
      {"910B4_26.0.rc1_sparse", {5, {1, 2, 5, 6, 7}, "910B4", "c2"}},
      {"910C_24.1.rc3.3_procs", {16, ids_from(0, 16), "910", "9d"}},
      {"910C_26.0.rc1_sparse_warning", {12, ids_from(2, 12), "910", "99"}},
      {"910C_26.1.1_sparse", {8, {0, 1, 2, 3, 4, 5, 14, 15}, "910", "9d"}},
      {"910_24.1.RC2", {8, ids_from(0, 8), "xxx", "c1"}},
  };
  expect_all_named("npu-smi_info_", tables);
  for (const auto& [name, expected] : tables) {
    SCOPED_TRACE(name);
    const Listing listing = parse_chip_table(said(text("npu-smi_info_" + name)));
    ASSERT_EQ(listing.chips.size(), expected.chips);
    EXPECT_EQ(port_ids(listing), expected.ports);
    EXPECT_FALSE(listing.unidentified());
    EXPECT_EQ(!listing.doubt, text("npu-smi_info_" + name).find("Process id") != std::string::npos);
    EXPECT_TRUE(listing.chips[0].model.is("Ascend " + expected.first_model));
    EXPECT_TRUE(listing.chips[0].pci_address.is("0000:" + expected.first_address + ":00.0"));
    for (const ListedChip& chip : listing.chips) {
      EXPECT_TRUE(chip.pci_address && (chip.health.is("OK") || chip.health.is("Warning")));
    }
  }
  EXPECT_EQ(parse_chip_table(said(text("npu-smi_info_910C_24.1.rc3.3_procs"))).chips.at(15).pids,
            Ids{958011});
  EXPECT_EQ(parse_chip_table(said(text("npu-smi_info_910B4_24.1.rc3_procs"))).chips.at(7).pids, Ids{99976});
}

TEST_F(AscendRecordings, ChipMapsAndCardLists) {
  const std::map<std::string, std::pair<std::size_t, Ids>> listings{{"m_310P", {8, {}}},
                                                                    {"m_910A", {8, ids_from(0, 8)}},
                                                                    {"m_910B4", {8, ids_from(0, 8)}},
                                                                    {"m_910C", {4, ids_from(0, 4)}},
                                                                    {"l_910B", {8, ids_from(0, 8)}},
                                                                    {"l_910C", {16, {}}}};
  expect_all_named("npu-smi_info-", listings);
  for (const auto& [name, expected] : listings) {
    const Listing listing =
        (name[0] == 'm' ? parse_chip_map : parse_card_list)(said(text("npu-smi_info-" + name)));
    EXPECT_EQ(std::pair(listing.chips.size(), port_ids(listing)), expected) << name;
    EXPECT_FALSE(listing.doubt) << name;
  }
}

TEST_F(AscendRecordings, Boards) {
  const std::map<std::string, std::array<std::string, 3>> boards{
      {"-chip_910A", {"7.1.0.7.220", "", "0000:61:00.0"}},
      {"_910A_23.0.5", {"7.1.0.7.220", "", "0000:61:00.0"}},
      {"_910B_25.5.1", {"7.8.0.6.201", "1000A0000001", "0000:c1:00.0"}},
      {"_910C_26.1.0", {"9.0.0.6.200", "", "0000:9d:00.0"}}};
  expect_all_named("npu-smi_board", boards);
  for (const auto& [name, expected] : boards) {
    const Board board = parse_board(said(text("npu-smi_board" + name)));
    EXPECT_TRUE(board.firmware.is(expected[0])) << name;
    EXPECT_TRUE(expected[1].empty() ? !board.serial && !board.serial.failed() : board.serial.is(expected[1]))
        << name;
    EXPECT_TRUE(board.pci_address.is(expected[2])) << name;
  }
}

TEST_F(AscendRecordings, SmiErrors) {
  const std::map<std::string, std::string> errors{{"8005", "ret is -8005"},
                                                  {"8020", "ret is -8020"},
                                                  {"8020_26.1.0", "ret is -8020"},
                                                  {"invalid-card", "Invalid card id."},
                                                  {"missing-lib", "libc_sec.so"}};
  expect_all_named("npu-smi_error_", errors);
  for (const auto& [name, words] : errors) {
    const std::string message = text("npu-smi_error_" + name);
    for (const Reply& reply :
         {said(message), said(message, 187), said("", 0, message), said("", 127, message)}) {
      for (const auto parse : {parse_chip_table, parse_chip_map, parse_card_list}) {
        EXPECT_TRUE(parse(reply).chips.empty());
        EXPECT_THAT(parse(reply).doubt.value().message, testing::HasSubstr(words));
      }
      EXPECT_THAT(parse_board(reply).firmware.error().message, testing::HasSubstr(words));
    }
  }
}

TEST_F(AscendRecordings, HccnErrors) {
  using enum Cause;
  const std::map<std::string, Cause> errors{{"busy", failed},
                                            {"exec-failed", failed},
                                            {"health-timeout", failed},
                                            {"invalid-id", gone},
                                            {"lock", failed},
                                            {"no-gateway", failed},
                                            {"no-ip", failed},
                                            {"optical-absent", failed},
                                            {"permission", denied},
                                            {"vm", unsupported},
                                            {"unsupported", unsupported}};
  expect_all_named("hccn_error_", errors);
  for (const auto& [name, cause] : errors) {
    const std::string message = text("hccn_error_" + name);
    const Error expected{cause, "tool: " + std::string(trim(message))};
    for (const Reply& reply :
         {said(message), said(message, 11), said("", 0, message), said("", 1, message)}) {
      SCOPED_TRACE(name);
      EXPECT_EQ(read_as("-link", reply).port.state.error(), expected);
      EXPECT_EQ(read_as("-stat", reply).port.counters.failures, std::vector{expected});
      EXPECT_EQ(read_as("-hw_stats", reply).active.qp.error(), expected);
      EXPECT_EQ(reply.is_busy(), name == "busy" || name == "lock");
    }
  }
  EXPECT_TRUE(port("-ip", "error_no-ip").netdev->addresses.optional().value().empty());
  EXPECT_TRUE(gauge_of(port("-optical", "error_optical-absent"), "optical_present").is(0));
}

TEST_F(AscendRecordings, Statistics) {
  const Port full = port("-stat", "stat_48keys");
  EXPECT_EQ(full.counters.counters.size(), 48U);
  const std::map<std::string, std::uint64_t> totals{{"transmit_bytes", 20'000'000'000'000},
                                                    {"receive_bytes", 16'000'000'000'000},
                                                    {"transmit_packets", 5'000'000'000},
                                                    {"receive_packets", 4'000'000'000},
                                                    {"receive_pause_frames", 120},
                                                    {"transmit_pause_frames", 0},
                                                    {"cnp_handled", 700},
                                                    {"cnp_sent", 300},
                                                    {"ecn_marked", 900},
                                                    {"fcs_errors", 0}};
  for (const auto& [name, total] : totals) EXPECT_TRUE(PortCounters(full).get(name).total.is(total)) << name;

  const Port older = port("-stat", "stat_45keys_made-up-values");
  EXPECT_EQ(older.counters.counters.size(), 45U);
  EXPECT_TRUE(PortCounters(older).get("receive_errors").total.is(13U));
  EXPECT_TRUE(PortCounters(older).get("icrc_errors").total.is(3U));
  EXPECT_FALSE(PortCounters(older).get("fcs_errors").total);

  const Port elided = port("-stat", "stat_manual_elided");
  EXPECT_TRUE(counter_of(elided, "nic_rx_all_oct_num").is(482237805U));
  EXPECT_FALSE(PortCounters(elided).get("transmit_bytes").total);
}

TEST_F(AscendRecordings, LinkAndObjects) {
  EXPECT_TRUE(port("-link", "link_up").state.is(PortState::active));
  EXPECT_TRUE(port("-link", "link_down").state.is(PortState::down));
  using Counts = std::pair<std::optional<std::uint64_t>, std::optional<std::uint64_t>>;
  const std::map<std::string, Counts> histories{{"flap", {2, 1}},
                                                {"no-records", {0, 0}},
                                                {"manual_device-prefix", {2, {}}},
                                                {"old_no-down-count", {2, {}}}};
  expect_all_named("hccn_link_stat_", histories);
  for (const auto& [name, counts] : histories) {
    const Port read = port("-link_stat", "link_stat_" + name);
    const auto downs = counter_of(read, "link_down_count");
    EXPECT_EQ(Counts(counter_of(read, "link_up_count").optional(), downs.optional()), counts) << name;
    EXPECT_FALSE(downs.failed()) << name;
  }
  const ActiveObjects active = read_as("-hw_stats", said(text("hccn_hw_stats"))).active;
  EXPECT_TRUE(active.pd.is(1U) && active.mr.is(0U) && active.cq.is(1U) && active.qp.is(1U));
}

TEST_F(AscendRecordings, Settings) {
  const IpAddress address = port("-ip", "ip").netdev->addresses.optional().value().at(0);
  EXPECT_EQ(address.address, "198.18.112.13");
  EXPECT_EQ(address.prefix_length, 16U);
  EXPECT_TRUE(port("-mac", "mac").netdev->mac.is("02:a8:e2:da:a1:6c"));
  EXPECT_TRUE(port("-mtu", "mtu").netdev->mtu.is(8192U));
  EXPECT_TRUE(port("-speed", "speed").rate_gbps.is(200));
  EXPECT_EQ(port("-speed", "speed_unknown").rate_gbps.error().cause, Cause::unsupported);
  EXPECT_TRUE(attribute_of(port("-dcqcn", "dcqcn_status_enable"), "dcqcn").is("enabled"));
  EXPECT_TRUE(attribute_of(port("-dcqcn", "dcqcn_status_disable"), "dcqcn").is("disabled"));
  EXPECT_TRUE(attribute_of(port("-pfc", "pfc"), "pfc_priorities").is("4"));
  EXPECT_TRUE(gauge_of(port("-udp", "udp_custom"), "udp_source_port").is(50000));
  for (const auto& [name, mode] : {std::pair("udp_auto", "auto"), {"udp_nslb", "code(nslb_dp)"}}) {
    EXPECT_TRUE(attribute_of(port("-udp", name), "udp_mode").is(mode));
    EXPECT_EQ(gauge_of(port("-udp", name), "udp_source_port").error().cause, Cause::unsupported);
  }
  EXPECT_TRUE(hccn_conf_value(text("hccn.conf_8npu"), "address", 7).is("198.18.0.223"));
  EXPECT_TRUE(hccn_conf_value(text("hccn.conf_16npu_A3"), "address", 1).is("198.18.0.114"));
}

TEST_F(AscendRecordings, NetHealth) {
  const std::string all = text("hccn_net_health_all-values");
  double code = 0;
  for (const std::string_view line : split_lines(all)) {
    EXPECT_TRUE(gauge_of(port_from("-net_health", std::string(line) + "\n"), "net_health_code").is(code++))
        << line;
  }
  EXPECT_EQ(code, 10);
  for (const auto& [name, word] :
       {std::pair("init", "Init"), {"socket-failed", "Socket fail"}, {"success", "Success"}}) {
    EXPECT_TRUE(attribute_of(port("-net_health", std::string("net_health_") + name), "net_health").is(word));
  }
}

TEST_F(AscendRecordings, Optics) {
  const Port optics = port("-optical", "optical_910A");
  EXPECT_TRUE(gauge_of(optics, "optical_present").is(0));
  EXPECT_TRUE(gauge_of(optics, "optical_temperature_celsius").is(47));
  EXPECT_DOUBLE_EQ(gauge_of(optics, "optical_supply_volts").optional().value(), 3.2629);
  EXPECT_DOUBLE_EQ(gauge_of(optics, "optical_receive_power_watts", 1).optional().value(), 0.0000054);
  EXPECT_DOUBLE_EQ(gauge_of(optics, "optical_transmit_bias_amperes", 3).optional().value(), 0.007924);
  EXPECT_TRUE(gauge_of(optics, "optical_media_snr_decibels", 2).is(22.1875));
  EXPECT_EQ(gauge_of(optics, "optical_host_snr_decibels", 0).error().cause, Cause::unsupported);
  EXPECT_TRUE(attribute_of(optics, "optical_receive_loss_of_signal").is("0xff"));
  EXPECT_TRUE(attribute_of(optics, "optical_vendor").is("Hisense"));
}

}  // namespace
}  // namespace verbena::npu
