#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "model/rds.hpp"

namespace verbena {

// The answer to one RDS_INFO option.
struct RdsRecords {
  std::string bytes;
  std::size_t record_bytes = 0;  // Oracle's kernel has longer records than the mainline one
};

using RdsQuery = std::function<Result<RdsRecords>(int option)>;

// `own_inode` is the socket that asks, which is left out.
RdsState read_rds_info(const RdsQuery& query, std::uint64_t own_inode);

}  // namespace verbena
