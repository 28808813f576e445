#pragma once

#include <memory>

#include "transfer/protocol/frame.hpp"

namespace verbena::transfer {

// Cuts the TCP stream into frames. The body of a DATA frame is read straight into the user's buffer.
class Inbox {
 public:
  class Handler {
   public:
    virtual Result<> on_stream_frame(const Frame& frame, Bytes body) = 0;
    // Where the body of a DATA frame belongs. on_stream_data follows once it is all there.
    virtual Result<std::byte*> place_stream_data(const Frame& frame) = 0;
    virtual void on_stream_data(const Frame& frame) = 0;

   protected:
    ~Handler() = default;
  };

  // Where to read to, in order. While DATA is expected, little is read ahead, since that would be copied.
  std::array<std::span<std::byte>, 2> buffers(bool data_expected);
  Result<> commit(std::size_t bytes, Handler& handler);
  // Drops what is buffered, and lets go of the user's buffer. It may be called from a handler.
  void stop();

 private:
  static constexpr std::size_t kCapacity = 2 * (kHeaderBytes + kMaxEagerBytes);

  Result<bool> take_frame(Handler& handler);
  void note_data(std::size_t bytes, Handler& handler);

  std::unique_ptr<std::byte[]> staging_ = std::make_unique_for_overwrite<std::byte[]>(kCapacity);
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::size_t frame_bytes_ = kHeaderBytes;  // of the frame at begin_, as far as is known
  Frame data_frame_;
  std::span<std::byte> data_left_;
};

}  // namespace verbena::transfer
