#pragma once

#include <deque>

#include "transfer/protocol/fabric.hpp"
#include "transfer/protocol/outbox.hpp"

namespace verbena::transfer {

// Carries frames in order, over one queue pair or over TCP.
//
// A frame on the queue pair uses a credit, one for each receive buffer of the peer, and returns those that
// this end has reposted. The last credit is kept for a frame that returns some, or both ends could run out.
class Channel {
 public:
  explicit Channel(Outbox& outbox);
  Channel(Fabric& fabric, const Geometry& peer, unsigned copies_in_flight);

  std::size_t max_body_bytes() const { return max_body_bytes_; }

  // Whether a frame would leave now. Frames with payload wait for this, so that they are never queued.
  bool ready() const;
  bool ready_for_data() const { return ready() && (fabric_ == nullptr || sends_ < copies_in_flight_); }
  // Gives the position of the outbox until which `body` must stay valid; 0 if it was copied.
  std::uint64_t send_payload(const Frame& frame, Bytes body);
  // Waits in a queue if need be.
  void send_control(const Frame& frame, std::string_view body = {});

  bool ready_for_write() const { return !fault_ && writes_ < kMaxWrites; }
  void write(Bytes source, const Region& region, RemoteBuffer target);

  // Sends what is queued.
  void advance();
  // Those that no other frame has returned.
  void return_credits();
  void on_sent() { --sends_; }
  void on_written() { --writes_; }
  Result<> on_received(const Frame& frame);
  void repost_receive();

  // Why the queue pair took no more work, if so.
  const std::optional<std::string>& fault() const { return fault_; }

 private:
  bool slot_free() const;
  void post(Frame frame, Bytes body);
  void check(int errno_value, std::string_view call);

  Fabric* fabric_ = nullptr;  // or else
  Outbox* outbox_ = nullptr;
  Geometry own_;
  unsigned copies_in_flight_ = 0;
  std::size_t max_body_bytes_;
  unsigned max_credits_ = 0;
  unsigned credits_ = 0;
  unsigned owed_ = 0;
  unsigned sends_ = 0;
  unsigned writes_ = 0;
  std::deque<std::pair<Frame, std::string>> queue_;
  std::optional<std::string> fault_;
};

}  // namespace verbena::transfer
