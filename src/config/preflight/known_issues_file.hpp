#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "faults/known_issues.hpp"

namespace verbena {

// Every failure is invalid input that names the line and the cause.
Result<std::vector<KnownIssue>> parse_known_issues(std::string_view bytes);
// Errors start with the path.
Result<std::vector<KnownIssue>> load_known_issues(const std::string& path);

// `text` in lower case, if it is the id of a check, a group, or a glob that matches some.
Result<std::string> parse_check_pattern(std::string_view text);

}  // namespace verbena
