#pragma once

#include <string>
#include <string_view>

#include "env/job_environment.hpp"

namespace verbena {

// One word of POSIX shell whose value is `text`, less any NUL. It is safe to show on a terminal too.
std::string shell_word(std::string_view text);

std::string render_shell_exports(const JobEnvironment& environment);
std::string render_environment_json(const JobEnvironment& environment);

}  // namespace verbena
