#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <vector>

#include "base/error.hpp"

namespace verbena {

// Whether this thread has that CAP_ constant in effect.
bool has_capability(unsigned capability);

struct Credentials {
  uid_t user = 0;
  gid_t group = 0;
  std::vector<gid_t> groups;
  std::uint64_t capabilities = 0;
};

// For root: runs `work` with these, and no capability that we lack, on a thread that ends with the call.
// Threads that `work` starts have them too.
Result<> run_with_credentials(const Credentials& credentials, const std::function<void()>& work);

}  // namespace verbena
