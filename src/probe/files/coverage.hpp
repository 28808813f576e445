#pragma once

#include <map>

#include "probe/files/disk.hpp"

namespace verbena::probe::files {

// The bytes of a file that are accounted for. They come in any order, and each once.
class Coverage {
 public:
  // False, with nothing changed, if it overlaps what is there or would leave too many gaps.
  bool add(Range range);
  bool is_exactly(std::uint64_t size_bytes) const { return prefix_ == size_bytes && islands_.empty(); }

 private:
  std::uint64_t prefix_ = 0;
  std::map<std::uint64_t, std::uint64_t> islands_;  // from begin to end; none touches another or the prefix
};

}  // namespace verbena::probe::files
