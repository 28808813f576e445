#pragma once

#include <sys/types.h>

#include "os/fd.hpp"
#include "transfer/protocol/frame.hpp"

namespace verbena::transfer {

// Sends without a copy: the pages go through a pipe into the socket, which reads them until the peer has the
// bytes. So it serves only bodies that stay unchanged until they are acknowledged.
class PageLender {
 public:
  explicit PageLender(bool enabled) : enabled_(enabled) {}

  // No eager message, whose buffer is given back as soon as it is written, is as large.
  bool wants(Bytes body) const { return enabled_ && body.size() >= kLeastBytes; }
  // The stream's next bytes that are in the pipe already. Nothing else may be sent before them.
  std::size_t held_bytes() const { return held_bytes_; }

  // Takes the start of `body`, if it holds nothing. Where that cannot be done it wants no more.
  void take(Bytes body);
  // As send(2), for at most `bytes` of what it holds.
  ssize_t send(int socket, std::size_t bytes);

 private:
  static constexpr std::size_t kLeastBytes = 2 * kMaxEagerBytes;

  bool open_pipe();

  bool enabled_;
  Fd reader_;
  Fd writer_;
  std::size_t held_bytes_ = 0;
};

}  // namespace verbena::transfer
