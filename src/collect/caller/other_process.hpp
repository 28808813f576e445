#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "collect/options.hpp"
#include "os/credentials.hpp"

namespace verbena::caller {

using Variables = std::map<std::string, std::string, std::less<>>;

// The variables that the process in that folder of /proc began with. This blocks while its memory is locked.
Result<Variables> read_variables(const Root& root, const std::string& folder);

// A process that is judged in the caller's place.
class OtherProcess {
 public:
  // Every failure is invalid input.
  static Result<std::shared_ptr<const OtherProcess>> open(const CollectOptions& options, unsigned pid);

  const std::string& folder() const { return folder_; }  // /proc/PID
  const Variables& variables() const { return variables_; }
  // Where the file that it knows as `path` is for us.
  std::string locate(std::string_view path) const { return files_ + std::string(path); }
  // It is in a container or a chroot, and so has other libraries than ours.
  bool has_own_root() const { return has_own_root_; }

  // Takes its network namespace, with the sysfs of that, and its memlock limit, for good. Call it before
  // other threads start. Its mounts are not entered, since we would then load its libraries with our
  // privileges. Nor is its cgroup, where our objects would count against its limit.
  Result<> join(const Root& root) const;
  // Runs `work` with its user, groups and capabilities, if we are root.
  Result<> act_as(const std::function<void()>& work) const;

 private:
  Result<> read(const CollectOptions& options);

  std::string folder_;
  Variables variables_;
  Fd root_folder_;
  std::string files_;
  bool has_own_root_ = false;
  std::optional<Credentials> credentials_;
};

// Gives the Result of `work`, which is done with the rights of the process that `options` name, if any. The
// node itself is read with our own.
template <class Work>
auto as_caller(const CollectOptions& options, const Work& work) -> decltype(work()) {
  if (!options.process) return work();
  decltype(work()) result;
  VERBENA_TRY(options.process->act_as([&] { result = work(); }));
  return result;
}

}  // namespace verbena::caller
