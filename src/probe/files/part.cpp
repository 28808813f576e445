#include "probe/files/part.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <cerrno>
#include <cstdio>
#include <thread>

#include "probe/files/sweep.hpp"

namespace verbena::probe::files {
namespace {

// A client that lives is heard at least once a second. One that was cut off may be back before its old
// connection has timed out.
constexpr std::chrono::seconds kSilenceOfTheGone(3);
constexpr std::chrono::seconds kPatienceForAPart(5);

// Naming a file that has no name may need /proc.
bool can_name_the_unnamed() {
  static const bool can = access("/proc/self/fd", F_OK) == 0;
  return can;
}

// NFS may give this process's files to another user, which only making one shows.
bool is_own_user(int folder, uid_t user) {
  if (user == geteuid()) return true;
  const std::string name = random_part_name();
  Fd sample(openat(folder, name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600));
  struct stat facts{};
  const bool is_own = sample && fstat(sample.get(), &facts) == 0 && facts.st_uid == user;
  sample.reset();
  unlinkat(folder, name.c_str(), 0);
  return is_own;
}

}  // namespace

Part::Part(PartOwner& owner, std::shared_ptr<Folder> folder, Fd file, std::string name)
    : in_use_(owner.in_use),
      pulse_(owner.pulse),
      folder_(std::move(folder)),
      file_(std::move(file)),
      name_(std::move(name)) {}

Part::~Part() {
  if (!lasting_ && !name_.empty()) unlinkat(folder_->file(), name_.c_str(), 0);
  release();
}

void Part::release() {
  if (!claimed_) return;
  const std::lock_guard lock(in_use_.mutex);
  flock(file(), LOCK_UN);
  in_use_.by_inode.erase(*claimed_);
  claimed_.reset();
}

// What another user put there, or a second name of some other file, is never written to.
Part::Claim Part::claim(const std::shared_ptr<Part>& self, bool made) {
  struct stat facts{};
  if (fstat(file(), &facts) != 0 || !S_ISREG(facts.st_mode)) return Claim::unusable;
  if (!made && (facts.st_nlink != 1 || !is_own_user(folder_->file(), facts.st_uid))) return Claim::unusable;
  const std::pair inode(facts.st_dev, facts.st_ino);
  std::shared_ptr<Part> holder;
  {
    const std::lock_guard lock(in_use_.mutex);
    if (const auto [place, is_free] = in_use_.by_inode.emplace(inode, self); is_free) {
      claimed_ = inode;
    } else {
      holder = place->second.lock();
    }
  }
  if (holder && holder->pulse_ != pulse_ && holder->pulse_->silence() > kSilenceOfTheGone) {
    const std::lock_guard lock(holder->mutex_);
    holder->lost_ = true;
    holder->name_.clear();
    holder->release();
  }
  return claimed_ && (flock(file(), LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) ? Claim::ours
                                                                                     : Claim::busy;
}

std::shared_ptr<Part> Part::open_named(PartOwner& owner, const std::shared_ptr<Folder>& folder,
                                       const std::string& name, int flags, Claim& claim) {
  claim = Claim::unusable;
  Fd file(openat(folder->file(), name.c_str(), flags | O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
  if (!file) return nullptr;
  auto part = std::make_shared<Part>(owner, folder, std::move(file), "");
  claim = part->claim(part, (flags & O_EXCL) != 0);
  if (claim != Claim::ours) return nullptr;
  // Its last holder may have published it between the open and the lock.
  struct stat facts{};
  if (fstatat(folder->file(), name.c_str(), &facts, AT_SYMLINK_NOFOLLOW) != 0 ||
      std::pair(facts.st_dev, facts.st_ino) != part->claimed_)
    return nullptr;
  const std::lock_guard lock(part->mutex_);
  if (part->lost_) return nullptr;
  part->name_ = name;
  part->size_bytes_ = facts.st_size;
  return part;
}

std::shared_ptr<Part> Part::resume(PartOwner& owner, const std::shared_ptr<Folder>& folder,
                                   const Entry& entry) {
  const std::string name = part_name_for(entry.name, folder->medium(), true);
  for (const MonoTime start = mono_now();; std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
    Claim claim{};
    if (auto part = open_named(owner, folder, name, 0, claim)) {
      const std::lock_guard lock(part->mutex_);
      part->lasting_ = true;
      part->inherited_bytes_ = std::min(part->size_bytes_, entry.size_bytes);
      if (!part->check_held()) return nullptr;
      if (part->size_bytes_ > entry.size_bytes &&
          ftruncate(part->file(), static_cast<off_t>(entry.size_bytes)) != 0)
        return nullptr;
      part->size_bytes_ = part->inherited_bytes_;
      // Its age starts again.
      futimens(part->file(), nullptr);
      return part;
    }
    if (claim != Claim::busy) return nullptr;
    if (mono_now() - start > kPatienceForAPart) owner.has_waited = true;
    if (owner.has_waited) return nullptr;
  }
}

// Without a name, nothing is left even if the server is killed. NFS has no such files.
Result<std::shared_ptr<Part>> Part::create(PartOwner& owner, const std::shared_ptr<Folder>& folder,
                                           const Entry& entry, bool lasting) {
  std::shared_ptr<Part> part;
  if (!lasting && can_name_the_unnamed()) {
    if (Fd file(openat(folder->file(), ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)); file)
      part = std::make_shared<Part>(owner, folder, std::move(file), "");
  }
  if (!part) {
    VERBENA_TRY(folder->announce_part(lasting));
    const std::string name = part_name_for(entry.name, folder->medium(), lasting);
    Claim claim{};
    part = open_named(owner, folder, name, O_CREAT | O_EXCL, claim);
    if (!part) part = open_named(owner, folder, name, 0, claim);
    // Another client is sending a file of the same name.
    lasting = lasting && part;
    if (!part) part = open_named(owner, folder, random_part_name(), O_CREAT | O_EXCL, claim);
    if (!part) return system_failure();
  }
  VERBENA_TRY(part->reserve(entry));
  const std::lock_guard lock(part->mutex_);
  part->lasting_ = lasting;
  return part;
}

// A disk that is too small says so now, and not after an hour.
Result<> Part::reserve(const Entry& entry) {
  const std::lock_guard lock(mutex_);
  VERBENA_TRY(check_held());
  if (std::exchange(size_bytes_, 0) > 0 && ftruncate(file(), 0) != 0) return system_failure();
  if (entry.size_bytes <= kBlockBytes || entry.disk_bytes < entry.size_bytes ||
      folder_->medium() == Medium::memory)
    return {};
  const bool fits = fallocate(file(), FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(entry.size_bytes)) == 0 ||
                    (errno != ENOSPC && errno != EDQUOT && errno != EFBIG);
  return fits ? Result<>() : system_failure();
}

Result<> Part::check_held() const {
  return lost_ ? fail(Cause::failed, "this client fell silent, and another took the file over") : Result<>();
}

Result<> Part::write(std::uint64_t offset, Bytes bytes) {
  const std::lock_guard lock(mutex_);
  VERBENA_TRY(check_held());
  VERBENA_TRY(write_at(file(), offset, bytes));
  size_bytes_ = std::max(size_bytes_, offset + bytes.size());
  dirty_bytes_ += bytes.size();
  return write_back();
}

// Keeps little unwritten, so that the disk works while the rest arrives.
Result<> Part::write_back() {
  if (dirty_bytes_ < 32 * kMiB || folder_->medium() == Medium::memory) return {};
  dirty_bytes_ = 0;
  if (sync_file_range(file(), 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE) == 0) return {};
  // The kernel reports a failed write only once, so fsync would not.
  return errno == EIO || errno == ENOSPC || errno == EDQUOT ? system_failure() : Result<>();
}

Result<> Part::clear(Range hole) {
  hole.end = std::min(hole.end, inherited_bytes_);
  if (hole.begin >= hole.end) return {};
  VERBENA_ASSIGN(const bool empty, holds_only_zeros(file(), hole));
  if (empty) return {};
  const std::lock_guard lock(mutex_);
  VERBENA_TRY(check_held());
  if (fallocate(file(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(hole.begin),
                static_cast<off_t>(hole.size())) == 0)
    return {};
  const std::vector<std::byte> zeros(kBlockBytes);
  for (std::uint64_t at = hole.begin; at < hole.end; at += zeros.size())
    VERBENA_TRY(
        write_at(file(), at, std::span(zeros).first(std::min<std::uint64_t>(zeros.size(), hole.end - at))));
  return {};
}

Result<> Part::extend(std::uint64_t size_bytes) {
  const std::lock_guard lock(mutex_);
  VERBENA_TRY(check_held());
  // An earlier try may have reserved room beyond the end.
  if ((size_bytes_ != size_bytes || inherited_bytes_ > 0) &&
      ftruncate(file(), static_cast<off_t>(size_bytes)) != 0)
    return system_failure();
  return {};
}

Result<bool> Part::publish(const Entry& entry, bool overwrite) {
  const std::lock_guard lock(mutex_);
  VERBENA_TRY(check_held());
  lasting_ = false;
  VERBENA_TRY(folder_->stamp(file(), entry));
  return take_name(entry.name, overwrite);
}

void Part::discard() {
  const std::lock_guard lock(mutex_);
  if (!name_.empty()) unlinkat(folder_->file(), std::exchange(name_, "").c_str(), 0);
}

// Before Linux 6.10, only root may link by descriptor.
int Part::link_as(const std::string& name) const {
  static std::atomic<bool> by_descriptor = true;
  const int folder = folder_->file();
  if (!name_.empty()) return linkat(folder, name_.c_str(), folder, name.c_str(), 0);
  if (by_descriptor) {
    const int status = linkat(file(), "", folder, name.c_str(), AT_EMPTY_PATH);
    if (status == 0 || errno != ENOENT) return status;
    by_descriptor = false;
  }
  return linkat(AT_FDCWD, fmt::format("/proc/self/fd/{}", file()).c_str(), folder, name.c_str(),
                AT_SYMLINK_FOLLOW);
}

// Without `overwrite` no call replaces, so of two clients that race for a name, one is refused.
Result<bool> Part::take_name(const std::string& name, bool overwrite) {
  const int folder = folder_->file();
  if (name_.empty()) {
    if (link_as(name) == 0) return true;
    if (errno == EEXIST && overwrite) {
      const std::string hidden = random_part_name();
      if (link_as(hidden) == 0) name_ = hidden;
    }
  }
  if (!name_.empty()) {
    if (renameat2(folder, name_.c_str(), folder, name.c_str(), overwrite ? 0 : RENAME_NOREPLACE) == 0) {
      name_.clear();
      return true;
    }
    // NFS has no RENAME_NOREPLACE.
    if (!overwrite && link_as(name) == 0) {
      unlinkat(folder, std::exchange(name_, "").c_str(), 0);
      return true;
    }
  }
  if (errno != EEXIST) return system_failure();
  const Fd other = open_regular(folder, name);
  if (other && same_content(file(), other.get()).value_or(false)) return false;
  return name_is_taken();
}

}  // namespace verbena::probe::files
