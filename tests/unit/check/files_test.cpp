#include <gtest/gtest.h>

#include "base/text.hpp"
#include "config/preflight/inventory_file.hpp"
#include "config/preflight/known_issues_file.hpp"
#include "unit/check/healthy_node.hpp"

namespace verbena::test {
namespace {

std::string with_port(const std::string& members) {
  return R"({"hcas": [{"devices": [{"hca_id": "a",)"
         "\n" +
         members + "}]}]}";
}

template <class T>
std::string refusal(const Result<T>& result) {
  return !result && result.error().cause == Cause::invalid_input ? result.error().message : "not refused";
}

TEST(InventoryFile, ReadsTheSampleOfFormatOne) {
  const auto inventory = load_inventory(VERBENA_TEST_DATA "/preflight/inventory-1.json");
  ASSERT_TRUE(inventory) << inventory.error().message;
  EXPECT_EQ(inventory->adapters.at(0).pci_slot, "0000:10:00.0");
  const InventoryPort& port = *inventory->find_port("mlx5_0", 1);
  EXPECT_EQ(port.rate_gbps, 400);
  EXPECT_EQ(port.mtu, 4096U);
  EXPECT_EQ(port.networks.at(1).netdev, "eth0.43");
  EXPECT_TRUE(parse_inventory(encode_inventory(*inventory)) == *inventory);
}

TEST(InventoryFile, SpellingsOfOneValueAgree) {
  const std::vector<std::vector<std::string>> groups{
      {R"("hca_rate": 25)", R"("hca_rate": "25")", R"("HCA_Rate": " 25 Gb/sec ")",
       R"x("hca_rate": "25 GB/SEC (1X EDR)")x", R"("hca_rate": "25.0Gbps")"},
      {R"("port": 2)", R"("port": "2")", R"("port": 2.0)"},
      {R"("transport": "iw")", R"("transport": "iWARP")"},
      {R"("mac": "02:00:5e:00:00:0a")", R"("mac": "02-00-5E-00-00-0A")", R"("mac": "0200.5e00.000a")"},
      {R"("guid": "0200:5eff:fe00:0001")", R"("guid": "0x02005EFFFE000001")"},
      {R"("networks": [{"ip": "2001:db8::1"}])", R"("networks": [{"ip": "2001:0DB8:0::1/64"}])"},
      {R"("port": 1)", R"("mac": "", "hca_rate": null, "networks": [])"}};
  for (const auto& group : groups) {
    const auto first = parse_inventory(with_port(group[0]));
    ASSERT_TRUE(first) << first.error().message;
    for (const std::string& other : group) EXPECT_TRUE(parse_inventory(with_port(other)) == *first) << other;
  }
}

TEST(InventoryFile, ARefusalNamesLineAndCause) {
  EXPECT_EQ(refusal(parse_inventory(with_port(R"("hca_rat": 25)"))),
            "line 2: hca_rat: unknown key; did you mean 'hca_rate'?");
  for (const char* bad : {R"("hca_rate": "25 Mb/s")", R"("hca_rate": -1)", R"("mtu": 9000)",
                          R"("port": "one")", R"("mac": "02:00")", R"("transport": "tcp")",
                          R"("networks": [{"ip": "198.51.100"}])", R"("networks": {})", R"("guid": [])"}) {
    EXPECT_TRUE(refusal(parse_inventory(with_port(bad))).starts_with("line 2: ")) << bad;
  }
  EXPECT_EQ(refusal(parse_inventory("{}")), "line 1: 'hcas' is missing or empty");
  EXPECT_EQ(refusal(parse_inventory(R"({"hcas": [{"devices": [{}]}]})")), "line 1: 'hca_id' is missing");
  EXPECT_EQ(refusal(parse_inventory(with_port(R"("port": 1}, {"hca_id": "a")"))),
            "line 2: 'a/1' is listed twice");
  EXPECT_EQ(refusal(parse_inventory(R"({"format": 2})")),
            "line 1: format: this version of verbena reads format 1 only");
}

// What is amiss on a node whose mlx5_1 has lost its link.
std::string with_entry(const std::string& members, const char* expires = "2027-01-15") {
  HealthyNode node;
  node.roce(1).state = PortState::down;
  const auto issues =
      parse_known_issues(fmt::format("[[issue]]\nreason = 'cable'\nexpires = {}\n{}", expires, members));
  if (!issues) return refusal(issues);
  node.settings.skip = {"gpu"};
  node.settings.known_issues = *issues;
  return join(amiss(node.run()), "; ");
}

TEST(KnownIssues, EveryPatternMustMatch) {
  for (const char* more : {"", "subject = 'mlx5_1'", "Subject = 'MLX5_?/1'", "driver = 'mlx5'",
                           "driver = 'mlx5_core'", "firmware = '28.41.*'", "kernel = '6.1.*'"}) {
    EXPECT_EQ(with_entry(std::string("check = 'port.state'\n") + more), "known port.state mlx5_1/1") << more;
  }
  for (const char* more :
       {"subject = 'mlx5_0'", "driver = 'bnxt'", "firmware = '28.42.*'", "kernel = '6.12.*'"}) {
    EXPECT_EQ(with_entry(std::string("check = 'port.state'\n") + more),
              "fail port.state mlx5_1/1; warn known.issues line 1")
        << more;
  }
}

TEST(KnownIssues, AnEntryHoldsThroughItsLastDay) {
  for (const char* date : {"2027-01-15", "'2027/1/15'", "2027-01-15T00:00:00Z", "9999-12-31"}) {
    EXPECT_EQ(with_entry("check = 'port'", date), "known port.state mlx5_1/1") << date;
  }
  EXPECT_EQ(with_entry("check = 'port'", "2027-01-14"), "fail port.state mlx5_1/1; warn known.issues line 1");
}

TEST(KnownIssues, AnEntryOfACheckThatDidNotRunIsNotUnused) {
  EXPECT_EQ(with_entry("check = 'gpu.acs'"), "fail port.state mlx5_1/1");
}

TEST(KnownIssues, ARefusalNamesLineAndCause) {
  EXPECT_EQ(with_entry("check = 'port.stat'"),
            "line 4: check: no check is called 'port.stat'; did you mean 'port.state'?");
  EXPECT_EQ(with_entry("check = 'port'\nsubjet = 'a'"),
            "line 5: subjet: unknown key; did you mean 'subject'?");
  EXPECT_EQ(with_entry(""), "line 1: 'check' is missing");
  for (const char* date : {"'01/02/2027'", "'2027-02-30'", "20270115"}) {
    EXPECT_TRUE(with_entry("check = 'port'", date).starts_with("line 3: expires: expected a date")) << date;
  }
}

}  // namespace
}  // namespace verbena::test
