#pragma once

#include "os/fd.hpp"
#include "transfer/protocol/frame.hpp"
#include "transfer/result.hpp"
#include "transfer/tcp/waiter.hpp"

namespace verbena::transfer {

// The TCP connection during set-up, when frames are small and take turns. It never reads past a frame, so
// that the engine can take over the socket.
class SetupStream {
 public:
  explicit SetupStream(Fd socket) : socket_(std::move(socket)) {}

  int descriptor() const { return socket_.get(); }
  Fd release() { return std::move(socket_); }

  // A failure shows at the next read, which may also bring the peer's reason.
  void write(FrameType type, std::string_view body);
  // Tells the peer, and gives the error back.
  Error refuse(Error error);

  // Empty until the whole frame is there. The peer's ABORT is an error.
  template <class Record>
  Result<std::optional<Record>> try_read(FrameType type) {
    const Result<std::optional<std::string>> body = try_read_body(type);
    VERBENA_PASS(body);
    if (!*body) return std::optional<Record>();
    std::optional<Record> record = decode<Record>(bytes_of(**body));
    if (!record) return refuse(malformed_body(type));
    return record;
  }

  template <class Record>
  Result<Record> read(FrameType type, const Waiter& waiter) {
    for (;;) {
      Result<std::optional<Record>> record = try_read<Record>(type);
      VERBENA_PASS(record);
      if (*record) return std::move(**record);
      VERBENA_PASS(await(type, waiter));
    }
  }

 private:
  Result<std::optional<std::string>> try_read_body(FrameType type);
  Result<bool> fill(std::size_t size);
  Result<> await(FrameType type, const Waiter& waiter) const;

  Fd socket_;
  std::string partial_;
};

}  // namespace verbena::transfer
