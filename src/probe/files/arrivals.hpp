#pragma once

#include <unordered_map>

#include "probe/files/incoming.hpp"

namespace verbena::probe::files {

// All that one send offers, from the offer to the last word. Any thread may call, within the limits below.
class Arrivals {
 public:
  // What has piled up for the thread that drives the connection.
  struct News {
    std::vector<Answer> answers;
    std::vector<std::string> log;
  };

  Arrivals(Intake& intake, std::shared_ptr<Folder> top, std::size_t window)
      : intake_(intake), top_(std::move(top)), window_(window) {}

  // One call at a time, in the order of the entries' numbers.
  Result<> offer(Offers offers);
  Result<> take(const Unpacked& message);
  bool has_batch();
  void store_batch();
  // Whether the last offer has come, and every entry has had its last word.
  bool is_complete();
  // After that: returns once the names are on disk.
  Result<> sync_names();
  News take_news();

 private:
  struct Open {
    std::shared_ptr<IncomingFile> file;
    std::shared_ptr<Folder> folder;  // the entry itself; null if it was refused
    std::shared_ptr<Open> parent;
    Entry entry;
    std::uint64_t number = 0;
    std::string refusal;    // of a folder
    std::size_t waits = 0;  // of a folder: its open entries, and one while more may be offered
    std::uint64_t files = 0;
    std::uint64_t bytes = 0;
    std::uint64_t refusals = 0;
  };
  using Finished = std::vector<std::shared_ptr<Open>>;

  Result<> offer_one(Entry entry, bool overwrite, std::vector<Answer>& answers);
  void leave_down_to(std::size_t depth);
  void settle(std::vector<Answer> answers);
  void close(const Answer& answer, Finished& finished);
  void leave(Finished finished);

  Intake& intake_;
  std::shared_ptr<Folder> top_;
  std::size_t window_;
  std::vector<std::shared_ptr<Open>> path_;  // offer()'s alone: the folders that the client is walking

  std::mutex mutex_;
  std::uint64_t offered_ = 0;
  bool all_offered_ = false;
  std::unordered_map<std::uint64_t, std::shared_ptr<Open>> open_;
  std::vector<std::shared_ptr<IncomingFile>> batch_;
  std::map<dev_t, std::shared_ptr<Folder>> disks_;  // a folder on each local disk whose names are not synced
  News news_;
};

}  // namespace verbena::probe::files
