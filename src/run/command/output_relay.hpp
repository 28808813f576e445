#pragma once

#include <termios.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "base/error.hpp"
#include "os/fd.hpp"

namespace verbena::run {

// Takes whole lines of the command's output. Each relay calls it from a thread of its own.
using OutputReader = std::function<void(std::string_view lines)>;

// Stands between a command and one of our own output streams, and passes on every byte at once. The command
// gets a terminal if the stream is one, and otherwise a pipe.
class OutputRelay {
 public:
  // One for each of stdout and stderr that is open; or one for both where they lead to the same file, which
  // keeps their order.
  static Result<std::vector<std::unique_ptr<OutputRelay>>> for_standard_streams();

  // In the child, between fork and exec.
  void redirect() const;
  // In the parent, once the child has started.
  void start(OutputReader reader);
  void copy_window_size() const;
  // Passes on what the command wrote before it ended. If it left processes behind that hold the stream, a
  // process of ours stays to pass on their output. Fails if output was lost, as on a full disk.
  Result<> finish();

 private:
  enum class Flow : std::uint8_t { moved, idle, ended };

  explicit OutputRelay(std::vector<int> streams) : streams_(std::move(streams)) {}
  Result<> open();
  Result<> open_terminal(const termios& modes);
  void relay_until_stopped();
  Flow relay_once();
  void copy_modes();
  void hand_over(std::string_view bytes);
  void leave_relay_behind();

  std::vector<int> streams_;  // ours, and so the command's
  Fd source_;
  Fd commands_end_;
  Fd stop_;
  bool is_terminal_ = false;
  termios modes_{};  // of the command's terminal, as last seen
  OutputReader reader_;
  std::vector<char> buffer_;
  std::string unfinished_line_;
  std::size_t bytes_read_ = 0;
  int write_error_ = 0;
  bool ended_ = false;
  std::thread thread_;
};

}  // namespace verbena::run
