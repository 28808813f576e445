#include "os/root.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "base/text.hpp"
#include "os/files.hpp"

namespace verbena {
namespace {

constexpr std::string_view kSysfsFolder = "/sys/";

std::string path_of_descriptor(const Fd& file) { return fmt::format("/proc/self/fd/{}", file.get()); }

}  // namespace

Root::Root(std::string folder) : folder_(std::move(folder)) {
  std::array<char, PATH_MAX> resolved{};
  if (realpath(folder_.c_str(), resolved.data()) != nullptr) folder_ = resolved.data();
  while (folder_.ends_with('/')) folder_.pop_back();
}

Root Root::with_sysfs(Fd sysfs) const {
  Root other = *this;
  other.sysfs_ = std::make_shared<const Fd>(std::move(sysfs));
  return other;
}

std::string Root::locate(std::string_view path) const {
  if (!sysfs_ || !path.starts_with(kSysfsFolder)) return folder_ + std::string(path);
  return path_of_descriptor(*sysfs_) + "/" + std::string(path.substr(kSysfsFolder.size()));
}

Result<Fd> Root::open(std::string_view path) const {
  Fd file(::open(locate(path).c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  if (!file) return fail_errno(path);
  return file;
}

Result<std::string> Root::read(std::string_view path, std::uint64_t max_bytes) const {
  VERBENA_ASSIGN(const Fd file, open(path));
  return read_all(file.get(), max_bytes, path);
}

Result<std::string> Root::read_text(std::string_view path) const {
  VERBENA_ASSIGN(const std::string bytes, read(path, 64 * kKiB));
  return std::string(trim(bytes));
}

Result<std::uint64_t> Root::read_uint(std::string_view path, int base) const {
  VERBENA_ASSIGN(const std::string text, read_text(path));
  return uint_from_file(text, path, base);
}

Result<std::vector<std::string>> Root::list(std::string_view path) const {
  return list_folder(locate(path), path);
}

bool Root::exists(std::string_view path) const { return access(locate(path).c_str(), F_OK) == 0; }

Result<std::string> Root::link_target(std::string_view path) const {
  std::array<char, PATH_MAX> buffer;
  const ssize_t length = readlink(locate(path).c_str(), buffer.data(), buffer.size());
  if (length < 0) return fail_errno(path);
  return std::string(buffer.data(), static_cast<std::size_t>(length));
}

Result<std::string> Root::link_name(std::string_view path) const {
  VERBENA_ASSIGN(const std::string whole, link_target(path));
  std::string_view target = whole;
  while (target.ends_with('/')) target.remove_suffix(1);
  return std::string(target.substr(target.rfind('/') + 1));
}

Result<std::string> Root::resolve(std::string_view path) const {
  // No path leads to a detached mount, but the kernel names an open file from the top of its mount.
  if (sysfs_ && path.starts_with(kSysfsFolder)) {
    const Fd file(::open(locate(path).c_str(), O_PATH | O_CLOEXEC));
    if (!file) return fail_errno(path);
    VERBENA_ASSIGN(const std::string within, Root().link_target(path_of_descriptor(file)));
    return "/sys" + within;
  }
  std::array<char, PATH_MAX> buffer;
  if (realpath(locate(path).c_str(), buffer.data()) == nullptr) return fail_errno(path);
  const std::string_view resolved = buffer.data();
  if (!resolved.starts_with(folder_ + "/")) {
    return fail(Cause::malformed, fmt::format("{}: leads out of the root folder", path));
  }
  return std::string(resolved.substr(folder_.size()));
}

Result<std::uint64_t> uint_from_file(std::string_view text, std::string_view path, int base) {
  if (const auto number = parse_uint(text, base)) return *number;
  return fail(Cause::malformed, fmt::format("{}: {} is not a number", path, quoted_text(trim(text))));
}

}  // namespace verbena
