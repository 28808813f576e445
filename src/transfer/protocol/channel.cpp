#include "transfer/protocol/channel.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "transfer/result.hpp"

namespace verbena::transfer {
namespace {

// Large enough that a frame's system calls cost little, and small enough that other frames get between.
constexpr std::size_t kStreamBodyBytes = std::size_t{1} << 20;
// Payload is added to the outbox only below this.
constexpr std::uint64_t kStreamBacklogBytes = std::uint64_t{256} << 10;

}  // namespace

Channel::Channel(Outbox& outbox) : outbox_(&outbox), max_body_bytes_(kStreamBodyBytes) {}

Channel::Channel(Fabric& fabric, const Geometry& peer, unsigned copies_in_flight)
    : fabric_(&fabric),
      own_(fabric.geometry()),
      copies_in_flight_(copies_in_flight),
      max_body_bytes_(std::min(own_.slot_bytes, peer.slot_bytes) - kHeaderBytes),
      max_credits_(peer.receive_slots),
      credits_(peer.receive_slots) {}

bool Channel::slot_free() const {
  return !fault_ && sends_ < own_.send_slots && credits_ > (owed_ > 0 ? 0U : 1U);
}

bool Channel::ready() const {
  return fabric_ != nullptr ? queue_.empty() && slot_free() : outbox_->backlog_bytes() < kStreamBacklogBytes;
}

std::uint64_t Channel::send_payload(const Frame& frame, Bytes body) {
  if (fabric_ == nullptr) return outbox_->add_borrowed(frame, body);
  post(frame, body);
  return 0;
}

void Channel::send_control(const Frame& frame, std::string_view body) {
  if (fabric_ == nullptr) {
    outbox_->add(frame, body);
  } else if (ready()) {
    post(frame, bytes_of(body));
  } else {
    queue_.emplace_back(frame, body);
  }
}

void Channel::write(Bytes source, const Region& region, RemoteBuffer target) {
  ++writes_;
  check(fabric_->post_write(source, region, target), "ibv_post_send");
}

void Channel::advance() {
  for (; !queue_.empty() && slot_free(); queue_.pop_front()) {
    post(queue_.front().first, bytes_of(queue_.front().second));
  }
}

void Channel::return_credits() {
  if (owed_ >= own_.receive_slots / 2U && slot_free()) post({.type = FrameType::credit}, {});
}

Result<> Channel::on_received(const Frame& frame) {
  if (credits_ + frame.credits > max_credits_) return violation("more credits were returned than were used");
  if (owed_ >= own_.receive_slots) return violation("a frame was sent without a credit");
  credits_ += frame.credits;
  return {};
}

void Channel::repost_receive() {
  check(fabric_->repost_receive(), "ibv_post_recv");
  ++owed_;
}

void Channel::post(Frame frame, Bytes body) {
  frame.body_bytes = static_cast<std::uint32_t>(body.size());
  frame.credits = static_cast<std::uint16_t>(std::exchange(owed_, 0));
  std::byte* slot = fabric_->send_slot();
  encode_header(frame, slot);
  std::copy(body.begin(), body.end(), slot + kHeaderBytes);
  --credits_;
  ++sends_;
  check(fabric_->post_send(kHeaderBytes + body.size()), "ibv_post_send");
}

void Channel::check(int errno_value, std::string_view call) {
  if (errno_value != 0 && !fault_) fault_ = errno_error(errno_value, call).message;
}

}  // namespace verbena::transfer
