#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "unit/npu/replies.hpp"

namespace verbena::npu {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::IsSubsetOf;

constexpr std::string_view kPairedTable = R"(+-----------------+
| NPU   Name      | Health       | Power(W) |
| Chip  Phy-ID    | Bus-Id       | HBM      |
+=================+==============+==========+
| 7     Ascend910 | OK           | 150.0    |
| 0     14        | 0000:AB:00.0 | 0 / 1    |
+-------------------------------------------+
| 7     Ascend910 | Warning      | -        |
| 1     15        | NA           | 0 / 1    |
+=================+==============+==========+
| NPU     Chip    | Process id   | Name     |
| 7       1       | 4242         | train    |
)";

constexpr std::string_view kMapWithoutIds = R"(NPU ID    Chip ID    Chip Logic ID    Chip Name
7         0          0                Ascend910
7         1          1                Ascend910
7         2          -                Mcu
)";

TEST(SmiOutput, TheTableGivesIdsAddressesHealthAndProcesses) {
  const Listing listing = parse_chip_table(said(std::string(kPairedTable)));
  EXPECT_FALSE(listing.doubt);
  ASSERT_THAT(port_ids(listing), ElementsAre(14, 15));
  EXPECT_TRUE(listing.chips[0].pci_address.is("0000:ab:00.0"));
  EXPECT_FALSE(listing.chips[1].pci_address);
  EXPECT_TRUE(listing.chips[1].health.is("Warning"));
  EXPECT_THAT(listing.chips[1].pids, ElementsAre(4242));
}

TEST(SmiOutput, NeitherALogicIdNorACardIdStandsForAChipOfAPair) {
  Listing listing = parse_chip_map(said(std::string(kMapWithoutIds)));
  EXPECT_THAT(port_ids(listing), IsEmpty());
  EXPECT_TRUE(listing.unidentified());
  listing.merge(parse_chip_table(said(std::string(kPairedTable))));
  EXPECT_THAT(port_ids(listing), ElementsAre(14, 15));
  EXPECT_FALSE(listing.unidentified());
}

TEST(SmiOutput, ATableCutAnywhereGivesNoWrongIdAndIsWholeOnlyWithEveryChip) {
  for (std::size_t length = 0; length < kPairedTable.size(); ++length) {
    const Listing listing = parse_chip_table(said(std::string(kPairedTable.substr(0, length))));
    EXPECT_THAT(port_ids(listing), IsSubsetOf({14, 15})) << length;
    EXPECT_TRUE(listing.doubt || port_ids(listing).size() == 2) << length;
  }
}

TEST(SmiOutput, AMapCutAnywhereGivesNoWrongId) {
  for (std::size_t length = 0; length < kMapWithoutIds.size(); ++length) {
    EXPECT_THAT(port_ids(parse_chip_map(said(std::string(kMapWithoutIds.substr(0, length))))), IsEmpty())
        << length;
  }
}

TEST(SmiOutput, AShortListOfCardsIsInDoubt) {
  const Listing listing = parse_card_list(said("Total Count : 2\nNPU ID : 5\nChip Count : 1\n"));
  EXPECT_THAT(port_ids(listing), ElementsAre(5));
  EXPECT_TRUE(listing.doubt);
}

TEST(SmiOutput, ABoardsAddressMustBeOne) {
  EXPECT_TRUE(parse_board(said("NPU ID : 0\nPCIe Bus Info : ../../etc\n")).pci_address.failed());
}

}  // namespace
}  // namespace verbena::npu
