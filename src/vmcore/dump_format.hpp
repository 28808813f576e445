#pragma once

#include "base/error.hpp"

namespace verbena::vmcore {

// Says why a file is no usable dump, and what to do: libkdumpfile names few causes, and reads zeros from
// the part of a file that was cut off.
Result<> check_dump_format(int fd);

}  // namespace verbena::vmcore
