// Names are strings of tokens. Addresses have had four encodings, which nothing in a dump announces, so the
// one is taken that puts _stext where VMCOREINFO says it is.

#include <array>

#include "base/units.hpp"
#include "vmcore/symbols.hpp"

namespace verbena::vmcore {
namespace {

constexpr std::uint64_t kMostSymbols = 2'000'000;
constexpr std::size_t kLongestSymbolName = 512;
constexpr std::size_t kMostNameBytes = 128 * kMiB;

using Tokens = std::array<std::string, 256>;

enum class AddressEncoding : std::uint8_t {
  absolute,         // until 6.11
  base_relative,    // until 7.0
  absolute_percpu,  // x86-64 until 6.15: an offset that is not negative is the address itself
  place_relative,   // from 7.0
};

Result<Address> named_table(const VmcoreInfo& info, const std::string& name) {
  if (const auto address = info.symbol(name)) return *address;
  return fail(Cause::unsupported, "VMCOREINFO does not name " + name);
}

Result<Tokens> read_tokens(Memory& memory, const VmcoreInfo& info) {
  VERBENA_ASSIGN(const Address table, named_table(info, "kallsyms_token_table"));
  VERBENA_ASSIGN(const Address index, named_table(info, "kallsyms_token_index"));
  Tokens tokens;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    VERBENA_ASSIGN(const std::uint64_t offset, memory.number(index + 2 * i, 2));
    VERBENA_ASSIGN(tokens.at(i), memory.text(table + offset, kLongestSymbolName));
  }
  return tokens;
}

class NameTable {
 public:
  NameTable(Memory& memory, const Tokens& tokens, Address start, bool long_lengths)
      : memory_(memory), tokens_(tokens), next_(start), long_lengths_(long_lengths) {}

  // With its type letter before it. Valid until the next call.
  Result<std::string_view> next() {
    VERBENA_ASSIGN(std::uint64_t length, memory_.number(next_++, 1));
    // From 6.1 the top bit announces a second byte.
    if (long_lengths_ && length >= 0x80) {
      VERBENA_ASSIGN(const std::uint64_t high, memory_.number(next_++, 1));
      length = (length - 0x80) | (high << 7U);
    }
    if (length == 0 || length > kLongestSymbolName) return damaged("kallsyms_names", next_);
    VERBENA_ASSIGN(const std::string codes, memory_.bytes(next_, length));
    name_.clear();
    for (const char code : codes) name_ += tokens_.at(static_cast<unsigned char>(code));
    if (name_.empty() || name_.size() > kLongestSymbolName + 1) return damaged("kallsyms_names", next_);
    next_ += length;
    return name_;
  }

 private:
  Memory& memory_;
  const Tokens& tokens_;
  Address next_;
  bool long_lengths_;
  std::string name_;
};

struct AddressTable {
  AddressEncoding encoding;
  Address start;
  Address base;

  Result<Address> at(Memory& memory, std::uint64_t index) const {
    if (encoding == AddressEncoding::absolute) return memory.number(start + 8 * index, 8);
    const Address place = start + 4 * index;
    VERBENA_ASSIGN(const std::uint64_t raw, memory.number(place, 4));
    const auto extended = static_cast<Address>(std::int64_t{static_cast<std::int32_t>(raw)});
    if (encoding == AddressEncoding::base_relative) return base + raw;
    if (encoding == AddressEncoding::place_relative) return place + extended;
    return extended == raw ? raw : base - 1 - extended;
  }
};

Result<AddressTable> choose_address_table(Memory& memory, const VmcoreInfo& info, std::uint64_t stext_index) {
  VERBENA_ASSIGN(const Address stext, named_table(info, "_stext"));
  std::vector<AddressTable> candidates;
  const auto offsets = info.symbol("kallsyms_offsets");
  const auto base_symbol = info.symbol("kallsyms_relative_base");
  if (const auto addresses = info.symbol("kallsyms_addresses")) {
    candidates.push_back({AddressEncoding::absolute, *addresses, 0});
  }
  if (offsets && base_symbol) {
    VERBENA_ASSIGN(const Address base, memory.number(*base_symbol, 8));
    candidates.push_back({AddressEncoding::base_relative, *offsets, base});
    candidates.push_back({AddressEncoding::absolute_percpu, *offsets, base});
  }
  if (offsets) candidates.push_back({AddressEncoding::place_relative, *offsets, 0});
  for (const AddressTable& table : candidates) {
    if (table.at(memory, stext_index) == stext) return table;
  }
  return fail(Cause::malformed, "kallsyms is damaged, or has an encoding that this version does not know");
}

Result<Symbols> decode_tables(Memory& memory, const VmcoreInfo& info, const NameTable& start,
                              std::uint64_t count) {
  std::uint64_t stext_index = 0;
  for (NameTable names = start;; ++stext_index) {
    if (stext_index == count) return fail(Cause::malformed, "kallsyms is damaged: it has no _stext");
    VERBENA_ASSIGN(const std::string_view name, names.next());
    if (name.substr(1) == "_stext") break;
  }
  VERBENA_ASSIGN(const AddressTable addresses, choose_address_table(memory, info, stext_index));
  Symbols symbols;
  NameTable names = start;
  for (std::uint64_t index = 0, name_bytes = 0; index < count; ++index) {
    VERBENA_ASSIGN(const std::string_view name, names.next());
    name_bytes += name.size();
    if (name_bytes > kMostNameBytes)
      return fail(Cause::malformed, "kallsyms is damaged: its names are too long");
    VERBENA_ASSIGN(const Address address, addresses.at(memory, index));
    symbols.add(name.substr(1), address);
  }
  return symbols;
}

}  // namespace

Result<Symbols> decode_kallsyms(Memory& memory, const VmcoreInfo& info) {
  VERBENA_ASSIGN(const Address names, named_table(info, "kallsyms_names"));
  VERBENA_ASSIGN(const Address count_address, named_table(info, "kallsyms_num_syms"));
  VERBENA_ASSIGN(const std::uint64_t count, memory.number(count_address, 4));
  if (count > kMostSymbols) return damaged("kallsyms_num_syms", count_address);
  VERBENA_ASSIGN(const Tokens tokens, read_tokens(memory, info));
  // Before 6.1 a name has at most 127 bytes after its type, so the two readings hardly ever differ.
  auto symbols = decode_tables(memory, info, {memory, tokens, names, true}, count);
  if (symbols) return symbols;
  auto older = decode_tables(memory, info, {memory, tokens, names, false}, count);
  return std::move(older ? older : symbols);
}

}  // namespace verbena::vmcore
