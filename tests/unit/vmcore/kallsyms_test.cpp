#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "unit/vmcore/fake_image.hpp"
#include "vmcore/symbols.hpp"

namespace verbena::vmcore::fake {
namespace {

Result<Symbols> decode_image(const Image& image) {
  Memory memory(image.reader());
  return decode_kallsyms(memory, image.info);
}

TEST(Kallsyms, EveryEncodingOfAddressesAndLengths) {
  const std::string long_name(150, 'x');
  for (const Encoding encoding :
       {Encoding::absolute, Encoding::base_relative, Encoding::absolute_percpu, Encoding::place_relative}) {
    for (const bool long_lengths : {true, false}) {
      Image image;
      add_kallsyms(image, {{long_name, kBase + 16}, {"modules", kBase + 0x2000000}}, encoding, long_lengths);
      const auto symbols = decode_image(image);
      ASSERT_TRUE(symbols) << symbols.error().message;
      EXPECT_EQ(symbols->find(long_name), kBase + 16);
      EXPECT_EQ(symbols->find("modules"), kBase + 0x2000000);
    }
  }
}

TEST(Kallsyms, DamageIsAnErrorAndNeverWrongAddresses) {
  Image whole;
  add_kallsyms(whole, {{"modules", kBase + 64}}, Encoding::base_relative);
  for (const char* table : {"kallsyms_num_syms", "kallsyms_relative_base", "kallsyms_names"}) {
    Image image = whole;
    image.write(*image.info.symbol(table), "\xff\xff\xff\xff");
    EXPECT_FALSE(decode_image(image)) << table;
  }
  whole.lose(kBase);
  EXPECT_EQ(decode_image(whole).error().cause, Cause::gone);
}

TEST(Kallsyms, TablesThatVmcoreinfoDoesNotNameAreFound) {
  for (const std::size_t alignment : {8, 256}) {
    // The digits' tokens come to lie before, across and after the end of a block.
    for (std::size_t start = 7984; start < 8080; start += 8) {
      Image image{.alignment = alignment};
      image.bytes.resize(Memory::kBlockBytes + 64);
      image.append({"0\0001\0002\0003\0004\0005\0006\0007\0008\0009\0", 20});
      image.bytes.resize(start);
      add_unnamed_kallsyms(image, {{"modules", kBase + 64}, {"devices", kBase + 72}},
                           Encoding::absolute_percpu);
      Memory memory(image.reader());
      const auto symbols = search_kallsyms(memory, image.info);
      ASSERT_TRUE(symbols) << start << ": " << symbols.error().message;
      EXPECT_EQ(symbols->find("modules"), kBase + 64);
      image.name("_stext", kBase + 16);
      EXPECT_FALSE(search_kallsyms(memory, image.info));
    }
  }
}

TEST(Kallsyms, ASavedFileMustBeOfTheSameBoot) {
  const VmcoreInfo info = VmcoreInfo::parse("SYMBOL(_stext)=ff10\n");
  const auto saved = parse_saved_kallsyms("ff10 T _stext\r\n\nff80 d devices\t[ib_core]\n", info);
  EXPECT_EQ(saved->at("ib_core").find("devices"), 0xff80U);
  for (const auto& [text, reason] : {std::pair("ff20 T _stext", "does not match"),
                                     {"0000 T _stext", "as root"},
                                     {"ff10 T _stext\nwords", "line 2"},
                                     {"", "no _stext"}}) {
    EXPECT_THAT(parse_saved_kallsyms(text, info).error().message, testing::HasSubstr(reason));
  }
}

}  // namespace
}  // namespace verbena::vmcore::fake
