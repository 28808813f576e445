#include "os/resident_code.hpp"

#include <link.h>
#include <malloc.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include <algorithm>
#include <span>

namespace verbena {
namespace {

using Segment = ElfW(Phdr);

// NOLINTBEGIN(performance-no-int-to-ptr)

// The loader has then written to the object's code, which its file could not bring back.
bool has_text_relocations(const dl_phdr_info& object, std::span<const Segment> segments) {
  const auto dynamic = std::ranges::find(segments, ElfW(Word){PT_DYNAMIC}, &Segment::p_type);
  if (dynamic == segments.end()) return false;
  const std::span entries(reinterpret_cast<const ElfW(Dyn)*>(object.dlpi_addr + dynamic->p_vaddr),
                          dynamic->p_memsz / sizeof(ElfW(Dyn)));
  return std::ranges::any_of(entries, [](const ElfW(Dyn) & entry) {
    return entry.d_tag == DT_TEXTREL || (entry.d_tag == DT_FLAGS && (entry.d_un.d_val & DF_TEXTREL) != 0);
  });
}

int release_code_of(dl_phdr_info* object, std::size_t /*size*/, void* /*unused*/) {
  const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
  if (has_text_relocations(*object, segments)) return 0;
  const ElfW(Addr) page = getauxval(AT_PAGESZ);
  for (const Segment& segment : segments) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
    // Whole pages only: the others may hold some of a segment that is written.
    const ElfW(Addr) start = object->dlpi_addr + segment.p_vaddr;
    const ElfW(Addr) first = (start + page - 1) / page * page;
    const ElfW(Addr) end = (start + segment.p_filesz) / page * page;
    if (first < end) madvise(reinterpret_cast<void*>(first), end - first, MADV_DONTNEED);
  }
  return 0;
}

// NOLINTEND(performance-no-int-to-ptr)

}  // namespace

// No library can be unloaded during the walk.
void release_resident_code() {
  malloc_trim(0);
  dl_iterate_phdr(release_code_of, nullptr);
}

}  // namespace verbena
