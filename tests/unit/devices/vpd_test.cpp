#include <gtest/gtest.h>

#include "collect/pci/bus_reader.hpp"

namespace verbena {
namespace {

TEST(VitalProductData, AKeywordIsFoundOnlyInTheReadOnlyPartHoweverShortTheDataIsCut) {
  using namespace std::string_view_literals;
  constexpr std::string_view kData = "\x82\x05\x00SN\x02no\x90\x0d\x00PN\x02SNSN\x05MT24 \x78"sv;
  EXPECT_EQ(vpd_field(kData, "SN"), "MT24");
  EXPECT_EQ(vpd_field(kData, "V0"), "");
  for (std::size_t size = 0; size < kData.size(); ++size)
    EXPECT_TRUE("MT24"sv.starts_with(vpd_field(kData.substr(0, size), "SN"))) << size;
}

}  // namespace
}  // namespace verbena
