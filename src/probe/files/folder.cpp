#include "probe/files/folder.hpp"

#include <fcntl.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <map>
#include <mutex>

#include "probe/files/sweep.hpp"

namespace verbena::probe::files {
namespace {

std::array<timespec, 2> times_of(const Entry& entry) {
  return {{{.tv_nsec = UTIME_OMIT},
           {.tv_sec = static_cast<time_t>(entry.seconds), .tv_nsec = static_cast<long>(entry.nanoseconds)}}};
}

// Some file systems have no modes or times, and what was there already may be another user's.
Result<> if_permitted(int status) {
  if (status == 0 || errno == EPERM || errno == EACCES || errno == EOPNOTSUPP || errno == ENOSYS) return {};
  return system_failure();
}

// How many clients are in each folder. Only the last may make it read-only.
struct Visits {
  std::mutex mutex;
  std::map<std::pair<dev_t, ino_t>, unsigned> counts;
};

Visits& visits() {
  static auto* const all = new Visits;  // Never destroyed, since threads may outlive main.
  return *all;
}

}  // namespace

Folder::~Folder() {
  const std::lock_guard lock(visits().mutex);
  end_visit();
}

bool Folder::end_visit() {
  const std::pair key(device_, inode_);
  return std::exchange(is_visited_, false) && --visits().counts[key] == 0 && visits().counts.erase(key) > 0;
}

Failure name_is_taken() {
  return fail(Cause::failed, "it exists already, and differs; --overwrite replaces it");
}

Result<std::shared_ptr<Folder>> Folder::open_top(const std::string& path) {
  auto top = std::make_shared<Folder>();
  Fd file(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!file || faccessat(file.get(), ".", W_OK | X_OK, AT_EACCESS) != 0)
    return invalid(errno_error(errno, path).message);
  VERBENA_TRY(top->adopt(std::move(file)));
  top->umask_ = umask(077);
  umask(top->umask_);
  return top;
}

Result<> Folder::adopt(Fd file) {
  struct stat facts{};
  if (!file || fstat(file.get(), &facts) != 0) return system_failure();
  file_ = std::move(file);
  device_ = facts.st_dev;
  inode_ = facts.st_ino;
  mode_ = facts.st_mode & 07777;
  medium_ = parent_ && parent_->device_ == device_ ? parent_->medium_ : medium_of(file_.get());
  return {};
}

Result<std::shared_ptr<Folder>> Folder::enter(const Entry& entry, bool overwrite) {
  const char* name = entry.name.c_str();
  // Until it is left, its owner must be able to fill it.
  const mode_t mode = mode_of(entry) | S_IRWXU;
  auto child = std::make_shared<Folder>();
  child->parent_ = shared_from_this();
  child->name_ = entry.name;
  child->is_new_ = mkdirat(file(), name, mode) == 0;
  if (!child->is_new_ && errno != EEXIST) return system_failure();
  if (struct stat there{};
      !child->is_new_ && fstatat(file(), name, &there, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISDIR(there.st_mode)) {
    if (!overwrite)
      return fail(Cause::failed, "it exists already, and is no folder; --overwrite replaces it");
    if (unlinkat(file(), name, 0) != 0 || mkdirat(file(), name, mode) != 0) return system_failure();
  }
  if (!child->is_new_ && faccessat(file(), name, R_OK, AT_EACCESS) != 0)
    VERBENA_TRY(if_permitted(fchmodat(file(), name, mode, AT_SYMLINK_NOFOLLOW)));
  VERBENA_TRY(child->adopt(Fd(openat(file(), name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC))));
  {
    const std::lock_guard lock(visits().mutex);
    ++visits().counts[{child->device_, child->inode_}];
    child->is_visited_ = true;
  }
  // Another client may have left it since its mode was read.
  if (!child->is_new_ || (child->mode_ & 01777) != mode)
    VERBENA_TRY(if_permitted(fchmod(child->file(), mode | (child->mode_ & S_ISGID))));
  return child;
}

Result<> Folder::leave(const Entry& entry) {
  if (!is_new_ || announced_at_.load() != MonoTime()) retire_note(top().file(), path_of(""), file());
  if (const std::lock_guard lock(visits().mutex); end_visit()) {
    // A folder that hands its group down goes on doing so.
    if (const mode_t mode = parent_->mode_of(entry); (mode & S_IRWXU) != S_IRWXU)
      VERBENA_TRY(if_permitted(fchmod(file(), mode | (mode_ & S_ISGID))));
  }
  VERBENA_TRY(if_permitted(futimens(file(), times_of(entry).data())));
  return medium_ == Medium::other || medium_ == Medium::overlay ? sync_folder(file()) : Result<>();
}

Result<bool> Folder::add_link(const Entry& entry, bool overwrite) const {
  const char* name = entry.name.c_str();
  bool changed = true;
  if (symlinkat(entry.target.c_str(), file(), name) != 0) {
    if (errno != EEXIST) return system_failure();
    std::array<char, PATH_MAX> target{};
    const ssize_t size = readlinkat(file(), name, target.data(), target.size());
    changed = size < 0 || entry.target != std::string_view(target.data(), size);
    if (changed && !overwrite) return name_is_taken();
    if (changed) {
      const std::string part = random_part_name();
      if (symlinkat(entry.target.c_str(), file(), part.c_str()) != 0) return system_failure();
      if (renameat(file(), part.c_str(), file(), name) != 0) {
        const Failure failure = system_failure();
        unlinkat(file(), part.c_str(), 0);
        return failure;
      }
    }
  }
  VERBENA_TRY(if_permitted(utimensat(file(), name, times_of(entry).data(), AT_SYMLINK_NOFOLLOW)));
  return changed;
}

mode_t Folder::mode_of(const Entry& entry) const {
  return entry.mode & (entry.kind == Kind::folder ? 01777U : 0777U) & ~umask_;
}

Result<> Folder::stamp(int file, const Entry& entry) const {
  VERBENA_TRY(if_permitted(fchmod(file, mode_of(entry))));
  return entry.kind == Kind::stream ? Result<>() : if_permitted(futimens(file, times_of(entry).data()));
}

bool Folder::is_stamped(const struct stat& facts, const Entry& entry) const {
  const timespec time = times_of(entry)[1];
  return (facts.st_mode & 0777) == mode_of(entry) && facts.st_mtim.tv_sec == time.tv_sec &&
         facts.st_mtim.tv_nsec == time.tv_nsec;
}

// Another send that leaves this folder may remove the note, so it is renewed.
Result<> Folder::announce_part(bool lasting) {
  const MonoTime now = mono_now();
  const MonoTime before = announced_at_;
  if (!parent_ || (!lasting && before != MonoTime() && now - before < std::chrono::minutes(1))) return {};
  announced_at_ = now;
  return write_note(top().file(), path_of(""));
}

const Folder& Folder::top() const {
  const Folder* folder = this;
  while (folder->parent_) folder = folder->parent_.get();
  return *folder;
}

std::string Folder::path_of(std::string_view name) const {
  std::string path(name);
  for (const Folder* folder = this; folder->parent_; folder = folder->parent_.get())
    path.insert(0, folder->name_ + "/");
  return path;
}

}  // namespace verbena::probe::files
