#include "vmcore/symbols.hpp"

#include <fmt/core.h>

namespace verbena::vmcore {
namespace {

constexpr std::size_t kLongestKallsymsLine = 4096;  // a symbol has at most 512 bytes
constexpr std::size_t kMostSavedModules = 65'536;

// Address randomisation moves these at each boot, and their distance differs between builds.
Result<> check_same_boot(const Symbols& kernel, const VmcoreInfo& info) {
  const auto text_start = kernel.find("_stext");
  if (!text_start) return invalid("it has no _stext; give a whole copy of /proc/kallsyms");
  if (*text_start == 0) return invalid("its addresses are all 0; save /proc/kallsyms as root");
  for (const char* name : {"_stext", "init_uts_ns", "node_online_map"}) {
    const auto saved = kernel.find(name);
    const auto dumped = info.symbol(name);
    if (!saved || !dumped || saved == dumped) continue;
    return invalid(
        fmt::format("it does not match the dump: {} is at {:#x} here and at {:#x} there. Give the file saved "
                    "in the boot that "
                    "crashed",
                    name, *saved, *dumped));
  }
  return {};
}

}  // namespace

void Symbols::add(std::string_view name, Address address) {
  entries_.push_back(
      {address, static_cast<std::uint32_t>(names_.size()), static_cast<std::uint32_t>(name.size())});
  names_ += name;
}

std::optional<Address> Symbols::find(std::string_view name, Address near) const {
  const auto distance = [near](Address address) { return address > near ? address - near : near - address; };
  std::optional<Address> best;
  for (const Entry& entry : entries_) {
    if (entry.name_bytes != name.size() || names_.compare(entry.name_offset, entry.name_bytes, name) != 0)
      continue;
    if (!best || distance(entry.address) < distance(*best)) best = entry.address;
  }
  return best;
}

Result<SavedSymbols> parse_saved_kallsyms(std::string_view text, const VmcoreInfo& info) {
  SavedSymbols saved;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = take_until(text, '\n').substr(0, kLongestKallsymsLine);
    const auto words = split_words(line);  // ADDRESS TYPE NAME [MODULE]
    if (words.empty()) continue;
    const auto address = parse_uint(words[0], 16);
    if (!address || words.size() < 2) {
      return invalid(fmt::format("line {}: {} is not a line of /proc/kallsyms", number, quoted_text(line)));
    }
    const bool in_module = words.size() > 3 && words[3].size() > 2;
    if (words.size() > 2)
      saved[std::string(in_module ? words[3].substr(1, words[3].size() - 2) : "")].add(words[2], *address);
    if (saved.size() > kMostSavedModules)
      return invalid(fmt::format("more than {} modules", kMostSavedModules));
  }
  VERBENA_TRY(check_same_boot(saved[""], info));
  return saved;
}

}  // namespace verbena::vmcore
