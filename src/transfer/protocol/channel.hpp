#pragma once

#include <deque>

#include "transfer/protocol/fabric.hpp"
#include "transfer/protocol/outbox.hpp"

namespace verbena::transfer {

// Carries frames in order: over the queue pair while there is one, and over TCP after that.
//
// A frame on the queue pair uses a credit, one for each receive buffer of the peer, and returns those that
// this end has reposted. The last credit is kept for a frame that returns some, or both ends could run out.
class Channel {
 public:
  Channel(Fabric* fabric, const Geometry& peer, unsigned copies_in_flight);

  // Null once frames go over TCP.
  Fabric* fabric() const { return fabric_; }
  Outbox& outbox() { return outbox_; }
  const Outbox& outbox() const { return outbox_; }
  std::size_t max_body_bytes() const { return max_body_bytes_; }

  // Whether a frame would leave now. Frames with payload wait for this, so that they are never queued.
  bool ready() const;
  bool ready_for_data() const { return ready() && (fabric_ == nullptr || sends_ < copies_in_flight_); }
  // Gives the position of the outbox until which `body` must stay valid; 0 if it was copied.
  std::uint64_t send_payload(const Frame& frame, Bytes body);
  // Waits in a queue if need be.
  void send_control(const Frame& frame, std::string_view body = {});

  bool ready_for_write() const { return fabric_ != nullptr && !fault_ && writes_ < kMaxWrites; }
  void write(Bytes source, const Region& region, RemoteBuffer target);

  // Sends what is queued, and credits that no other frame has returned.
  void advance();
  void on_sent() { --sends_; }
  void on_written() { --writes_; }
  Result<> on_received(const Frame& frame);
  void repost_receive();

  // Why the queue pair took no more work, if so.
  const std::optional<std::string>& fault() const { return fault_; }
  // Fences the queue pair, and drops what was queued for it.
  void leave_fabric();

 private:
  bool slot_free() const;
  void post(Frame frame, Bytes body);
  void check(int errno_value, std::string_view call);

  Fabric* fabric_;
  Geometry own_;
  unsigned copies_in_flight_;
  std::size_t max_body_bytes_;
  unsigned max_credits_;
  unsigned credits_;
  unsigned owed_ = 0;
  unsigned sends_ = 0;
  unsigned writes_ = 0;
  std::deque<std::pair<Frame, std::string>> queue_;
  std::optional<std::string> fault_;
  Outbox outbox_;
};

}  // namespace verbena::transfer
