#pragma once

#include <string>

#include "base/time.hpp"
#include "vmcore/memory.hpp"
#include "vmcore/vmcoreinfo.hpp"

namespace verbena::vmcore {

struct Dump {
  Memory::BlockReader read_block;  // it keeps the file open
  VmcoreInfo info;
  WallTime time;  // of the crash if the dump tells, else of the file
};

// An ELF dump or a compressed one from makedumpfile, flattened or not, or /proc/kcore.
Result<Dump> open_dump(const std::string& path);

}  // namespace verbena::vmcore
