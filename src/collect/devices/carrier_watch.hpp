#pragma once

#include <optional>

#include "collect/devices/device_files.hpp"
#include "model/device.hpp"

namespace verbena {

// Some drivers take a port's state and rate from its netdev, and the kernel then logs "speed is unknown" at
// each question about a port whose netdev has none: on Linux 6.1 and older, that is any unplugged port. The
// netdev's carrier costs no such line, and tells when there is something new to ask.
class CarrierWatch {
 public:
  // Once for each sample, with the port as the last sample left it. True if that state and rate still hold;
  // otherwise they must be read.
  bool is_unchanged(DeviceFiles& files, const Reading<std::string>& driver, const Port& port);
  // Makes the next sample read them.
  void forget() { last_.reset(); }

 private:
  enum class Carrier : std::uint8_t { set_down, absent, present };

  static std::optional<Carrier> read(DeviceFiles& files, const std::string& netdev);

  std::optional<Carrier> last_;
};

}  // namespace verbena
