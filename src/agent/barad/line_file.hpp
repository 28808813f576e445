#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "os/fd.hpp"

namespace verbena::barad {

// A file, pipe or device that gets whole lines. It is opened for each write, so that a reader may move it
// away. A file that would pass `max_bytes` first becomes PATH.1.
class LineFile {
 public:
  LineFile(std::string path, std::uint64_t max_bytes) : path_(std::move(path)), max_bytes_(max_bytes) {}

  // It can be made or written. This does not wait for a pipe's reader.
  Result<> check() const;
  // Adds all of `lines` to a file, or none. It blocks while a pipe is not read.
  Result<> append(std::string_view lines);

 private:
  Result<> append_to_file(Fd file, std::uint64_t size_bytes, std::string_view lines) const;

  std::string path_;
  std::uint64_t max_bytes_;
  Fd stream_;  // kept open, since a pipe's reader takes a close for the end
};

}  // namespace verbena::barad
