#pragma once

#include <functional>

#include "probe/client.hpp"

namespace verbena::probe {

struct FileOrder {
  std::string path;  // "-" for standard input; a folder goes as a tar archive
  std::string name;  // in the server's folder; by default the last part of the path
  bool overwrite = false;
  // Called as the file is read. The total is unknown for a pipe.
  std::function<void(std::uint64_t sent_bytes, std::optional<std::uint64_t> total_bytes)> progress;
};

struct SentFile {
  std::string name;
  std::uint64_t checksum = 0;  // XXH3, 64 bits
  Traffic traffic;
};

// Succeeds once the server has the whole file on disk, under its name.
Result<SentFile> send_file(const Target& target, const FileOrder& order);

}  // namespace verbena::probe
