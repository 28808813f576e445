#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "model/history.hpp"

namespace verbena {
struct Activity;
}

namespace verbena::history {

// Follows the jobs' activity from one listing to the next.
class ActivityEvents {
 public:
  // The queue pairs that have failed, stopped or gone on, and the jobs that began or ceased to send over TCP.
  std::vector<Event> observe(const std::shared_ptr<const Activity>& activity, WallTime now);
  // The jobs whose queue pairs moved on the device, as of the latest listing.
  Jobs senders(const std::string& device) const;

 private:
  void track_queue_pairs(WallTime now, std::vector<Event>& events);
  void track_tcp(WallTime now, std::vector<Event>& events);
  void find_senders();

  std::shared_ptr<const Activity> activity_;
  std::map<std::pair<std::string, std::uint32_t>, Event> troubled_;  // by device and number
  std::map<std::string, Event> over_tcp_;                            // by job
  std::map<std::string, Jobs> senders_;
};

}  // namespace verbena::history
