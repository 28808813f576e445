#include "os/net_namespace.hpp"

#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <future>

#include "os/credentials.hpp"

namespace verbena {
namespace {

// The mount calls of Linux 5.2, which older C libraries lack. x86-64 and aarch64 number them alike.
constexpr long kFsopen = 430;
constexpr long kFsconfig = 431;
constexpr long kFsmount = 432;
constexpr unsigned kMountCloseOnExec = 1;
constexpr unsigned kCreateSuperblock = 6;
constexpr unsigned kMountReadOnly = 1;

Result<Fd> mount_detached_sysfs() {
  const Fd context(static_cast<int>(syscall(kFsopen, "sysfs", kMountCloseOnExec)));
  if (!context || syscall(kFsconfig, context.get(), kCreateSuperblock, nullptr, nullptr, 0) != 0)
    return fail_errno("opening a namespace's sysfs");
  Fd mount(static_cast<int>(syscall(kFsmount, context.get(), kMountCloseOnExec, kMountReadOnly)));
  if (!mount) return fail_errno("opening a namespace's sysfs");
  return mount;
}

Result<> enter_net_namespace(const std::string& path, std::uint64_t inode) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
  if (!file && errno != ENOENT) return fail_errno(path);
  if (struct stat status{}; !file || fstat(file.get(), &status) != 0 || status.st_ino != inode)
    return fail(Cause::gone, "its network namespace has ended");
  if (setns(file.get(), CLONE_NEWNET) != 0) return fail_errno("entering a network namespace");
  return {};
}

}  // namespace

Result<NetNamespace> NetNamespace::at(std::string path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return fail_errno(path);
  return NetNamespace(std::move(path), status.st_ino);
}

bool NetNamespace::may_enter_any() { return has_capability(CAP_SYS_ADMIN); }

bool NetNamespace::exists() const {
  const auto now = at(path_);
  return now && now->inode_ == inode_;
}

// A thread that has entered a namespace may lack the right to return.
Result<> NetNamespace::run(const std::function<Result<>()>& work) const {
  return std::async(std::launch::async, [&] { return enter_net_namespace(path_, inode_).and_then(work); })
      .get();
}

Result<Fd> NetNamespace::open_sysfs() const {
  Fd sysfs;
  VERBENA_TRY(run([&sysfs]() -> Result<> {
    VERBENA_ASSIGN(sysfs, mount_detached_sysfs());
    return {};
  }));
  return sysfs;
}

Result<> NetNamespace::move_into(const std::string& sys) const {
  VERBENA_TRY(enter_net_namespace(path_, inode_));
  if (unshare(CLONE_NEWNS) != 0 || mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0)
    return fail_errno("making a mount namespace");
  const std::string cgroups = sys + "/fs/cgroup";
  const Fd covered(open(cgroups.c_str(), O_PATH | O_CLOEXEC));
  if (mount("sysfs", sys.c_str(), "sysfs", MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr) != 0)
    return fail_errno("mounting a namespace's sysfs");
  const std::string source = "/proc/self/fd/" + std::to_string(covered.get());
  if (covered && mount(source.c_str(), cgroups.c_str(), nullptr, MS_BIND | MS_REC, nullptr) != 0)
    return fail_errno(cgroups);
  return {};
}

}  // namespace verbena
