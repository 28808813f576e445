#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "vmcore/symbols.hpp"

struct Dwarf;
struct Dwfl;
struct Dwfl_Module;
struct Elf;

namespace verbena::vmcore {

// A module, a vmlinux or a separate debug file of one, which may be compressed with gzip, xz or zstd. Errors
// do not name it.
class DebugFile {
 public:
  // Where dwz has put the types that several files share.
  struct SharedPart {
    std::string path;
    std::string build_id;
  };

  static Result<DebugFile> open(const std::string& path);

  const std::string& path() const { return path_; }
  // In hex. Empty if it has none.
  std::string build_id() const;
  // What `modinfo -F KEY` prints. Empty in a separate debug file.
  std::string modinfo(std::string_view key) const;
  // Of a vmlinux, moved so that _stext is at `text`. Per-CPU variables that count from 0 stay.
  Result<Symbols> kernel_symbols(Address text) const;

  // Unpacks and relocates its DWARF, for the three below.
  Result<> load_dwarf();
  Dwarf* dwarf() const { return dwarf_; }
  std::optional<SharedPart> shared_part() const;
  void attach_shared_part(DebugFile part);

 private:
  DebugFile() = default;

  std::string path_;
  std::shared_ptr<DebugFile> shared_part_;
  std::shared_ptr<Dwfl> session_;  // owns the rest
  Dwfl_Module* module_ = nullptr;
  Elf* elf_ = nullptr;
  Dwarf* dwarf_ = nullptr;
};

}  // namespace verbena::vmcore
