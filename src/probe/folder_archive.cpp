#include "probe/folder_archive.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdlib>

#include "probe/service.hpp"

namespace verbena::probe {

Result<std::unique_ptr<FolderArchive>> FolderArchive::start(const std::string& folder) {
  std::array<char, PATH_MAX> resolved{};
  if (realpath(folder.c_str(), resolved.data()) == nullptr)
    return invalid(errno_error(errno, folder).message);
  const std::string path = resolved.data();
  const std::string parent = path.substr(0, path.rfind('/') + 1);
  const std::string member = path == "/" ? "." : path.substr(parent.size());

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("a pipe from tar");
  std::unique_ptr<FolderArchive> archive(new FolderArchive);
  archive->name_ = (path == "/" ? "root" : member) + ".tar";
  archive->output_.reset(ends[0]);
  const Fd input(ends[1]);
  fcntl(input.get(), F_SETPIPE_SZ, static_cast<int>(kChunkBytes));

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.get(), STDOUT_FILENO);
  const std::array<const char*, 8> words{"tar", "-cf",          "-",    "-C", parent.c_str(),
                                         "--",  member.c_str(), nullptr};
  const int error =
      posix_spawnp(&archive->tar_, "tar", &actions, nullptr, const_cast<char* const*>(words.data()), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error == 0) return archive;
  archive->tar_ = 0;
  return fail(errno_error(error, "a folder is sent through tar, which cannot start"));
}

FolderArchive::~FolderArchive() {
  if (tar_ == 0) return;
  kill(tar_, SIGKILL);
  waitpid(tar_, nullptr, 0);
}

Result<> FolderArchive::finish() {
  int status = 0;
  if (waitpid(std::exchange(tar_, 0), &status, 0) < 0) return fail_errno("waiting for tar");
  if (WIFSIGNALED(status))
    return fail(Cause::failed, fmt::format("tar was ended by signal {}", WTERMSIG(status)));
  if (WEXITSTATUS(status) != 0)
    return fail(Cause::failed, fmt::format("tar exited with status {}", WEXITSTATUS(status)));
  return {};
}

}  // namespace verbena::probe
