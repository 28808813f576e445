#include "agent/barad/line_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>

#include "os/files.hpp"

namespace verbena::barad {
namespace {

Fd open_to_append(const std::string& path, int more_flags = 0) {
  return Fd(open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | more_flags, 0644));
}

// A crash may have left half a line.
bool ends_within_a_line(const std::string& path, std::uint64_t size_bytes) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  char last = '\n';
  return size_bytes > 0 && file && pread(file.get(), &last, 1, static_cast<off_t>(size_bytes - 1)) == 1 &&
         last != '\n';
}

bool is_plain_file(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

}  // namespace

Result<> LineFile::check() const {
  struct stat status{};
  if (stat(path_.c_str(), &status) == 0 && S_ISFIFO(status.st_mode)) {
    if (access(path_.c_str(), W_OK) != 0) return fail_errno(path_);
  } else if (!open_to_append(path_, O_NONBLOCK)) {
    return fail_errno(path_);
  }
  return {};
}

Result<> LineFile::append(std::string_view lines) {
  if (!stream_) {
    Fd file = open_to_append(path_);
    struct stat status{};
    if (!file || fstat(file.get(), &status) != 0) return fail_errno(path_);
    if (S_ISREG(status.st_mode)) {
      return append_to_file(std::move(file), static_cast<std::uint64_t>(status.st_size), lines);
    }
    stream_ = std::move(file);
  }
  auto written = write_all(stream_.get(), lines, path_);
  if (!written) stream_.reset();
  return written;
}

Result<> LineFile::append_to_file(Fd file, std::uint64_t size_bytes, std::string_view lines) const {
  // A link, such as /dev/stdout, is not ours to rename.
  if (max_bytes_ > 0 && size_bytes > 0 && size_bytes + lines.size() > max_bytes_ && is_plain_file(path_)) {
    if (rename(path_.c_str(), (path_ + ".1").c_str()) != 0) return fail_errno(path_ + ".1");
    file = open_to_append(path_);
    if (!file) return fail_errno(path_);
    size_bytes = 0;
  }
  const std::string mending = ends_within_a_line(path_, size_bytes) ? "\n" : "";
  auto written = write_all(file.get(), mending + std::string(lines), path_);
  // Should this fail too, the next write mends the line.
  if (!written) [[maybe_unused]]
    const int ignored = ftruncate(file.get(), static_cast<off_t>(size_bytes));
  return written;
}

}  // namespace verbena::barad
