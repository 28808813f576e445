#include "probe/part_files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>

#include "base/condition.hpp"
#include "base/text.hpp"
#include "os/fd.hpp"
#include "os/files.hpp"
#include "probe/service.hpp"
#include "transfer/protocol/proof.hpp"

namespace verbena::probe {
namespace {

constexpr std::chrono::minutes kPartRest(10);
constexpr std::size_t kPartDigits = 16;

bool is_part_name(std::string_view name) {
  return name.starts_with(kPartPrefix) && name.size() == kPartPrefix.size() + kPartDigits &&
         parse_uint(name.substr(kPartPrefix.size()), 16);
}

// Other servers may share the folder, and some mounts keep locks to one host. So its age counts too.
bool is_abandoned(int folder, const std::string& name) {
  struct stat status{};
  if (fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode))
    return false;
  if (std::chrono::system_clock::to_time_t(std::chrono::system_clock::now() - kPartRest) < status.st_mtime)
    return false;
  const Fd file(openat(folder, name.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  if (!file) return status.st_uid == geteuid();
  return flock(file.get(), LOCK_SH | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

}  // namespace

std::string fresh_part_name() {
  const auto random = transfer::load_little<std::uint64_t>(transfer::fresh_nonce().data());
  return fmt::format("{}{:0{}x}", kPartPrefix, random, kPartDigits);
}

void hold_part(int file) { flock(file, LOCK_EX | LOCK_NB); }

void sweep_parts(const std::stop_token& stop, int folder, const std::string& path) {
  for (; !stop.stop_requested(); sleep_unless_stopped(stop, kPartRest)) {
    for (const std::string& name : list_folder(path).value_or(std::vector<std::string>())) {
      if (is_part_name(name) && is_abandoned(folder, name)) unlinkat(folder, name.c_str(), 0);
    }
  }
}

}  // namespace verbena::probe
