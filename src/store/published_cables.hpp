#pragma once

#include <string>

#include "model/snapshot.hpp"

// Whoever can read the module or the far end of an InfiniBand port can also reconfigure the adapter or the
// fabric. So a short run as root reads them, and leaves a snapshot for the agent and for other users.
namespace verbena {

inline const std::string kPublishedCables = "/run/verbena-cables/cables.json";

bool is_for_root_to_read(const Device& device);
Result<> publish_cables(Snapshot snapshot, const std::string& path = kPublishedCables);

class PublishedCables {
 public:
  explicit PublishedCables(std::string path = kPublishedCables) : path_(std::move(path)) {}

  // Gives a live snapshot's devices the cables that were published lately, where it could not read them.
  void add_to(Snapshot& snapshot);

 private:
  std::string path_;
  MonoTime next_load_;
  Snapshot published_;
};

}  // namespace verbena
