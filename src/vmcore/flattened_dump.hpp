#pragma once

#include "base/error.hpp"
#include "os/fd.hpp"

namespace verbena::vmcore {

// Whether the file is a list of "write these bytes at that offset", as `makedumpfile -F` and QEMU make.
bool is_flattened(int fd);

// The dump that it describes, in a file without a name in $TMPDIR or /var/tmp. libkdumpfile 0.5.1 reads only
// from a plain file.
Result<Fd> unflatten(int fd);

}  // namespace verbena::vmcore
