#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/snapshot.hpp"
#include "os/fd.hpp"

namespace verbena {

struct LldpAnnouncement {
  Neighbour neighbour;
  bool is_named = false;  // a switch is, and the firmware of a NIC is not
  Duration lifetime{};    // 0 withdraws it
};

// What follows the Ethernet header. None if the three fields that must come first do not.
std::optional<LldpAnnouncement> parse_lldp_frame(std::string_view frame);

// The output of `lldpcli -f json0 show neighbors details`.
Result<NeighboursByNetdev> parse_lldpd_neighbours(std::string_view json);
Result<NeighboursByNetdev> ask_lldpd(Duration timeout);

// Hears the frames that reach one netdev, and sends none.
class LldpListener {
 public:
  // Starts to listen if it does not yet, and takes in what has come since the last call.
  Result<Neighbour> listen(const std::string& netdev);

  void hear(LldpAnnouncement announcement, MonoTime time);
  const Neighbour* neighbour(MonoTime now) const { return now < expires_ ? &heard_.neighbour : nullptr; }

 private:
  void drain();

  Fd socket_;
  unsigned index_ = 0;  // of the netdev
  LldpAnnouncement heard_;
  MonoTime expires_;
};

}  // namespace verbena
