#include "vmcore/debug_file.hpp"

#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/text.hpp"
#include "os/fd.hpp"
#include "os/files.hpp"
#include "vmcore/memory.hpp"

namespace verbena::vmcore {
namespace {

constexpr std::uint64_t kLargestUnpackedFileBytes = 256 * kMiB;
constexpr std::uint64_t kLargestDwarfBytes = 4 * kGiB;

// libdwfl's standard callbacks would look for other files, and ask a debuginfod server.
int find_no_debuginfo(Dwfl_Module* /*module*/, void** /*data*/, const char* /*name*/, Dwarf_Addr /*base*/,
                      const char* /*file*/, const char* /*link*/, GElf_Word /*crc*/, char** /*found*/) {
  return -1;
}

// Types do not depend on where a section was loaded.
int place_section_anywhere(Dwfl_Module* /*module*/, void** /*data*/, const char* /*name*/,
                           Dwarf_Addr /*base*/, const char* /*section*/, GElf_Word /*index*/,
                           const GElf_Shdr* /*header*/, Dwarf_Addr* address) {
  *address = 0;
  return 0;
}

constexpr Dwfl_Callbacks kOfflineCallbacks{nullptr, find_no_debuginfo, place_section_anywhere, nullptr};

// libdwfl unpacks a whole file into memory, and has no limit of its own.
class AllocationLimit {
 public:
  explicit AllocationLimit(std::uint64_t more_bytes) {
    constexpr std::size_t kDataField = 5;
    const std::string statm = read_file("/proc/self/statm", 4 * kKiB).value_or("");
    const auto fields = split_words(statm);
    const auto pages = fields.size() > kDataField ? parse_uint(fields[kDataField]) : std::nullopt;
    if (!pages || getrlimit(RLIMIT_DATA, &before_) != 0) return;
    const rlim_t most = *pages * static_cast<rlim_t>(sysconf(_SC_PAGESIZE)) + more_bytes;
    const rlimit lowered{std::min(before_.rlim_cur, most), before_.rlim_max};
    lowered_ = setrlimit(RLIMIT_DATA, &lowered) == 0;
  }
  ~AllocationLimit() {
    if (lowered_) setrlimit(RLIMIT_DATA, &before_);
  }
  AllocationLimit(const AllocationLimit&) = delete;
  AllocationLimit& operator=(const AllocationLimit&) = delete;

 private:
  rlimit before_{};
  bool lowered_ = false;
};

// The tool that compressed it, or "" for plain ELF.
Result<std::string_view> compressor_of(int fd) {
  struct stat status{};
  std::array<char, 8> bytes{};
  if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) return invalid("it is not a regular file");
  if (pread(fd, bytes.data(), bytes.size(), 0) < 0) return fail_errno("reading it");
  const std::string_view start(bytes.data(), bytes.size());
  if (start.starts_with(ELFMAG)) return "";
  for (const auto& [magic, tool] :
       {std::pair("\x1f\x8b", "gzip"), {"\xfd\x37zXZ", "xz"}, {"\x28\xb5\x2f\xfd", "zstd"}}) {
    if (start.starts_with(magic)) return tool;
  }
  if (start.starts_with("!<arch>")) return invalid("it is a package; unpack it with `dpkg-deb -x FILE DIR`");
  if (start.starts_with("\xed\xab\xee\xdb")) {
    return invalid("it is a package; unpack it with `rpm2cpio FILE | cpio -id`");
  }
  return invalid("it is not an ELF file");
}

template <class Visit>
void each_section(Elf* elf, const Visit& visit) {
  std::size_t names = 0;
  if (elf_getshdrstrndx(elf, &names) != 0) return;
  for (Elf_Scn* section = elf_nextscn(elf, nullptr); section != nullptr;
       section = elf_nextscn(elf, section)) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type == SHT_NOBITS) continue;
    if (const char* name = elf_strptr(elf, names, header.sh_name)) visit(name, section);
  }
}

Result<> check_dwarf_sections(Elf* elf) {
  constexpr Elf64_Word kZstdSection = 2;  // ELFCOMPRESS_ZSTD
  bool has_types = false;
  bool has_zstd = false;
  std::uint64_t bytes = 0;
  each_section(elf, [&](std::string_view name, Elf_Scn* section) {
    has_types = has_types || name == ".debug_info" || name == ".zdebug_info";
    GElf_Chdr packed{};
    if (name.starts_with(".zdebug")) {
      packed.ch_size =
          static_cast<std::uint64_t>(std::max<ssize_t>(dwelf_scn_gnu_compressed_size(section), 0));
    } else if (gelf_getchdr(section, &packed) == nullptr) {
      return;
    }
    bytes += std::min<std::uint64_t>(packed.ch_size, kLargestDwarfBytes + 1);
    if (packed.ch_type == kZstdSection && bytes <= kLargestDwarfBytes) {
      has_zstd = has_zstd || elf_compress(section, 0, 0) < 0;
    }
  });
  if (!has_types) return invalid("it is stripped of its debug data");
  if (bytes > kLargestDwarfBytes) {
    return invalid("its sections unpack to more than " + format_bytes(kLargestDwarfBytes));
  }
  if (has_zstd) {
    return invalid(
        fmt::format("elfutils {} cannot unpack its zstd sections; use `objcopy "
                    "--decompress-debug-sections`",
                    dwfl_version(nullptr)));
  }
  return {};
}

