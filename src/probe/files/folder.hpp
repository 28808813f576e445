#pragma once

#include <atomic>
#include <memory>

#include "os/fd.hpp"
#include "probe/files/disk.hpp"

namespace verbena::probe::files {

// The server's folder, or one beneath it. Each is opened by one name in its parent and without following a
// link, and so is all that is in it. That is why nothing can be written outside the server's folder.
class Folder : public std::enable_shared_from_this<Folder> {
 public:
  Folder() = default;
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  // Call it before any thread makes files, since it reads the umask.
  static Result<std::shared_ptr<Folder>> open_top(const std::string& path);
  // Makes the entry's folder in this one, or takes the one that is there.
  Result<std::shared_ptr<Folder>> enter(const Entry& entry, bool overwrite);
  // Gives it its mode and time, once all that is in it is stored.
  Result<> leave(const Entry& entry);
  // False if that link was there already.
  Result<bool> add_link(const Entry& entry, bool overwrite) const;
  // Gives an open file of this folder the mode and time of its entry.
  Result<> stamp(int file, const Entry& entry) const;
  bool is_stamped(const struct stat& facts, const Entry& entry) const;

  // Call it before a part gets a name here, so that the sweeper can find it.
  Result<> announce_part(bool lasting);

  int file() const { return file_.get(); }
  Medium medium() const { return medium_; }
  dev_t device() const { return device_; }
  // This send made it, so nothing need be looked for in it.
  bool is_new() const { return is_new_; }
  // Beneath the server's folder.
  std::string path_of(std::string_view name) const;

 private:
  Result<> adopt(Fd file);
  // True for the last client in it. The caller holds the lock of the visits.
  bool end_visit();
  mode_t mode_of(const Entry& entry) const;
  const Folder& top() const;

  Fd file_;
  std::shared_ptr<const Folder> parent_;
  std::string name_;
  dev_t device_ = 0;
  ino_t inode_ = 0;
  Medium medium_ = Medium::other;
  mode_t mode_ = 0;
  mode_t umask_ = 0;  // only the top has one: beneath it, modes are kept exactly
  bool is_new_ = false;
  bool is_visited_ = false;
  std::atomic<MonoTime> announced_at_{};
};

Failure name_is_taken();

}  // namespace verbena::probe::files
