#pragma once

#include <sys/stat.h>

#include "os/fd.hpp"
#include "probe/files/messages.hpp"

// Calls on files that both ends make. No failure names a file: whoever reports it adds the path.
namespace verbena::probe::files {

// The current errno, in words.
Failure system_failure();

// Reads less only at the end of the file.
Result<Bytes> read_at(int file, std::uint64_t offset, std::span<std::byte> buffer);
Result<> write_at(int file, std::uint64_t offset, Bytes bytes);

struct Range {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::uint64_t size() const { return end - begin; }
};
// The first run of `range` that is no hole. It is empty, at the end of `range`, if there is none.
Range first_data(int file, Range range);
// Reads only what is no hole.
Result<bool> holds_only_zeros(int file, Range range);
Result<bool> same_content(int first, int second);

// For reading, without following a link. It is empty if that fails, or if the name is not that of a regular
// file.
Fd open_regular(int folder, const std::string& name);
Result<> sync_folder(int folder);

enum class Medium : std::uint8_t {
  memory,      // nothing needs a sync
  local_disk,  // this kernel alone writes it, and its syncfs is known to reach the disk
  overlay,     // its syncfs does the work, but only a file's own fsync tells of a failed write
  other,
};
Medium medium_of(int file);
FolderIdentity identity_of(int folder);

// Lifts this process's limit of open files as far as it may. Gives how many of them transfers may take.
std::size_t claim_descriptors();

}  // namespace verbena::probe::files