std::string hex_of(const void* bytes, ssize_t count) {
  return count > 0 ? hex_digits({static_cast<const char*>(bytes), static_cast<std::size_t>(count)}) : "";
}

}  // namespace

Result<DebugFile> DebugFile::open(const std::string& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  Fd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
  if (!fd) return fail_errno("cannot open it");
  VERBENA_ASSIGN(const std::string_view compressor, compressor_of(fd.get()));
  DebugFile file;
  file.path_ = path;
  file.session_.reset(dwfl_begin(&kOfflineCallbacks), dwfl_end);
  {
    std::optional<AllocationLimit> limit;
    if (!compressor.empty()) limit.emplace(kLargestUnpackedFileBytes);
    file.module_ = dwfl_report_elf(file.session_.get(), "", path.c_str(), fd.get(), 0, false);
  }
  if (file.module_ == nullptr && !compressor.empty()) {
    return invalid(fmt::format(
        "it holds no ELF file of at most {0}, or elfutils {1} was built without {2} ({3}); try `{2} -d` "
        "first",
        format_bytes(kLargestUnpackedFileBytes), dwfl_version(nullptr), compressor, dwfl_errmsg(-1)));
  }
  if (file.module_ != nullptr) {
    fd.release();
    dwfl_report_end(file.session_.get(), nullptr, nullptr);
    Dwarf_Addr bias = 0;
    file.elf_ = dwfl_module_getelf(file.module_, &bias);
  }
  if (file.elf_ == nullptr) return invalid(fmt::format("it is damaged: {}", dwfl_errmsg(-1)));
  std::size_t sections = 0;
  if (elf_getshdrnum(file.elf_, &sections) != 0 || sections == 0)
    return invalid("it is damaged or cut short");
  return file;
}

std::string DebugFile::build_id() const {
  const void* bytes = nullptr;
  const ssize_t count = dwelf_elf_gnu_build_id(elf_, &bytes);
  return hex_of(bytes, count);
}

std::string DebugFile::modinfo(std::string_view key) const {
  std::string value;
  each_section(elf_, [&](std::string_view name, Elf_Scn* section) {
    const Elf_Data* data = name == ".modinfo" ? elf_getdata(section, nullptr) : nullptr;
    if (data == nullptr || data->d_buf == nullptr) return;
    for (std::string_view rest(static_cast<const char*>(data->d_buf), data->d_size); !rest.empty();) {
      std::string_view entry = take_until(rest, '\0');
      if (take_until(entry, '=') == key) value = entry;
    }
  });
  return value;
}

Result<Symbols> DebugFile::kernel_symbols(Address text) const {
  std::vector<std::pair<std::string_view, Address>> linked;
  const int count = dwfl_module_getsymtab(module_);
  for (int index = 1; index < count; ++index) {
    GElf_Sym symbol;
    GElf_Addr ignored = 0;
    const char* name = dwfl_module_getsym_info(module_, index, &symbol, &ignored, nullptr, nullptr, nullptr);
    if (name != nullptr) linked.emplace_back(name, symbol.st_value);
  }
  const auto start = std::ranges::find_if(linked, [](const auto& one) { return one.first == "_stext"; });
  if (start == linked.end()) return invalid("it has no symbol _stext");
  Symbols symbols;
  for (const auto& [name, address] : linked) {
    symbols.add(
        name, address <= UINT32_MAX && start->second > UINT32_MAX ? address : address - start->second + text);
  }
  return symbols;
}

Result<> DebugFile::load_dwarf() {
  VERBENA_TRY(check_dwarf_sections(elf_));
  Dwarf_Addr bias = 0;
  dwarf_ = dwfl_module_getdwarf(module_, &bias);
  if (dwarf_ == nullptr) return invalid(fmt::format("its debug data cannot be read: {}", dwfl_errmsg(-1)));
  return {};
}

std::optional<DebugFile::SharedPart> DebugFile::shared_part() const {
  const char* name = nullptr;
  const void* bytes = nullptr;
  const ssize_t count = dwelf_dwarf_gnu_debugaltlink(dwarf_, &name, &bytes);
  if (count <= 0) return std::nullopt;
  return SharedPart{name, hex_of(bytes, count)};
}

void DebugFile::attach_shared_part(DebugFile part) {
  shared_part_ = std::make_shared<DebugFile>(std::move(part));
  dwarf_setalt(dwarf_, shared_part_->dwarf_);
}

}  // namespace verbena::vmcore
