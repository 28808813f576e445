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

// A folder may have grown since it was counted.
double share_of(std::uint64_t done, std::uint64_t total) {
  return done >= total ? 1 : static_cast<double>(done) / static_cast<double>(total);
}

}  // namespace

void ProgressBar::wipe() {
  if (std::exchange(drawn_at_, std::nullopt)) draw_progress_line("");
}

// The time left goes by files or by bytes, whichever is further behind.
void ProgressBar::update(const probe::files::Amount& done, const std::optional<probe::files::Amount>& total) {
  constexpr std::size_t kWidth = 10;
  const MonoTime now = mono_now();
  if (done.bytes == 0 && done.files == 0) return;
  if (drawn_at_ && now - *drawn_at_ < std::chrono::milliseconds(100)) return;
  drawn_at_ = now;
  const double seconds = to_seconds(now - start_ + Duration(1));
  const std::string speed =
      format_bytes(static_cast<std::uint64_t>(static_cast<double>(done.bytes) / seconds)) + "/s";
  if (!total)
    return draw_progress_line(fmt::format("{} files  {}  {}", done.files, format_bytes(done.bytes), speed));
  // The file that is on its way counts too.
  const double share = std::min(share_of(done.bytes, total->bytes), share_of(done.files + 1, total->files));
  const double seconds_left = share > 0 ? std::min(seconds / share - seconds, 1e6) : 1e6;
  draw_progress_line(
      fmt::format("[{:<{}}] {:3.0f}%  {}/{} files  {} of {}  {}  {} left",
                  std::string(static_cast<std::size_t>(share * kWidth), '#'), kWidth, share * 100, done.files,
                  total->files, format_bytes(done.bytes), format_bytes(total->bytes), speed,
                  format_duration(std::chrono::ceil<std::chrono::seconds>(from_seconds(seconds_left)))));
}

}  // namespace verbena
