#pragma once

#include <atomic>
#include <thread>

#include "probe/files/sender.hpp"
#include "probe/files/source.hpp"

namespace verbena::probe::files {

// Counts what a send has to do. Folders are walked on a thread, so that the send need not wait.
class Census {
 public:
  Census(const std::vector<SourcePointer>& roots, const FolderIdentity& destination);
  // Unknown until the walk has ended, and for ever with a stream.
  std::optional<Amount> total() const;

 private:
  void count(const std::stop_token& stop, Walker walker);

  Amount total_;
  std::atomic<bool> counted_ = false;
  std::jthread thread_;
};

}  // namespace verbena::probe::files
