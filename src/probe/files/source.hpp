#pragma once

#include <dirent.h>

#include <set>

#include "os/fd.hpp"
#include "probe/files/disk.hpp"

// What a client sends: the paths that were named, and all that is beneath them.
namespace verbena::probe::files {

struct Source {
  Entry entry;
  std::shared_ptr<const Source> parent;  // null for a path that was named
  std::string path;                      // as it was named
  Fd file;                               // of a folder, a stream or standard input
  std::uint64_t start = 0;               // another program may have read the start of standard input
  std::uint64_t inode = 0;
  std::optional<Error> failure;  // of one among several paths that were named

  // Its path on this host, for messages.
  std::string label() const;
  // A link is followed only where the user named it.
  Result<Fd> open() const;
  // Whether the open file is still the one of the entry, with that size and time.
  Result<> check_unchanged(int opened) const;
};
using SourcePointer = std::shared_ptr<const Source>;

Failure source_changed();

// Looks at each path. `name` replaces the name of the only one. Failures are invalid input, but a
// path that cannot be opened does not stop others.
Result<std::vector<SourcePointer>> find_sources(const std::vector<std::string>& paths,
                                                const std::string& name);

// Gives each folder before what is in it. It holds one open folder for each level, and no list of names.
class Walker {
 public:
  struct Step {
    SourcePointer source;
    std::optional<Error> failure;  // it cannot be read, or not all of it
    std::string_view left_out;     // or why it is not sent
  };

  // It does not enter `destination`, where it would find its own copies without end.
  Walker(std::vector<SourcePointer> roots, FolderIdentity destination);
  std::optional<Step> next();

 private:
  struct Closer {
    void operator()(DIR* listing) const { closedir(listing); }
  };
  struct Level {
    SourcePointer folder;
    std::unique_ptr<DIR, Closer> listing;
  };

  bool is_destination(int parent, const char* name) const;
  bool lies_in_a_copy(const Source& root) const;
  Step look_at(const char* name);
  Step enter(std::shared_ptr<Source> folder);

  std::vector<SourcePointer> roots_;
  std::set<std::string> root_names_;
  FolderIdentity destination_;
  std::size_t next_root_ = 0;
  std::vector<Level> levels_;
};

}  // namespace verbena::probe::files
