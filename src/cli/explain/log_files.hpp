#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"
#include "explain/log/job_log.hpp"

namespace verbena::explain {

// How far this host's zone is ahead of UTC at that time.
Duration utc_offset_at(WallTime time);

// Each path is a file, a folder of them at any depth, or "-" for standard input. Every failure is invalid
// input.
Result<JobLog> read_logs(const std::vector<std::string>& paths, std::vector<Problem>& problems);

}  // namespace verbena::explain
