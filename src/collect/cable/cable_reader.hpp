#pragma once

#include <atomic>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "collect/cable/lldp.hpp"
#include "collect/devices/discovery.hpp"
#include "collect/source.hpp"
#include "os/subprocess.hpp"

namespace verbena {

// The slow readings of one device: its modules, the far ends of its cables, and its label.
class CableReader {
 public:
  CableReader(DeviceLocation location, CollectOptions options);

  // From the discovery lane. True if read() has something to do.
  bool request(Parts parts, bool link_changed);
  // On the device's own lane for cables, with what has just been read of it.
  void read(const Device& device);
  // From any thread.
  void fill(Device& device, bool stuck) const;

 private:
  struct Watch {
    Cable cable;
    bool is_new = true;
    std::optional<std::string> down_reason;  // at the last reading
    unsigned silences = 0;                   // readings in a row at which no module has answered
    LldpListener listener;
  };

  void read_cables(const Device& device, bool all);
  void read_cable(const Device& device, const Port& port, const Netdev* netdev, bool all, Watch& watch);
  void read_module(const Device& device, const Port& port, const Netdev* netdev, bool up, Cable& cable);
  bool has_link(const Port& port, const Netdev* netdev) const;

  const DeviceLocation location_;
  const CollectOptions options_;
  std::atomic<unsigned> requested_{0};
  bool follows_link_ = false;
  bool link_changed_ = false;
  MonoTime next_for_change_;
  std::atomic<bool> at_label_{false};
  std::map<std::pair<unsigned, std::string>, Watch> watches_;  // by port and member
  SubprocessRunner runner_;
  Latest<std::vector<Cable>> cables_;
  Latest<AdapterLabel> label_;
};

}  // namespace verbena
