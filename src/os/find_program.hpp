#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace verbena {

// The path of the first executable `name` on PATH, or else in `more_folders`. Relative folders are ignored.
// Root passes over a program that another user could have put there or changed. The error is unsupported
// when there is none, and denied when there is one that may not be run.
Result<std::string> find_program(std::string_view name, const std::vector<std::string>& more_folders = {});

struct OwnedProgram {
  std::string path;
  std::optional<uid_t> user;  // as whom root must run it
};

// The same, but root also takes another user's program from a folder that only root can change.
Result<OwnedProgram> find_owned_program(std::string_view name, const std::vector<std::string>& more_folders);

// Only root can change what `path` leads to, links followed.
Result<> check_only_root_can_change(const std::string& path);

}  // namespace verbena
