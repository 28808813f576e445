#include "os/files.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <memory>

#include "base/text.hpp"
#include "base/time.hpp"
#include "os/fd.hpp"

namespace verbena {
namespace {

Failure too_large(std::string_view name, std::uint64_t max_bytes) {
  return fail(Cause::malformed,
              fmt::format("{}: larger than the limit of {}", name, format_bytes(max_bytes)));
}

std::string folder_of(const std::string& path) {
  const auto slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, slash + 1);
}

Result<> fill_and_rename(const Fd& file, const std::string& temporary, const std::string& target,
                         std::string_view bytes) {
  VERBENA_TRY(write_all(file.get(), bytes, target));
  if (fsync(file.get()) != 0 || rename(temporary.c_str(), target.c_str()) != 0) return fail_errno(target);
  // Some file systems cannot sync a folder. The file is whole either way.
  if (const Fd folder{open(folder_of(target).c_str(), O_RDONLY | O_CLOEXEC)}) fsync(folder.get());
  return {};
}

Result<std::string> read_rest(int fd, std::uint64_t expected_bytes, std::uint64_t max_bytes,
                              std::string_view name) {
  std::string bytes;
  if (expected_bytes > 64 * kKiB) bytes.reserve(expected_bytes);
  std::array<char, 16384> buffer;
  for (;;) {
    const ssize_t count = read(fd, buffer.data(), buffer.size());
    if (count == 0) return bytes;
    if (count < 0 && errno != EINTR) return fail_errno(name);
    if (count > 0) bytes.append(buffer.data(), static_cast<std::size_t>(count));
    if (bytes.size() > max_bytes) return too_large(name, max_bytes);
  }
}

}  // namespace

Result<std::string> read_all(int fd, std::uint64_t max_bytes, std::string_view name) {
  return read_rest(fd, 0, max_bytes, name);
}

Result<std::string> read_file(const std::string& path, std::uint64_t max_bytes) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) return fail_errno(path);
  if (static_cast<std::uint64_t>(status.st_size) > std::max<std::uint64_t>(max_bytes, 64 * kKiB)) {
    return too_large(path, max_bytes);  // sysfs gives every file the size of a page
  }
  return read_rest(file.get(), static_cast<std::uint64_t>(status.st_size), max_bytes, path);
}

Result<std::string> read_input_file(const std::string& path, std::uint64_t max_bytes) {
  auto bytes = read_file(path, max_bytes);
  if (!bytes) bytes.error().cause = Cause::invalid_input;
  return bytes;
}

Result<> write_all(int fd, std::string_view bytes, std::string_view name) {
  while (!bytes.empty()) {
    const ssize_t count = write(fd, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return fail_errno(name);
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
  return {};
}

Result<> write_file_atomically(const std::string& path, std::string_view bytes, mode_t mode) {
  struct stat status{};
  if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    const Fd stream(open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
    return stream ? write_all(stream.get(), bytes, path) : fail_errno(path);
  }
  std::array<char, PATH_MAX> resolved{};
  const std::string target = realpath(path.c_str(), resolved.data()) != nullptr ? resolved.data() : path;
  const std::string temporary = fmt::format("{}/.verbena-{}-{}.tmp", folder_of(target), syscall(SYS_gettid),
                                            mono_now().time_since_epoch().count());
  const Fd file(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
  if (!file) return fail_errno(path);
  Result<> written = fill_and_rename(file, temporary, target, bytes);
  if (!written) unlink(temporary.c_str());
  return written;
}

Result<> make_folders(const std::string& path, mode_t mode) {
  for (std::size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    const mode_t wanted = end == std::string::npos ? mode : 0755;
    if (mkdir(path.substr(0, end).c_str(), wanted) != 0 && errno != EEXIST) return fail_errno(path);
  }
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return fail_errno(path);
  if (!S_ISDIR(status.st_mode)) return fail(errno_error(ENOTDIR, path));
  return {};
}

Result<std::vector<std::string>> list_folder(const std::string& path, std::string_view name) {
  if (name.empty()) name = path;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  if (!folder) return fail_errno(name);
  std::vector<std::string> names;
  for (;;) {
    errno = 0;
    const dirent* entry = readdir(folder.get());
    if (entry == nullptr) break;
    const std::string_view entry_name = entry->d_name;
    if (entry_name != "." && entry_name != "..") names.emplace_back(entry_name);
  }
  if (errno != 0) return fail_errno(name);
  std::ranges::sort(names, natural_less);
  return names;
}

}  // namespace verbena
