#include "vmcore/build.hpp"

#include <elf.h>
#include <fmt/core.h>

#include <cstring>

#include "base/units.hpp"
#include "vmcore/sysfs_tree.hpp"

namespace verbena::vmcore {
namespace {

constexpr std::uint64_t kLargestNotesBytes = 64 * kKiB;
constexpr std::size_t kUtsNamespaceBytes = 400;
constexpr std::uint64_t kOutOfTreeTaint = 1U << 12U;

Result<std::string> build_id_in_notes(Memory& memory, Address start, std::uint64_t bytes) {
  if (bytes > kLargestNotesBytes) return damaged("the notes", start);
  VERBENA_ASSIGN(const std::string notes, memory.bytes(start, bytes));
  const auto padded = [](std::uint64_t size) { return (size + 3) / 4 * 4; };
  Elf64_Nhdr note{};
  for (std::uint64_t at = 0; at + sizeof note <= notes.size();) {
    std::memcpy(&note, &notes[at], sizeof note);
    const std::uint64_t content = at + sizeof note + padded(note.n_namesz);
    if (content + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID &&
        notes.compare(at + sizeof note, note.n_namesz, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0) {
      return hex_digits(std::string_view(notes).substr(content, note.n_descsz));
    }
    at = content + padded(note.n_descsz);
  }
  return "";
}

// Few kernels have module.build_id, but all show a module's notes in sysfs.
Result<std::string> module_build_id(const Object& module) {
  VERBENA_ASSIGN(const auto files, list_sysfs(module["mkobj"]["kobj"]["sd"].target(), "notes"));
  const auto file = files.find(".note.gnu.build-id");
  if (file == files.end()) return "";
  const Object attribute = module.at("bin_attribute", file->second["priv"].number());
  VERBENA_ASSIGN(const Address start, attribute["private"].number());
  VERBENA_ASSIGN(const std::uint64_t bytes, attribute["size"].number());
  return build_id_in_notes(module.memory(), start, bytes);
}

}  // namespace

std::string Build::description() const {
  std::vector<std::string> facts;
  if (!version.empty()) facts.push_back("version " + version);
  if (!build_id.empty()) facts.push_back("build id " + build_id);
  if (!srcversion.empty()) facts.push_back("srcversion " + srcversion);
  return printable(name + (facts.empty() ? "" : " (" + join(facts, ", ") + ")") +
                   (release.empty() ? "" : " of Linux " + release));
}

std::string Build::debug_package() const {
  const auto mentions = [](const std::string& text, const char* word) {
    return text.find(word) != std::string::npos;
  };
  if (out_of_tree) {
    return fmt::format(
        "the debug package of the driver that brought this module (kmod-mlnx-ofa_kernel-debuginfo for "
        "MLNX_OFED and DOCA), "
        "or "
        "the unstripped {}.ko of its build",
        name);
  }
  std::string package = "the kernel's debug package";
  if (mentions(release, "uek.")) {
    package = "the package kernel-uek-debuginfo-" + release;
  } else if (mentions(release, ".el") || mentions(release, ".fc") || mentions(release, ".oe")) {
    package = "the package kernel-debuginfo-" + release;
  } else if (mentions(uname, "-Ubuntu ")) {
    package = fmt::format("the package linux-image-unsigned-{}-dbgsym", release);
  } else if (mentions(uname, " Debian ")) {
    package = fmt::format("the package linux-image-{}-dbg", release);
  }
  return printable(
      fmt::format("{}, or the unstripped {}{}", package, name, name == kKernelProper ? "" : ".ko"));
}

Build read_kernel_build(Memory& memory, const Symbols& symbols, const VmcoreInfo& info) {
  Build build{.name = kKernelProper, .release = info.text("OSRELEASE")};
  if (const auto names = info.symbol("init_uts_ns")) {
    build.uname = memory.bytes(*names, kUtsNamespaceBytes).value_or("");
  }
  const auto start = symbols.find("__start_notes");
  const auto stop = symbols.find("__stop_notes");
  if (start && stop) build.build_id = build_id_in_notes(memory, *start, *stop - *start).value_or("");
  if (build.build_id.empty()) build.build_id = info.text("BUILD-ID");
  return build;
}

Build read_module_build(const Build& kernel, const std::string& name, const Object& module) {
  return {.name = name,
          .release = kernel.release,
          .uname = kernel.uname,
          .build_id = module_build_id(module).value_or(""),
          .version = module["version"].text().value_or(""),
          .srcversion = module["srcversion"].text().value_or(""),
          .out_of_tree = (module["taints"].number().value_or(0) & kOutOfTreeTaint) != 0};
}

}  // namespace verbena::vmcore
