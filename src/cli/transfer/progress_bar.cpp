#include "cli/transfer/progress_bar.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "base/units.hpp"
#include "os/files.hpp"

namespace verbena {
namespace {

// A line that wraps could not be redrawn.
void draw_progress_line(std::string line) {
  winsize window{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 && line.size() >= window.ws_col) {
    line.resize(window.ws_col - 1U);
  }
  static_cast<void>(write_all(STDERR_FILENO, "\r" + line + "\x1b[K", "standard error"));
}

}  // namespace

ProgressBar::~ProgressBar() {
  if (drawn_at_) draw_progress_line("");
}

void ProgressBar::update(std::uint64_t done_bytes, std::optional<std::uint64_t> total_bytes) {
  constexpr std::size_t kWidth = 24;
  const MonoTime now = mono_now();
  if (drawn_at_ && now - *drawn_at_ < std::chrono::milliseconds(100)) return;
  drawn_at_ = now;
  const double rate = static_cast<double>(done_bytes) / to_seconds(now - start_ + Duration(1));
  const std::string speed = format_bytes(static_cast<std::uint64_t>(rate)) + "/s";
  if (total_bytes.value_or(0) == 0) return draw_progress_line(format_bytes(done_bytes) + "  " + speed);
  const double share = static_cast<double>(done_bytes) / static_cast<double>(*total_bytes);
  const double seconds_left = std::min(static_cast<double>(*total_bytes - done_bytes) / rate, 1e6);
  draw_progress_line(fmt::format(
      "[{:<{}}] {:3.0f}%  {} of {}  {}  {} left", std::string(static_cast<std::size_t>(share * kWidth), '#'),
      kWidth, share * 100, format_bytes(done_bytes), format_bytes(*total_bytes), speed,
      format_duration(std::chrono::ceil<std::chrono::seconds>(from_seconds(seconds_left)))));
}

}  // namespace verbena
