#pragma once

#include "base/error.hpp"
#include "verbena/transfer.hpp"

namespace verbena::transfer {

// The result of a step of setting up RDMA. The errno of its error says which limit was met.
template <class T = void>
using Attempt = verbena::Result<T>;

// The limit behind a failure, and how to lift it.
Downgrade explain_failure(const verbena::Error& error);
// RLIMIT_MEMLOCK; empty if there is none.
std::optional<std::uint64_t> memlock_limit_bytes();

}  // namespace verbena::transfer
