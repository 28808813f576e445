#pragma once

#include <cstdint>
#include <optional>

#include "base/time.hpp"

namespace verbena {

// One line on standard error, redrawn ten times a second and wiped at the end.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  void update(std::uint64_t done_bytes, std::optional<std::uint64_t> total_bytes);

 private:
  MonoTime start_ = mono_now();
  std::optional<MonoTime> drawn_at_;
};

}  // namespace verbena
