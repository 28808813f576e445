#pragma once

#include <deque>

#include "transfer/protocol/frame.hpp"

namespace verbena::transfer {

// Frames on their way into the TCP stream. A position counts bytes since the connection began.
class Outbox {
 public:
  void add(const Frame& frame, std::string_view body);
  // A large body is not copied: it must stay valid until written() reaches the position that this gives.
  std::uint64_t add_borrowed(const Frame& frame, Bytes body);

  // Fills `pieces` with what is to be written next, and gives how many it filled.
  std::size_t gather(std::span<Bytes> pieces) const;
  // What is to be written next, if that is the rest of a body that is still borrowed.
  Bytes borrowed_front() const;
  void consume(std::size_t bytes);

  std::uint64_t written() const { return written_; }
  std::uint64_t backlog_bytes() const { return end_ - written_; }
  bool empty() const { return end_ == written_; }

  // Copies the bodies that are borrowed, so that their owners can have them back.
  void stop_borrowing();
  // For a stream that has ended.
  void discard();

 private:
  // Room for a header and a small body, which then leave as one piece.
  static constexpr std::size_t kHeadBytes = 128;

  struct Entry {
    std::array<std::byte, kHeadBytes> head;
    std::size_t head_bytes = 0;
    Bytes borrowed;
    std::string owned;

    Bytes body() const { return owned.empty() ? borrowed : bytes_of(owned); }
  };

  std::deque<Entry> entries_;
  std::size_t front_written_ = 0;
  std::uint64_t written_ = 0;
  std::uint64_t end_ = 0;
};

}  // namespace verbena::transfer
