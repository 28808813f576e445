#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <string>

#include "base/error.hpp"

namespace verbena::vmcore {

// Reads a dump's file, and says so when it is cut short.
class DumpBytes {
 public:
  DumpBytes(int fd, std::uint64_t size) : fd_(fd), size_(size) {}

  std::uint64_t size() const { return size_; }

  Result<> require(std::uint64_t offset, std::uint64_t count) const {
    if (offset <= size_ && count <= size_ - offset) return {};
    return invalid(
        fmt::format("the dump is cut short: it has {} bytes, and needs at least {}. Copy it again, or read "
                    "the agent's last snapshot with --from",
                    size_, offset + std::min(count, UINT64_MAX - offset)));
  }

  Result<std::string> read(std::uint64_t offset, std::size_t count) const {
    VERBENA_TRY(require(offset, count));
    std::string bytes(count, '\0');
    if (pread(fd_, bytes.data(), count, static_cast<off_t>(offset)) < 0) return fail_errno("reading it");
    return bytes;
  }

  template <class T>
  Result<T> record(std::uint64_t offset) const {
    VERBENA_ASSIGN(const std::string bytes, read(offset, sizeof(T)));
    T value;
    bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

 private:
  int fd_;
  std::uint64_t size_;
};

}  // namespace verbena::vmcore
