#pragma once

#include <functional>

#include "probe/client.hpp"

namespace verbena::probe::files {

struct Amount {
  std::uint64_t files = 0;
  std::uint64_t bytes = 0;
};

struct Order {
  std::vector<std::string> paths;  // "-" for standard input
  std::string name;                // of the only path, in the server's folder; by default its own
  bool overwrite = false;
  bool encrypt = true;
  // Gets what is done, and the total. That is unknown for a pipe, and while folders are being counted.
  std::function<void(const Amount& done, const std::optional<Amount>& total)> progress;
  // Gets a line for each entry that is left out, and for each of several that is not stored.
  std::function<void(const std::string&)> warn;
};

struct Sent {
  std::vector<std::string> names;  // in the server's folder
  std::uint64_t files = 0;
  std::uint64_t identical_files = 0;  // of those, the ones that were there already
  std::uint64_t folders = 0;
  std::uint64_t links = 0;
  std::uint64_t left_out = 0;
  std::uint64_t skipped_bytes = 0;        // holes, and what the server had
  std::optional<std::uint64_t> checksum;  // XXH3 of 64 bits, if the only path is a file
  bool encrypted = true;
  Traffic traffic;
};

// Succeeds once the server has all of it on disk. An entry that fails does not stop the others.
Result<Sent> send(const Target& target, const Order& order);

}  // namespace verbena::probe::files
