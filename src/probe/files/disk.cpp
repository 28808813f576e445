#include "probe/files/disk.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/vfs.h>

#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <system_error>

#include "os/files.hpp"
#include "probe/files/crew.hpp"
#include "probe/files/digest.hpp"

namespace verbena::probe::files {

Failure system_failure() {
  const int number = errno;
  return fail(Error{Cause::failed, std::generic_category().message(number), number});
}

Result<Bytes> read_at(int file, std::uint64_t offset, std::span<std::byte> buffer) {
  std::size_t done = 0;
  while (done < buffer.size()) {
    const ssize_t count =
        pread(file, buffer.data() + done, buffer.size() - done, static_cast<off_t>(offset + done));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return system_failure();
    done += std::max<ssize_t>(count, 0);
  }
  return buffer.first(done);
}

Result<> write_at(int file, std::uint64_t offset, Bytes bytes) {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count =
        pwrite(file, bytes.data() + done, bytes.size() - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno != EINTR) return system_failure();
    done += std::max<ssize_t>(count, 0);
  }
  return {};
}

Range first_data(int file, Range range) {
  const off_t data = lseek(file, static_cast<off_t>(range.begin), SEEK_DATA);
  if (data < 0) return errno == ENXIO ? Range{range.end, range.end} : range;
  const std::uint64_t begin = std::clamp<std::uint64_t>(data, range.begin, range.end);
  const off_t hole = lseek(file, data, SEEK_HOLE);
  return {begin, hole <= data ? range.end : std::clamp<std::uint64_t>(hole, begin, range.end)};
}

Result<bool> holds_only_zeros(int file, Range range) {
  for (Range data = first_data(file, range); data.size() > 0;
       data = first_data(file, {data.end, range.end})) {
    for (std::uint64_t at = data.begin; at < data.end; at += kBlockBytes) {
      const auto buffer = spare_buffer().first(std::min<std::uint64_t>(kBlockBytes, data.end - at));
      VERBENA_ASSIGN(const Bytes bytes, read_at(file, at, buffer));
      if (bytes.empty()) return true;
      if (bytes[0] != std::byte{} || std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) != 0)
        return false;
    }
  }
  return true;
}

Result<bool> same_content(int first, int second) {
  constexpr std::size_t kHalf = kMessageBytes / 2;
  const off_t size = lseek(first, 0, SEEK_END);
  if (size < 0 || size != lseek(second, 0, SEEK_END)) return false;
  for (std::uint64_t at = 0; at < static_cast<std::uint64_t>(size); at += kHalf) {
    const Range rest{at, static_cast<std::uint64_t>(size)};
    at = std::min(first_data(first, rest).begin, first_data(second, rest).begin);
    if (at == rest.end) break;
    VERBENA_ASSIGN(const Bytes one, read_at(first, at, spare_buffer().first(kHalf)));
    VERBENA_ASSIGN(const Bytes other, read_at(second, at, spare_buffer().last(kHalf)));
    if (transfer::text_of(one) != transfer::text_of(other)) return false;
  }
  return true;
}

Fd open_regular(int folder, const std::string& name) {
  Fd file(openat(folder, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  struct stat facts{};
  return file && fstat(file.get(), &facts) == 0 && S_ISREG(facts.st_mode) ? std::move(file) : Fd();
}

Result<> sync_folder(int folder) {
  return fsync(folder) == 0 || errno == EINVAL ? Result<>() : system_failure();
}

Medium medium_of(int file) {
  struct statfs facts{};
  if (fstatfs(file, &facts) != 0) return Medium::other;
  switch (static_cast<std::uint32_t>(facts.f_type)) {
    case TMPFS_MAGIC: return Medium::memory;
    case EXT4_SUPER_MAGIC:
    case XFS_SUPER_MAGIC:
    case BTRFS_SUPER_MAGIC: return Medium::local_disk;
    case OVERLAYFS_SUPER_MAGIC: return Medium::overlay;
    default: return Medium::other;
  }
}

FolderIdentity identity_of(int folder) {
  static const std::string boot = read_file("/proc/sys/kernel/random/boot_id", kKiB).value_or("");
  // NFS, CephFS, Lustre, GPFS and BeeGFS.
  constexpr std::array<std::uint32_t, 5> kShared{0x6969, 0x00C36400, 0x0BD00BD0, 0x47504653, 0x19830326};
  struct stat facts{};
  struct statfs disk{};
  if (fstat(folder, &facts) != 0 || fstatfs(folder, &disk) != 0) return {};
  std::array<char, PATH_MAX> path{};
  if (std::ranges::count(kShared, static_cast<std::uint32_t>(disk.f_type)) == 0 ||
      realpath(("/proc/self/fd/" + std::to_string(folder)).c_str(), path.data()) == nullptr) {
    return {boot, facts.st_dev, facts.st_ino};
  }
  // A cluster mounts it at one path on every host. Its size tells it from another cluster's at that path.
  const Digest place = digest_of(transfer::bytes_of(std::string_view(path.data())), 0);
  return {std::string(transfer::text_of(place)), disk.f_blocks * disk.f_frsize, facts.st_ino};
}

std::size_t claim_descriptors() {
  constexpr rlim_t kTableSize = 8191;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  if (const rlimit lifted{limit.rlim_max, limit.rlim_max}; setrlimit(RLIMIT_NOFILE, &lifted) == 0)
    limit = lifted;
  // Once a process has threads, the kernel pauses for many milliseconds each time that its table doubles.
  const Fd far(
      fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, static_cast<int>(std::min(limit.rlim_cur - 1, kTableSize))));
  return limit.rlim_cur / 2;
}

}  // namespace verbena::probe::files
