#pragma once

#include <cstdint>
#include <optional>

#include "base/time.hpp"
#include "probe/files/sender.hpp"

namespace verbena {

// One line on standard error, redrawn ten times a second and wiped at the end.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { wipe(); }

  // Makes room for a message. The next update draws it again.
  void wipe();
  void update(const probe::files::Amount& done, const std::optional<probe::files::Amount>& total);

 private:
  MonoTime start_ = mono_now();
  std::optional<MonoTime> drawn_at_;
};

}  // namespace verbena
