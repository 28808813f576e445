#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/kernel_event.hpp"
#include "os/root.hpp"

namespace verbena {

// One record of /dev/kmsg. None if it is routine, names no device, or was written by a program.
std::optional<KernelEvent> parse_kernel_record(std::string_view record);

// Follows the kernel's log, and keeps the latest events of each kind and device.
class KernelLog {
 public:
  static constexpr std::size_t kMostAlike = 8;
  static constexpr std::size_t kMostEvents = 1024;

  // Takes in what has been logged since the last call.
  Result<> read(const Root& root);
  void add(std::string_view record);
  const std::vector<KernelEvent>& events() const { return events_; }

 private:
  Fd file_;
  std::vector<KernelEvent> events_;
};

}  // namespace verbena
