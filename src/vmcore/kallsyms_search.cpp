// Before Linux 6.0, VMCOREINFO does not name the kallsyms tables. They lie among the read-only data in this
// order, each padded to the same alignment: offsets, relative_base, num_syms, names, markers, token_table,
// token_index. The token table is known by its digits, each of which stands for itself.

#include <fmt/core.h>

#include <algorithm>

#include "base/units.hpp"
#include "vmcore/symbols.hpp"

namespace verbena::vmcore {
namespace {

constexpr std::uint64_t kLargestKernelImageBytes = 128 * kMiB;
constexpr std::uint64_t kLargestNameTableBytes = 32 * kMiB;
constexpr std::uint64_t kFarthestBaseBeforeText = 2 * kMiB;
constexpr std::uint64_t kWidestAlignment = 256;  // on arm64 in older kernels; otherwise it is 8
constexpr std::size_t kLongestToken = 128;
constexpr unsigned kMostTableGuesses = 16;
constexpr std::string_view kDigitTokens{"0\0001\0002\0003\0004\0005\0006\0007\0008\0009\0", 20};

struct TokenTables {
  Address table;
  Address index;
};

Address aligned_up(Address address, std::uint64_t alignment) {
  return (address + alignment - 1) / alignment * alignment;
}

// `digits` is where the token '0' may be.
std::optional<TokenTables> token_tables_around(Memory& memory, Address digits) {
  Address end = digits;
  for (unsigned code = '0'; code < 256; ++code) {
    const auto token = memory.text(end, kLongestToken);
    if (!token) return std::nullopt;
    end += token->size() + 1;
  }
  for (const Address index : {aligned_up(end, 8), aligned_up(end, kWidestAlignment)}) {
    const auto entry = [&](std::uint64_t code) { return memory.number(index + 2 * code, 2); };
    const auto zero = entry('0');
    if (zero && entry(0) == 0U && entry('9') == *zero + 18 && (digits - *zero) % 8 == 0) {
      return TokenTables{digits - *zero, index};
    }
  }
  return std::nullopt;
}

std::optional<TokenTables> find_token_tables(Memory& memory, Address start, Address end) {
  std::string window;
  for (Address block = aligned_up(start, Memory::kBlockBytes); block < end; block += Memory::kBlockBytes) {
    window.erase(0, window.size() - std::min(window.size(), kDigitTokens.size() - 1));
    const Address first = block - window.size();
    const auto bytes = memory.bytes(block, Memory::kBlockBytes);
    window = bytes ? window + *bytes : "";
    for (auto at = window.find(kDigitTokens); at != std::string::npos;
         at = window.find(kDigitTokens, at + 1)) {
      if (const auto tables = token_tables_around(memory, first + at)) return tables;
    }
  }
  return std::nullopt;
}

// VMCOREINFO as it would be if the word at `base` were kallsyms_relative_base.
std::optional<VmcoreInfo> with_tables_named(Memory& memory, VmcoreInfo info, TokenTables tokens,
                                            Address base) {
  const std::uint64_t alignment = memory.number(base + 8, 4) == 0U ? kWidestAlignment : 8;
  const std::uint64_t count = memory.number(base + alignment, 4).value_or(0);
  if (count == 0 || count > tokens.table - base) return std::nullopt;
  for (const auto& [name, address] : {std::pair("offsets", base - aligned_up(4 * count, alignment)),
                                      {"relative_base", base},
                                      {"num_syms", base + alignment},
                                      {"names", base + 2 * alignment},
                                      {"token_table", tokens.table},
                                      {"token_index", tokens.index}}) {
    info.values[fmt::format("SYMBOL(kallsyms_{})", name)] = fmt::format("{:x}", address);
  }
  return info;
}

}  // namespace

Result<Symbols> search_kallsyms(Memory& memory, const VmcoreInfo& info) {
  const auto text = info.symbol("_stext");
  if (!text) return fail(Cause::malformed, "VMCOREINFO does not name _stext");
  // This variable lies after the read-only data.
  const Address data = info.symbol("init_uts_ns").value_or(0);
  const std::uint64_t reach =
      std::min({data - *text, kLargestKernelImageBytes, ~*text - Memory::kBlockBytes});
  const auto tokens = find_token_tables(memory, *text, *text + reach);
  unsigned guesses = 0;
  for (std::uint64_t back = 8; tokens && back < kLargestNameTableBytes && guesses < kMostTableGuesses;
       back += 8) {
    const auto word = memory.number(tokens->table - back, 8);
    if (!word) return fail(word.error());
    if (*text - *word > kFarthestBaseBeforeText) continue;
    const auto named = with_tables_named(memory, info, *tokens, tokens->table - back);
    if (!named) continue;
    ++guesses;
    if (auto symbols = decode_kallsyms(memory, *named)) return symbols;
  }
  return fail(Cause::unsupported,
              "VMCOREINFO does not name the kallsyms tables, and a search did not find them");
}

}  // namespace verbena::vmcore
