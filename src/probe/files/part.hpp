#pragma once

#include <map>
#include <mutex>

#include "probe/files/folder.hpp"
#include "probe/files/link.hpp"

namespace verbena::probe::files {

class Part;

// The named parts that this server's clients are writing.
struct PartsInUse {
  std::mutex mutex;
  std::map<std::pair<dev_t, ino_t>, std::weak_ptr<Part>> by_inode;
};

// One client, as far as its parts need to know it.
struct PartOwner {
  PartsInUse& in_use;
  std::shared_ptr<const Pulse> pulse;
  std::atomic<bool> has_waited = false;  // in vain, for a part of another client
};

// A file on its way, without a name or under a hidden one. Any thread may call.
class Part {
 public:
  // What an earlier try left of a file; null if there is nothing to be had.
  static std::shared_ptr<Part> resume(PartOwner& owner, const std::shared_ptr<Folder>& folder,
                                      const Entry& entry);
  // An empty one. If it is `lasting`, it stays for the next try, unless it is published or discarded.
  static Result<std::shared_ptr<Part>> create(PartOwner& owner, const std::shared_ptr<Folder>& folder,
                                              const Entry& entry, bool lasting);
  Part(PartOwner& owner, std::shared_ptr<Folder> folder, Fd file, std::string name);
  Part(const Part&) = delete;
  Part& operator=(const Part&) = delete;
  ~Part();

  int file() const { return file_.get(); }
  // How far the earlier try reached. Ranges before that may be missing.
  std::uint64_t inherited_bytes() const { return inherited_bytes_; }

  Result<> write(std::uint64_t offset, Bytes bytes);
  Result<> clear(Range hole);
  Result<> extend(std::uint64_t size_bytes);
  // Gives it the entry's mode, time and name. False if a file with the same content took the name meanwhile.
  Result<bool> publish(const Entry& entry, bool overwrite);
  void discard();

 private:
  enum class Claim : std::uint8_t { ours, busy, unusable };
  static std::shared_ptr<Part> open_named(PartOwner& owner, const std::shared_ptr<Folder>& folder,
                                          const std::string& name, int flags, Claim& claim);
  Claim claim(const std::shared_ptr<Part>& self, bool made);
  void release();
  Result<> reserve(const Entry& entry);
  Result<> check_held() const;
  Result<> write_back();
  int link_as(const std::string& name) const;
  Result<bool> take_name(const std::string& name, bool overwrite);

  PartsInUse& in_use_;
  std::shared_ptr<const Pulse> pulse_;
  std::shared_ptr<Folder> folder_;
  Fd file_;
  std::mutex mutex_;
  std::string name_;  // empty while it has none that is this object's to remove
  std::optional<std::pair<dev_t, ino_t>> claimed_;
  bool lasting_ = false;
  bool lost_ = false;
  std::uint64_t inherited_bytes_ = 0;
  std::uint64_t size_bytes_ = 0;
  std::uint64_t dirty_bytes_ = 0;
};

}  // namespace verbena::probe::files
