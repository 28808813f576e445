#pragma once

#include <string>

#include "base/error.hpp"

namespace verbena::probe {

// Any private file of 16 bytes to 1 MiB. A text is the same key however it was pasted and saved: its
// encoding, its line ends and the white space around it do not count. Failures are invalid input.
Result<std::string> read_key_file(const std::string& path);

}  // namespace verbena::probe
