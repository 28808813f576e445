#include "os/secret_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <climits>
#include <cstdlib>

#include "base/text.hpp"
#include "os/fd.hpp"
#include "os/files.hpp"

namespace verbena {
namespace {

bool is_open_to_others(const struct stat& status) {
  const mode_t forbidden = S_IROTH | S_IWOTH | S_IWGRP | (status.st_uid == 0 ? 0 : S_IRGRP);
  return !S_ISCHR(status.st_mode) && !S_ISDIR(status.st_mode) && (status.st_mode & forbidden) != 0;
}

// The kubelet keeps a volume's files in a folder such as ..2026_01_31_03_12_00.123456789, and mounts a
// subPath by itself from a tmpfs. Service accounts, Docker and Podman use /run/secrets.
bool is_container_secret(const std::string& path, int file, const struct stat& status) {
  std::array<char, PATH_MAX> buffer{};
  if (realpath(path.c_str(), buffer.data()) == nullptr) return false;
  const std::string real = buffer.data();
  if (real.starts_with("/run/secrets/") || real.starts_with("/var/run/secrets/") ||
      glob_match("*/..[0-9][0-9][0-9][0-9]_[0-9][0-9]_*/*", real)) {
    return true;
  }
  struct stat folder{};
  struct statfs file_system{};
  return stat(real.substr(0, real.rfind('/') + 1).c_str(), &folder) == 0 && folder.st_dev != status.st_dev &&
         fstatfs(file, &file_system) == 0 && file_system.f_type == TMPFS_MAGIC &&
         (file_system.f_flags & ST_RDONLY) != 0;
}

std::string as_shell_operand(const std::string& path) {
  std::string operand = path.starts_with('-') ? "./" + path : path;
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("/._-").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (std::ranges::all_of(operand, is_plain)) return operand;
  std::string quoted = "'";
  for (const char c : operand) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

Result<std::string> read_if_private(const std::string& path, std::uint64_t max_bytes) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) return fail_errno(path);
  if (is_open_to_others(status) && !is_container_secret(path, file.get(), status)) {
    return invalid(
        fmt::format("{} holds a secret, but its mode {:03o} opens it to other users; run: chmod 600 {}", path,
                    status.st_mode & 0777U, as_shell_operand(path)));
  }
  return read_all(file.get(), max_bytes, path);
}

}  // namespace

Result<std::string> read_secret_file(const std::string& path, std::uint64_t max_bytes) {
  auto bytes = read_if_private(path, max_bytes);
  if (!bytes) bytes.error().cause = Cause::invalid_input;
  return bytes;
}

}  // namespace verbena
