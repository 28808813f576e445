#pragma once

// Small stand-ins for a kernel's memory, which tests and fuzzers can damage at will.

#include <fmt/core.h>

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "vmcore/memory.hpp"
#include "vmcore/vmcoreinfo.hpp"

namespace verbena::vmcore::fake {

inline constexpr Address kBase = 0xffffffff81000000;

struct Image {
  std::string bytes = std::string(64, '\0');
  std::set<Address> missing_blocks;
  VmcoreInfo info;
  std::size_t alignment = 8;

  Address append(std::string_view content) {
    bytes.resize((bytes.size() + alignment - 1) / alignment * alignment);
    bytes += content;
    return kBase + bytes.size() - content.size();
  }

  template <class T>
  static std::string raw(T value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
  }

  void write(Address address, std::string_view content) {
    bytes.replace(address - kBase, content.size(), content);
  }
  void lose(Address address) { missing_blocks.insert(address - address % Memory::kBlockBytes); }
  void name(const std::string& symbol, Address address) {
    info.values["SYMBOL(" + symbol + ")"] = fmt::format("{:x}", address);
  }

  Memory::BlockReader reader() const {
    return [this](Address block) -> Result<std::string> {
      if (block - kBase >= bytes.size() || missing_blocks.contains(block))
        return fail(Cause::gone, "missing page");
      std::string content = bytes.substr(block - kBase, Memory::kBlockBytes);
      content.resize(Memory::kBlockBytes);
      return content;
    };
  }
};

enum class Encoding : std::uint8_t { absolute, base_relative, absolute_percpu, place_relative };
using SymbolList = std::vector<std::pair<std::string, Address>>;

inline std::string encode_address(Encoding encoding, Address address, Address place) {
  if (encoding == Encoding::absolute) return Image::raw(address);
  Address offset = address - kBase;
  if (encoding == Encoding::absolute_percpu) offset = address < kBase ? address : kBase - 1 - address;
  if (encoding == Encoding::place_relative) offset = address - place;
  return Image::raw(static_cast<std::uint32_t>(offset));
}

// Each byte is its own token. Without `long_lengths` a length is one byte, as before Linux 6.1.
inline void add_kallsyms(Image& image, SymbolList symbols, Encoding encoding, bool long_lengths = true) {
  symbols.emplace_back("_stext", kBase + 8);
  image.name("_stext", kBase + 8);
  std::string tokens;
  std::string index;
  for (int code = 0; code < 256; ++code) {
    index += Image::raw(static_cast<std::uint16_t>(tokens.size()));
    tokens += {static_cast<char>(code), '\0'};
  }
  std::string names;
  const Address table = image.append("");
  for (const auto& [name, address] : symbols) {
    const std::size_t length = name.size() + 1;
    names += static_cast<char>(length < 0x80 ? length : (length | 0x80U));
    if (length >= 0x80 && long_lengths) names += static_cast<char>(length >> 7U);
    names += "D" + name;
    image.bytes += encode_address(encoding, address, kBase + image.bytes.size());
  }
  image.name(encoding == Encoding::absolute ? "kallsyms_addresses" : "kallsyms_offsets", table);
  if (encoding == Encoding::base_relative || encoding == Encoding::absolute_percpu) {
    image.name("kallsyms_relative_base", image.append(Image::raw(kBase)));
  }
  image.name("kallsyms_num_syms", image.append(Image::raw(static_cast<std::uint32_t>(symbols.size()))));
  image.name("kallsyms_names", image.append(names));
  image.name("kallsyms_token_table", image.append(tokens));
  image.name("kallsyms_token_index", image.append(index));
}

// As before Linux 6.0, when VMCOREINFO did not name the tables.
inline void add_unnamed_kallsyms(Image& image, SymbolList symbols, Encoding encoding) {
  add_kallsyms(image, std::move(symbols), encoding, false);
  std::erase_if(image.info.values,
                [](const auto& entry) { return entry.first.starts_with("SYMBOL(kallsyms_"); });
  image.name("init_uts_ns", image.append("data"));
}

// Each 8 bytes of `plan` change one place: to a byte, to a pointer into the image, or to a missing page.
inline void damage(Image& image, std::string_view plan) {
  for (; plan.size() >= 8; plan.remove_prefix(8)) {
    const std::uint64_t where = native_number(plan.substr(0, 4)) % (image.bytes.size() - 8);
    const std::uint64_t what = native_number(plan.substr(4, 4));
    if (what % 16 == 0) {
      image.lose(kBase + where);
    } else if (what % 2 == 0) {
      image.write(kBase + where / 8 * 8, Image::raw(kBase + (what >> 4U) % image.bytes.size()));
    } else {
      image.bytes[where] = static_cast<char>(what >> 4U);
    }
  }
}

}  // namespace verbena::vmcore::fake
