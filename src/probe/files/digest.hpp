#pragma once

#include <memory>

#include "base/condition.hpp"
#include "probe/files/messages.hpp"

namespace verbena::probe::files {

// XXH3 of 128 bits, high byte first.
Digest digest_of(Bytes bytes, std::uint64_t seed);

// XXH3 of 64 bits over a whole file, whose ranges several threads read. Each waits for its turn.
class FileChecksum {
 public:
  FileChecksum();
  void add(std::uint64_t offset, Bytes bytes);
  void add_zeros(std::uint64_t offset, std::uint64_t size_bytes);
  // For a range that will never be added. Nobody waits any longer.
  void abandon();
  std::uint64_t value();

 private:
  std::mutex mutex_;
  Condition turn_;
  std::uint64_t next_offset_ = 0;
  bool abandoned_ = false;
  std::shared_ptr<void> state_;
};

}  // namespace verbena::probe::files
