#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "base/error.hpp"
#include "os/fd.hpp"

namespace verbena {

// A network namespace, known by a path such as /proc/PID/ns/net. It holds no reference, so the namespace ends
// when its own processes do.
class NetNamespace {
 public:
  static Result<NetNamespace> at(std::string path);
  // This process has CAP_SYS_ADMIN, without which no namespace can be entered.
  static bool may_enter_any();

  std::uint64_t inode() const { return inode_; }
  // The path still leads to it.
  bool exists() const;
  // Runs `work` inside it, on a thread that ends with the call. A socket that `work` makes keeps the
  // namespace alive until it is closed.
  Result<> run(const std::function<Result<>()>& work) const;
  // The sysfs that its processes see, read-only and attached to no folder. The kernel does not keep a
  // namespace alive for its sysfs.
  Result<Fd> open_sysfs() const;
  // Moves this thread, and those that it starts, into it for good. They get mounts of their own, in which the
  // folder `sys` has its sysfs, with the cgroups that were there before.
  Result<> move_into(const std::string& sys) const;

 private:
  NetNamespace(std::string path, std::uint64_t inode) : path_(std::move(path)), inode_(inode) {}

  std::string path_;
  std::uint64_t inode_;
};

}  // namespace verbena
