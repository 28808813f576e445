#include "vmcore/dump_format.hpp"

#include <elf.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/units.hpp"
#include "vmcore/dump_bytes.hpp"

namespace verbena::vmcore {
namespace {

using namespace std::string_view_literals;

// makedumpfile's compressed format on a 64-bit machine.
struct KdumpHeader {
  std::array<char, 424> signature_to_time;
  std::uint32_t status;
  std::uint32_t block_bytes;
  std::uint32_t sub_header_blocks;
  std::uint32_t bitmap_blocks;  // two bitmaps; the second marks the pages that were dumped
};

struct KdumpPage {
  std::uint64_t offset;
  std::uint32_t bytes;
  std::uint32_t flags;
  std::uint64_t page_flags;
};

constexpr std::uint32_t kKdumpRanOutOfSpace = 0x8;
constexpr std::uint64_t kLargestBitmapBytes = 4 * kGiB;  // 128 TiB of memory

Failure foreign_machine() {
  return invalid(
      "only dumps of 64-bit kernels with this machine's byte order can be read; use such a machine");
}

Failure damaged_elf_header() {
  return invalid(
      "the dump's ELF header is damaged. Copy it again, or read the agent's last snapshot with --from");
}

// libkdumpfile 0.5 trusts these, and crashes on wild ones. Few dumps have any.
Result<> check_elf_sections(const DumpBytes& file, const Elf64_Ehdr& header) {
  if (header.e_shoff == 0 && header.e_shnum == 0) return {};
  if (header.e_shoff < sizeof header || header.e_shentsize != sizeof(Elf64_Shdr)) return damaged_elf_header();
  const auto section = [&](std::uint64_t i) {
    return file.record<Elf64_Shdr>(header.e_shoff + i * sizeof(Elf64_Shdr));
  };
  VERBENA_ASSIGN(const auto first, section(0));
  if (header.e_shnum == 0) return first.sh_size <= 1 ? Result<>() : damaged_elf_header();
  if (header.e_shstrndx >= header.e_shnum) return damaged_elf_header();
  VERBENA_ASSIGN(const auto names, section(header.e_shstrndx));
  for (std::uint64_t i = 0; i < header.e_shnum; ++i) {
    VERBENA_ASSIGN(const auto one, section(i));
    if (one.sh_name > names.sh_size || !file.require(one.sh_offset, one.sh_size)) return damaged_elf_header();
  }
  return {};
}

Result<> check_elf(const DumpBytes& file) {
  VERBENA_ASSIGN(const auto header, file.record<Elf64_Ehdr>(0));
  const int native_order = std::endian::native == std::endian::little ? ELFDATA2LSB : ELFDATA2MSB;
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != native_order)
    return foreign_machine();
  if (header.e_type != ET_CORE) {
    return invalid("not a crash dump but an ELF program, such as vmlinux; give the vmcore file");
  }
  if (header.e_phentsize != sizeof(Elf64_Phdr)) return damaged_elf_header();
  for (std::uint64_t i = 0; i < header.e_phnum; ++i) {
    VERBENA_ASSIGN(const auto segment, file.record<Elf64_Phdr>(header.e_phoff + i * header.e_phentsize));
    if (segment.p_filesz > 0) VERBENA_TRY(file.require(segment.p_offset, segment.p_filesz));
  }
  return check_elf_sections(file, header);
}

Result<std::uint64_t> count_set_bits(const DumpBytes& file, std::uint64_t offset, std::uint64_t bytes) {
  std::uint64_t bits = 0;
  for (std::uint64_t done = 0; done < bytes; done += kMiB) {
    VERBENA_ASSIGN(const std::string part, file.read(offset + done, std::min(kMiB, bytes - done)));
    for (const char byte : part)
      bits += static_cast<unsigned>(std::popcount(static_cast<unsigned char>(byte)));
  }
  return bits;
}

// Pages are stored in order, except that all pages of zeros share the first one. So the last entry that
// points elsewhere ends the file.
Result<> check_last_page(const DumpBytes& file, std::uint64_t table, std::uint64_t pages) {
  constexpr std::uint64_t kMostPagesTried = 100'000;
  const std::uint64_t zero_page = table + pages * sizeof(KdumpPage);
  for (std::uint64_t back = 1; back <= std::min(pages, kMostPagesTried); ++back) {
    VERBENA_ASSIGN(const auto page, file.record<KdumpPage>(zero_page - back * sizeof(KdumpPage)));
    if (page.offset > zero_page) return file.require(page.offset, page.bytes);
  }
  return {};
}

Result<> check_kdump(const DumpBytes& file) {
  VERBENA_ASSIGN(const auto header, file.record<KdumpHeader>(0));
  const std::uint64_t block = header.block_bytes;
  const std::uint64_t bitmap_bytes = block * header.bitmap_blocks / 2;
  if (!std::has_single_bit(block) || block < 4 * kKiB || block > kMiB || bitmap_bytes > kLargestBitmapBytes) {
    return fail(foreign_machine().value().within("the dump's header is damaged or foreign"));
  }
  if ((header.status & kKdumpRanOutOfSpace) != 0) {
    return invalid(
        "the dump is cut short: makedumpfile ran out of space. Read the agent's last snapshot with --from");
  }
  const std::uint64_t second_bitmap = block * (std::uint64_t{1} + header.sub_header_blocks) + bitmap_bytes;
  VERBENA_ASSIGN(const std::uint64_t pages, count_set_bits(file, second_bitmap, bitmap_bytes));
  return check_last_page(file, second_bitmap + bitmap_bytes, pages);
}

}  // namespace

Result<> check_dump_format(int fd) {
  struct stat status{};
  if (fstat(fd, &status) != 0) return fail_errno("reading it");
  if (!S_ISREG(status.st_mode))
    return invalid("not a crash dump but a folder, pipe or device; give the vmcore file");
  const auto size = static_cast<std::uint64_t>(status.st_size);
  const DumpBytes file(fd, size);
  VERBENA_ASSIGN(const std::string start, file.read(0, std::min<std::uint64_t>(size, 16)));
  if (start.starts_with(ELFMAG)) return check_elf(file);
  if (start.starts_with("KDUMP   ")) return check_kdump(file);
  for (const std::string_view packed : {"\x1f\x8b"sv, "\xfd\x37zXZ"sv, "\x28\xb5\x2f\xfd"sv, "BZh"sv}) {
    if (start.starts_with(packed)) return invalid("not a crash dump but a compressed file; unpack it first");
  }
  if (start.starts_with('{')) return invalid("not a crash dump; if it is a snapshot, give it to --from");
  return invalid("not a crash dump; give an ELF vmcore, a file from makedumpfile, or /proc/kcore");
}

}  // namespace verbena::vmcore
