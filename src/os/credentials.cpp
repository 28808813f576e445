#include "os/credentials.hpp"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <future>

namespace verbena {
namespace {

using CapabilitySets = std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3>;

bool exchange_capabilities(long call, CapabilitySets& sets) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  return syscall(call, &header, sets.data()) == 0;
}

// By system calls, since the C library would change every thread. The saved user stays root, which keeps that
// user from tracing this process.
Result<> take_credentials(const Credentials& wanted) {
  CapabilitySets sets{};
  if (syscall(SYS_setgroups, wanted.groups.size(), wanted.groups.data()) != 0 ||
      syscall(SYS_setresgid, wanted.group, wanted.group, wanted.group) != 0 ||
      syscall(SYS_setresuid, wanted.user, wanted.user, 0) != 0 || !exchange_capabilities(SYS_capget, sets))
    return fail_errno("changing user");
  for (std::size_t word = 0; word < sets.size(); ++word)
    sets[word].effective =
        sets[word].permitted & static_cast<std::uint32_t>(wanted.capabilities >> (32 * word));
  return exchange_capabilities(SYS_capset, sets) ? Result<>() : fail_errno("changing capabilities");
}

}  // namespace

bool has_capability(unsigned capability) {
  CapabilitySets sets{};
  return exchange_capabilities(SYS_capget, sets) &&
         ((sets.at(capability / 32).effective >> capability % 32) & 1U) != 0;
}

Result<> run_with_credentials(const Credentials& credentials, const std::function<void()>& work) {
  return std::async(std::launch::async, [&] { return take_credentials(credentials).map(work); }).get();
}

}  // namespace verbena
