#pragma once

#include "os/fd.hpp"

namespace verbena::run {

// Takes `fd`, and moves it if it has the number of a standard stream, which happens where one was closed.
Fd above_standard_streams(int fd);

// For a helper process that was forked, and so must keep no pipe, lock or terminal open by accident.
void close_all_but(int one, int another);

}  // namespace verbena::run
