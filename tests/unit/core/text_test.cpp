#include "base/text.hpp"

#include <gmock/gmock.h>

#include "base/units.hpp"

namespace verbena {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Units, ParsesDurations) {
  EXPECT_EQ(parse_duration("250ms"), Duration(250ms));
  EXPECT_EQ(parse_duration(" 1.5 S "), Duration(1500ms));
  EXPECT_EQ(parse_duration("1h30m"), Duration(90min));
  EXPECT_EQ(parse_duration("0"), Duration());
  for (const char* bad : {"", "5", "-1s", "s", "1x", "1e9s", "nan", "99999999999d"}) {
    EXPECT_EQ(parse_duration(bad).error().cause, Cause::invalid_input) << bad;
  }
}

TEST(Units, ParsesSizes) {
  EXPECT_EQ(parse_size("8"), 8U);
  EXPECT_EQ(parse_size("64KiB"), 65536U);
  EXPECT_EQ(parse_size("1.5 mib"), 1572864U);
  EXPECT_EQ(parse_size("2MB"), 2000000U);
  EXPECT_THAT(parse_size("99999999TiB").error().message, HasSubstr("too large"));
  for (const char* bad : {"", "-1", "KiB", "1QiB", "1K2"}) EXPECT_FALSE(parse_size(bad)) << bad;
}

TEST(Units, Formats) {
  EXPECT_EQ(format_duration(250ms), "250ms");
  EXPECT_EQ(format_duration(150s), "2m30s");
  EXPECT_EQ(format_duration(48h), "2d");
  EXPECT_EQ(format_bytes(24576), "24 KiB");
  EXPECT_EQ(format_bit_rate(50e9), "400 Gb/s");
  EXPECT_EQ(format_count(999.7), "1k");
  EXPECT_EQ(format_count(100), "100");
}

TEST(Text, PrintableDisarmsTerminals) {
  EXPECT_EQ(printable("a\x1b[2J\n"), "a\\x1b[2J\\x0a");
  EXPECT_EQ(printable("\xff\xc2\x9b"), "\\xff\\xc2\\x9b");
  EXPECT_EQ(printable("\xe8\xae\xad"), "\xe8\xae\xad");
  EXPECT_EQ(display_width("\xe8\xae\xad!"), 3U);
}

TEST(Text, RefusesOverlongAndSurrogateUtf8) {
  for (const char* bad : {"\xc0\x80", "\xe0\x80\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe8\xae"}) {
    EXPECT_FALSE(is_utf8(bad));
  }
}

TEST(Text, OrdersNumbersByValue) {
  std::vector<std::string> names{"mlx5_10", "mlx5_bond_0", "mlx5_2", "mlx5_1"};
  std::ranges::sort(names, natural_less);
  EXPECT_THAT(names, ElementsAre("mlx5_1", "mlx5_2", "mlx5_10", "mlx5_bond_0"));
}

TEST(Text, DecodesFilesAsEditorsSaveThem) {
  using namespace std::string_literals;
  for (const std::string& saved : {"a\n\xc3\xa9"s,
                                   "\xef\xbb\xbf"
                                   "a\r\n\xc3\xa9"s,
                                   "a\r\xc3\xa9"s,
                                   "\xff\xfe"
                                   "a\0\r\0\n\0\xe9\0"s,
                                   "\xfe\xff\0a\0\n\0\xe9"s}) {
    EXPECT_EQ(decode_text_file(saved), "a\n\xc3\xa9");
  }
}

TEST(Text, KnowsTheWidthsOfEveryScript) {
  EXPECT_EQ(display_width("\u0e01\u0e34"), 1U);  // Thai, with a vowel above
  EXPECT_EQ(display_width("\u05d1\u05bc"), 1U);  // Hebrew, with a point
  EXPECT_EQ(display_width("\u2705\u231b"), 4U);  // emoji among narrow symbols
  EXPECT_EQ(display_width("\u2588\u2026"), 2U);
  EXPECT_EQ(printable("\xe2\x80\xa8"), "\\xe2\\x80\\xa8");
  EXPECT_EQ(printable(std::string{'\xe2', '\x81', '\xa6'}), "\\xe2\\x81\\xa6");
}

}  // namespace
}  // namespace verbena
