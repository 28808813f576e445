#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/time.hpp"
#include "base/units.hpp"

namespace verbena {

// Reads to the end, and fails as soon as there are more than `max_bytes`. Errors start with `name`.
Result<std::string> read_all(int fd, std::uint64_t max_bytes, std::string_view name);
Result<std::string> read_file(const std::string& path, std::uint64_t max_bytes);
// read_file for a file that the user named: every failure is invalid input.
Result<std::string> read_input_file(const std::string& path, std::uint64_t max_bytes);

Result<> write_all(int fd, std::string_view bytes, std::string_view name);
// After a crash `path` holds the old content or the new, whole. A symbolic link is followed, and a device or
// pipe (/dev/stdout) is written in place.
Result<> write_file_atomically(const std::string& path, std::string_view bytes, mode_t mode = 0644);

// Makes the folder and its parents.
Result<> make_folders(const std::string& path, mode_t mode = 0755);
// The names in a folder, in natural order. Errors start with `name`, or else the path.
Result<std::vector<std::string>> list_folder(const std::string& path, std::string_view name = {});

}  // namespace verbena
