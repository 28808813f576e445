#include "probe/files/source.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <cerrno>
#include <climits>
#include <cstdlib>
#include <set>

#include "base/text.hpp"

namespace verbena::probe::files {
namespace {

void describe_source(Source& source, Kind kind, const struct stat& facts) {
  Entry& entry = source.entry;
  entry.kind = kind;
  entry.mode = facts.st_mode & 01777;
  entry.seconds = static_cast<std::uint64_t>(facts.st_mtim.tv_sec);
  entry.nanoseconds = static_cast<std::uint32_t>(facts.st_mtim.tv_nsec);
  source.inode = facts.st_ino;
  if (kind != Kind::file) return;
  entry.size_bytes = facts.st_size - source.start;
  entry.disk_bytes = std::min<std::uint64_t>(entry.size_bytes, facts.st_blocks * std::uint64_t{512});
}

// Files in /proc and /sys have no blocks, and a size that is not that of their content.
bool has_true_size(int file, const struct stat& facts) {
  if (facts.st_blocks > 0 || facts.st_size > getpagesize()) return true;
  std::vector<std::byte> buffer(facts.st_size + 1);
  const auto content = read_at(file, 0, buffer);
  return content && content->size() + 1 == buffer.size();
}

std::string last_step_of(std::string_view path) {
  path = path.substr(0, path.find_last_not_of('/') + 1);
  return std::string(path.substr(path.rfind('/') + 1));
}

std::string own_name_of(const std::string& path) {
  std::string name = last_step_of(path);
  std::array<char, PATH_MAX> resolved{};
  if ((name != "." && name != "..") || realpath(path.c_str(), resolved.data()) == nullptr) return name;
  return last_step_of(resolved.data());
}

Result<SourcePointer> find_source(const std::string& path, const std::string& name, bool is_alone) {
  const bool standard_input = path == "-";
  if (standard_input && name.empty())
    return invalid("standard input needs a name: send it alone, with --name");
  auto source = std::make_shared<Source>();
  source->path = standard_input ? "standard input" : path;
  Fd file(standard_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                         : ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  struct stat facts{};
  if (!file || fstat(file.get(), &facts) != 0) {
    if (is_alone) return invalid(errno_error(errno, source->path).message);
    source->failure = system_failure().value();
    return source;
  }
  source->entry.name = name.empty() ? own_name_of(path) : name;
  VERBENA_TRY(check_top_name(source->entry.name));
  if (S_ISDIR(facts.st_mode)) {
    if (standard_input) return invalid("standard input is a folder; give its path");
    describe_source(*source, Kind::folder, facts);
  } else if (S_ISREG(facts.st_mode) && has_true_size(file.get(), facts)) {
    source->start = std::clamp<off_t>(lseek(file.get(), 0, SEEK_CUR), 0, facts.st_size);
    describe_source(*source, Kind::file, facts);
  } else {
    describe_source(*source, Kind::stream, facts);
    if (!S_ISREG(facts.st_mode)) source->entry.mode = 0644;
  }
  // More paths can be named than a process may have open.
  if (standard_input || source->entry.kind == Kind::stream) source->file = std::move(file);
  return source;
}

}  // namespace

Failure source_changed() { return fail(Cause::failed, "it changed while it was being sent"); }

std::string Source::label() const {
  if (!parent) return path;
  std::string above = parent->label();
  return above.append(above.ends_with('/') ? "" : "/").append(entry.name);
}

Result<Fd> Source::open() const {
  const auto open_with = [this](int flags) {
    flags |= O_RDONLY | O_CLOEXEC | O_NOCTTY | (entry.kind == Kind::folder ? O_DIRECTORY : 0);
    return parent ? openat(parent->file.get(), entry.name.c_str(), flags | O_NOFOLLOW)
                  : ::open(path.c_str(), flags);
  };
  // A pipe that took the file's place must not block. A lease of a file server is waited for.
  Fd opened(file ? fcntl(file.get(), F_DUPFD_CLOEXEC, 0) : open_with(O_NONBLOCK));
  if (!opened && errno == EWOULDBLOCK) opened.reset(open_with(0));
  if (!opened) return system_failure();
  return opened;
}

Result<> Source::check_unchanged(int opened) const {
  struct stat now{};
  if (fstat(opened, &now) != 0) return system_failure();
  const bool same = now.st_ino == inode &&
                    static_cast<std::uint64_t>(now.st_size) == start + entry.size_bytes &&
                    static_cast<std::uint64_t>(now.st_mtim.tv_sec) == entry.seconds &&
                    now.st_mtim.tv_nsec == entry.nanoseconds;
  return same ? Result<>() : source_changed();
}

Result<std::vector<SourcePointer>> find_sources(const std::vector<std::string>& paths,
                                                const std::string& name) {
  if (paths.size() > 1 && !name.empty()) return invalid("--name takes one path, not several");
  std::vector<SourcePointer> sources;
  std::set<std::string_view> names;
  for (const std::string& path : paths) {
    VERBENA_ASSIGN(sources.emplace_back(), find_source(path, name, paths.size() == 1));
    if (sources.back()->failure) continue;
    if (const std::string& taken = sources.back()->entry.name; !names.insert(taken).second)
      return invalid("two paths would both be " + quoted_text(taken) + " on the server");
  }
  return sources;
}

bool Walker::is_destination(int parent, const char* name) const {
  const Fd folder(openat(parent, name, O_PATH | O_DIRECTORY | O_CLOEXEC));
  return folder && !destination_.boot.empty() && identity_of(folder.get()) == destination_;
}

// Storing could then replace a part of it that has not been read yet.
bool Walker::lies_in_a_copy(const Source& root) const {
  std::array<char, PATH_MAX> resolved{};
  if (root.file || realpath(root.path.c_str(), resolved.data()) == nullptr) return false;
  for (std::string path = resolved.data(); path.size() > 1;) {
    const std::string name = last_step_of(path);
    path.resize(std::max<std::size_t>(path.rfind('/'), 1));
    if (root_names_.contains(name) && is_destination(AT_FDCWD, path.c_str())) return true;
  }
  return false;
}

Walker::Walker(std::vector<SourcePointer> roots, FolderIdentity destination)
    : roots_(std::move(roots)), destination_(std::move(destination)) {
  for (const SourcePointer& root : roots_) root_names_.insert(root->entry.name);
}

std::optional<Walker::Step> Walker::next() {
  while (!levels_.empty()) {
    errno = 0;
    if (const dirent* found = readdir(levels_.back().listing.get())) {
      const std::string_view name = found->d_name;
      if (name != "." && name != "..") return look_at(found->d_name);
      continue;
    }
    Step step{levels_.back().folder};
    if (errno != 0) step.failure = system_failure().value();
    levels_.pop_back();
    if (step.failure) return step;
  }
  if (next_root_ == roots_.size()) return std::nullopt;
  const SourcePointer& root = roots_[next_root_++];
  if (root->failure) return Step{root, root->failure};
  if (lies_in_a_copy(*root))
    return Step{root,
                Error{Cause::failed, "it is in the server's folder, where this send would write over it"}};
  if (root->entry.kind != Kind::folder) return Step{root};
  if (is_destination(AT_FDCWD, root->path.c_str()))
    return Step{root, Error{Cause::failed, "it is the server's own folder"}};
  return enter(std::make_shared<Source>(Source{.entry = root->entry, .path = root->path}));
}

Walker::Step Walker::look_at(const char* name) {
  const auto source = std::make_shared<Source>();
  source->parent = levels_.back().folder;
  source->entry.name = name;
  source->entry.depth = static_cast<std::uint16_t>(levels_.size());
  if (is_part_name(name)) return {source, {}, "it is an unfinished file of another send"};
  if (levels_.size() > kMostDepth)
    return {source, Error{Cause::failed, fmt::format("it is more than {} folders deep", kMostDepth)}};
  const int folder = source->parent->file.get();
  struct stat facts{};
  if (fstatat(folder, name, &facts, AT_SYMLINK_NOFOLLOW) != 0) return {source, system_failure().value()};
  if (S_ISREG(facts.st_mode)) {
    describe_source(*source, Kind::file, facts);
    return {source};
  }
  if (S_ISDIR(facts.st_mode)) {
    if (facts.st_ino == destination_.inode && is_destination(folder, name))
      return {source, {}, "it is the server's own folder"};
    describe_source(*source, Kind::folder, facts);
    return enter(source);
  }
  if (!S_ISLNK(facts.st_mode)) return {source, {}, "it is a device, a pipe or a socket"};
  std::array<char, PATH_MAX - 1> target;
  const ssize_t size = readlinkat(folder, name, target.data(), target.size());
  if (size <= 0) return {source, system_failure().value()};
  source->entry.target.assign(target.data(), size);
  describe_source(*source, Kind::link, facts);
  return {source};
}

// The listing has a descriptor of its own, so that its buffer goes before the folder's last file does.
Walker::Step Walker::enter(std::shared_ptr<Source> folder) {
  Result<Fd> opened = folder->open();
  if (!opened) return {folder, opened.error()};
  folder->file = std::move(*opened);
  Fd copy(fcntl(folder->file.get(), F_DUPFD_CLOEXEC, 0));
  std::unique_ptr<DIR, Closer> listing(copy ? fdopendir(copy.get()) : nullptr);
  if (!listing) return {folder, system_failure().value()};
  copy.release();
  levels_.push_back({folder, std::move(listing)});
  return {std::move(folder)};
}

}  // namespace verbena::probe::files
