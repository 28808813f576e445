#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "vmcore/memory.hpp"
#include "vmcore/vmcoreinfo.hpp"

namespace verbena::vmcore {

// The symbols of the kernel proper, or of one module.
class Symbols {
 public:
  void add(std::string_view name, Address address);
  // Static names repeat. Of several, the one nearest to `near` is taken.
  std::optional<Address> find(std::string_view name, Address near = 0) const;
  std::size_t size() const { return entries_.size(); }

 private:
  struct Entry {
    Address address;
    std::uint32_t name_offset;
    std::uint32_t name_bytes;
  };
  std::string names_;
  std::vector<Entry> entries_;
};

// Decodes the kernel's own compressed table, which VMCOREINFO names since Linux 6.0.
Result<Symbols> decode_kallsyms(Memory& memory, const VmcoreInfo& info);
// The same for an older kernel, in whose image the table is searched for.
Result<Symbols> search_kallsyms(Memory& memory, const VmcoreInfo& info);

// By module; the kernel proper is "".
using SavedSymbols = std::map<std::string, Symbols, std::less<>>;
// A copy of /proc/kallsyms. It must be of the boot that `info` describes.
Result<SavedSymbols> parse_saved_kallsyms(std::string_view text, const VmcoreInfo& info);

}  // namespace verbena::vmcore
