#include "os/find_program.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "base/text.hpp"

namespace verbena {
namespace {

constexpr int kMostLinksFollowed = 40;  // the kernel's own limit

Result<> check_root_owns(const std::string& path, const struct stat& status) {
  if (status.st_uid != 0) {
    return fail(Cause::denied, fmt::format("{} belongs to user {}, not to root", path, status.st_uid));
  }
  const bool shared =
      (status.st_mode & S_IWOTH) != 0 || ((status.st_mode & S_IWGRP) != 0 && status.st_gid != 0);
  // In a sticky folder, others cannot replace what root owns. A link's mode means nothing.
  const bool sticky = S_ISDIR(status.st_mode) && (status.st_mode & S_ISVTX) != 0;
  if (shared && !sticky && !S_ISLNK(status.st_mode)) {
    return fail(Cause::denied, fmt::format("{} can be written by users other than root", path));
  }
  return {};
}

// Every step counts, not the resolved path alone: whoever can change a link chooses the program.
Result<> check_each_step(const std::string& path, int& links_left) {
  for (std::size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    const std::string step = path.substr(0, end);
    struct stat status{};
    if (lstat(step.c_str(), &status) != 0) return fail_errno(step);
    VERBENA_TRY(check_root_owns(step, status));
    if (!S_ISLNK(status.st_mode)) continue;
    if (--links_left < 0) return fail(errno_error(ELOOP, path));
    std::array<char, PATH_MAX> target{};
    if (readlink(step.c_str(), target.data(), target.size() - 1) < 0) return fail_errno(step);
    const std::string base = target[0] == '/' ? "" : step.substr(0, step.rfind('/') + 1);
    VERBENA_TRY(check_each_step(base + target.data(), links_left));
  }
  return {};
}

Result<> check_may_run(const std::string& path) {
  if (access(path.c_str(), X_OK) != 0) return fail_errno(path);
  if (geteuid() != 0) return {};
  const auto trusted = check_only_root_can_change(path);
  if (!trusted)
    return fail(Cause::denied, fmt::format("{} is not run as root: {}", path, trusted.error().text()));
  return {};
}

Result<OwnedProgram> search_for_program(std::string_view name, const std::vector<std::string>& more_folders,
                                        bool as_owner) {
  const char* search_path = std::getenv("PATH");
  auto folders = split(search_path != nullptr ? search_path : "/usr/sbin:/usr/bin:/sbin:/bin", ':');
  folders.insert(folders.end(), more_folders.begin(), more_folders.end());
  std::optional<Error> refusal;
  for (const std::string_view folder : folders) {
    const std::string path = fmt::format("{}/{}", folder, name);
    struct stat status{};
    if (!folder.starts_with('/') || stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    const auto allowed = check_may_run(path);
    if (allowed) return OwnedProgram{path};
    if (as_owner && geteuid() == 0 && status.st_uid != 0 && check_only_root_can_change(std::string(folder)))
      return OwnedProgram{path, status.st_uid};
    if (!refusal) refusal = allowed.error();
  }
  return fail(refusal.value_or(Error{Cause::unsupported, fmt::format("{} is not installed", name)}));
}

}  // namespace

Result<> check_only_root_can_change(const std::string& path) {
  int links_left = kMostLinksFollowed;
  return check_each_step(path, links_left);
}

Result<std::string> find_program(std::string_view name, const std::vector<std::string>& more_folders) {
  VERBENA_ASSIGN(const OwnedProgram program, search_for_program(name, more_folders, false));
  return program.path;
}

Result<OwnedProgram> find_owned_program(std::string_view name, const std::vector<std::string>& more_folders) {
  return search_for_program(name, more_folders, true);
}

}  // namespace verbena
