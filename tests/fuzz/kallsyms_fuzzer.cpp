// The first byte chooses an encoding, and the rest damages a valid table, named or not. It is also read as a
// saved file.
#include <cstddef>
#include <cstdint>
#include <tuple>

#include "unit/vmcore/fake_image.hpp"
#include "vmcore/symbols.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace verbena::vmcore;
  if (size == 0) return 0;
  const std::string_view input(reinterpret_cast<const char*>(data) + 1, size - 1);
  fake::Image image;
  fake::add_kallsyms(image, {{"modules", fake::kBase + 64}, {std::string(200, 'x'), fake::kBase}},
                     static_cast<fake::Encoding>(data[0] % 4));
  fake::damage(image, input);
  Memory memory(image.reader());
  const auto symbols = decode_kallsyms(memory, image.info);
  if (symbols && !symbols->find("_stext")) __builtin_trap();
  fake::Image older{.bytes = std::string(Memory::kBlockBytes, '\0')};
  fake::add_unnamed_kallsyms(older, {{"modules", fake::kBase + 64}},
                             static_cast<fake::Encoding>(data[0] % 4));
  fake::damage(older, input);
  Memory older_memory(older.reader());
  std::ignore = search_kallsyms(older_memory, older.info);
  std::ignore = parse_saved_kallsyms(input, image.info);
  return 0;
}
