#include "probe/files/sweep.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sodium.h>
#include <sys/file.h>
#include <sys/utsname.h>

#include <cerrno>
#include <climits>

#include "base/condition.hpp"
#include "base/text.hpp"
#include "os/fd.hpp"
#include "os/files.hpp"
#include "probe/files/digest.hpp"

namespace verbena::probe::files {
namespace {

constexpr std::chrono::minutes kBriefRest(10);
constexpr std::chrono::days kLastingRest(3);

std::string hidden_name(const Digest& digest, std::size_t digits) {
  std::string name(kPartPrefix);
  for (const std::byte byte : std::span(digest).first(digits / 2))
    fmt::format_to(std::back_inserter(name), "{:02x}", static_cast<unsigned>(byte));
  return name;
}

std::string note_name(const std::string& path) {
  return hidden_name(digest_of(transfer::bytes_of(path), 0), kNoteDigits);
}

std::size_t digits_of(const std::string& part) { return part.size() - kPartPrefix.size(); }

bool has_rested(const struct stat& facts, Duration rest) {
  return facts.st_mtime <= std::chrono::system_clock::to_time_t(std::chrono::system_clock::now() - rest);
}

std::vector<std::string> parts_in(int folder) {
  std::vector<std::string> names;
  Fd own(openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  DIR* listing = own ? fdopendir(own.get()) : nullptr;
  if (listing == nullptr) return names;
  own.release();
  while (const dirent* found = readdir(listing)) {
    if (is_part_name(found->d_name)) names.emplace_back(found->d_name);
  }
  closedir(listing);
  return names;
}

// The folder may have been given a read-only mode since.
bool remove_part(int folder, const std::string& name) {
  if (unlinkat(folder, name.c_str(), 0) == 0) return true;
  struct stat facts{};
  if (errno != EACCES || fstat(folder, &facts) != 0 ||
      fchmodat(folder, ".", (facts.st_mode & 07777) | S_IWUSR, 0) != 0)
    return false;
  const bool removed = unlinkat(folder, name.c_str(), 0) == 0;
  return fchmodat(folder, ".", facts.st_mode & 07777, 0) == 0 && removed;
}

// Other servers may share the folder, and some mounts keep locks to one host. So its age counts too.
bool remove_if_abandoned(int folder, const std::string& name) {
  struct stat facts{};
  if (fstatat(folder, name.c_str(), &facts, AT_SYMLINK_NOFOLLOW) != 0) return errno == ENOENT;
  if (!has_rested(facts, digits_of(name) == kLastingDigits ? Duration(kLastingRest) : kBriefRest))
    return false;
  if (!S_ISREG(facts.st_mode) && !S_ISLNK(facts.st_mode)) return false;
  const Fd file(openat(folder, name.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  const bool unused =
      file ? flock(file.get(), LOCK_SH | LOCK_NB) == 0 || errno != EWOULDBLOCK : facts.st_uid == geteuid();
  return unused && remove_part(folder, name);
}

// True if no part is left. A note beneath the top is that of another server, whose folder this is.
bool clear_of_parts(int folder) {
  bool clear = true;
  for (const std::string& name : parts_in(folder)) {
    if (digits_of(name) != kNoteDigits && !remove_if_abandoned(folder, name)) clear = false;
  }
  return clear;
}

// Others may be able to write notes, so none leads out of the server's folder.
Fd open_noted(int top, std::string_view path) {
  Fd folder(openat(top, ".", O_PATH | O_CLOEXEC));
  while (folder && !path.empty()) {
    const std::string step(take_until(path, '/'));
    if (step == "..") return {};
    folder.reset(openat(folder.get(), step.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  }
  return folder;
}

void follow_note(int top, const std::string& name) {
  const Fd note(openat(top, name.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  struct stat facts{};
  if (!note || fstat(note.get(), &facts) != 0 || !S_ISREG(facts.st_mode)) return;
  const auto path = read_all(note.get(), (kMostDepth + 1) * (NAME_MAX + 1), name);
  if (!path) return;
  const Fd folder = open_noted(top, *path);
  if ((!folder || clear_of_parts(folder.get())) && has_rested(facts, kBriefRest))
    unlinkat(top, name.c_str(), 0);
}

}  // namespace

// Where other hosts write too and may not see this one's locks, each host has its own parts.
std::string part_name_for(std::string_view name, Medium medium, bool lasting) {
  utsname host{};
  if (medium == Medium::other) uname(&host);
  const std::string owned = fmt::format("{}/{}", &host.nodename[0], name);
  return hidden_name(digest_of(transfer::bytes_of(owned), 0), lasting ? kLastingDigits : kBriefDigits);
}

std::string random_part_name() {
  Digest random{};
  randombytes_buf(random.data(), random.size());
  return hidden_name(random, kBriefDigits);
}

Result<> write_note(int top, const std::string& path) {
  const std::string name = note_name(path);
  unlinkat(top, name.c_str(), 0);
  const Fd note(openat(top, name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600));
  if (note) return write_at(note.get(), 0, transfer::bytes_of(path));
  // Another thread has just written it, or another user's server has one.
  return errno == EEXIST ? Result<>() : system_failure();
}

void retire_note(int top, const std::string& path, int folder) {
  const std::string name = note_name(path);
  struct stat facts{};
  if (fstatat(top, name.c_str(), &facts, AT_SYMLINK_NOFOLLOW) == 0 && clear_of_parts(folder))
    unlinkat(top, name.c_str(), 0);
}

void sweep_parts(const std::stop_token& stop, int top) {
  for (; !stop.stop_requested(); sleep_unless_stopped(stop, kBriefRest)) {
    for (const std::string& name : parts_in(top)) {
      if (digits_of(name) == kNoteDigits) {
        follow_note(top, name);
      } else {
        remove_if_abandoned(top, name);
      }
    }
  }
}

}  // namespace verbena::probe::files
