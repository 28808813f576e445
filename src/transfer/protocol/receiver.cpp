#include "transfer/protocol/receiver.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "transfer/result.hpp"

namespace verbena::transfer {
namespace {

void add_counts(ByteCounts& sum, const ByteCounts& part) {
  sum.rdma += part.rdma;
  sum.copied += part.copied;
  sum.tcp += part.tcp;
}

Error unasked(const Frame& frame) {
  return violation(fmt::format("{} of {} bytes at {} of message {} is repeated, or was not asked for",
                               to_string(frame.type), frame.size, frame.offset, frame.message));
}

}  // namespace

void Receiver::add(Request request, std::span<std::byte> buffer) {
  posted_.push_back({request, buffer});
  match();
}

bool Receiver::withdraw(Request request) {
  return std::erase_if(posted_, [request](const Posted& posted) { return posted.request == request; }) > 0;
}

void Receiver::refuse_posted(const Error& error) {
  for (const Posted& posted : posted_) common_.requests.finish(posted.request, error);
  posted_.clear();
}

std::optional<std::uint64_t> Receiver::next_size() const {
  return matched_ < messages_.size() ? std::optional(messages_[matched_].size) : std::nullopt;
}

ByteCounts Receiver::by_channel(std::uint64_t bytes) const {
  return common_.channel.fabric() != nullptr ? ByteCounts{.copied = bytes} : ByteCounts{.tcp = bytes};
}

Result<> Receiver::admit(const Frame& frame, std::uint64_t eager_bytes) {
  if (frame.message != seen()) {
    return violation(
        fmt::format("message {} is repeated or out of order: {} was due", frame.message, seen()));
  }
  window_bytes_ += eager_bytes;
  if (seen() - acknowledged_ >= kWindowMessages || window_bytes_ > kWindowBytes) {
    return violation("more was sent than the window allows");
  }
  return {};
}

Result<> Receiver::on_eager(const Frame& frame, Bytes body) {
  VERBENA_PASS(admit(frame, body.size()));
  if (messages_.empty() && !posted_.empty() && body.size() <= posted_.front().buffer.size()) {
    std::copy(body.begin(), body.end(), posted_.front().buffer.begin());
    deliver(posted_.front().request, by_channel(body.size()), true);
    posted_.pop_front();
    return {};
  }
  messages_.push_back({.size = body.size(),
                       .eager = true,
                       .payload = std::string(text_of(body)),
                       .arrived = by_channel(body.size()),
                       .asked_to = body.size()});
  match();
  return {};
}

Result<> Receiver::on_announce(const Frame& frame) {
  VERBENA_PASS(admit(frame, 0));
  messages_.push_back({.size = frame.size});
  match();
  return {};
}

void Receiver::match() {
  for (; matched_ < messages_.size() && !posted_.empty(); posted_.pop_front()) {
    Message& message = messages_[matched_];
    const Posted& posted = posted_.front();
    if (message.size > posted.buffer.size()) {
      common_.requests.finish(posted.request,
                              Error{Code::too_large, fmt::format("a message of {} bytes does not fit in {}",
                                                                 message.size, posted.buffer.size())});
      continue;
    }
    std::ranges::copy(bytes_of(message.payload), posted.buffer.begin());
    message.posted = posted;
    ++matched_;
  }
  deliver_whole();
}

void Receiver::advance(Deadline now) {
  for (std::uint64_t number = delivered_; number < delivered_ + matched_; ++number) {
    while (at(number).asked_to < at(number).size && ask(number, now)) {
    }
    if (at(number).asked_to < at(number).size) break;
  }
  acknowledge();
}

bool Receiver::ask(std::uint64_t number, Deadline now) {
  if (fragments_.size() >= common_.options.fragments_in_flight) return false;
  Message& message = at(number);
  const Bytes rest = message.posted.buffer.first(message.size).subspan(message.asked_to);
  const Registrar::Grant grant = common_.channel.fabric() != nullptr
                                     ? registrar_.acquire(rest, now)
                                     : Registrar::Grant{Registrar::Answer::copy, rest.size()};
  if (grant.answer == Registrar::Answer::wait) return false;
  Fragment& fragment = fragments_.emplace_back(
      Fragment{number, message.asked_to, grant.bytes, Fragment::State::being_written, grant.region});
  message.asked_to += grant.bytes;
  if (grant.answer == Registrar::Answer::copy) {
    pull(fragment);
    return true;
  }
  const RemoteBuffer target{reinterpret_cast<std::uintptr_t>(rest.data()), grant.region.remote_key};
  common_.channel.send_control({FrameType::put, number, fragment.offset, fragment.size}, encode(target));
  return true;
}

void Receiver::pull(Fragment& fragment) {
  fragment.state = Fragment::State::being_copied;
  common_.channel.send_control({FrameType::pull, fragment.message, fragment.offset, fragment.size});
}

Result<> Receiver::on_fin(const Frame& frame, WriteStatus status) {
  const auto found = std::ranges::find_if(fragments_, [&frame](const Fragment& fragment) {
    return fragment.state == Fragment::State::being_written && fragment.message == frame.message &&
           fragment.offset == frame.offset && fragment.size == frame.size;
  });
  if (found == fragments_.end()) return unasked(frame);
  registrar_.release(std::exchange(found->region, {}));
  if (status == WriteStatus::failed) {
    pull(*found);
  } else {
    found->state = Fragment::State::written;
    extend_prefixes();
  }
  return {};
}

Receiver::Fragment* Receiver::find_copy(const Frame& frame) {
  const auto found = std::ranges::find_if(fragments_, [&frame](const Fragment& fragment) {
    return fragment.state == Fragment::State::being_copied && fragment.message == frame.message &&
           fragment.offset + fragment.copied_bytes == frame.offset &&
           frame.size <= fragment.size - fragment.copied_bytes;
  });
  return found == fragments_.end() ? nullptr : &*found;
}

Result<std::byte*> Receiver::place_data(const Frame& frame) {
  if (find_copy(frame) == nullptr) return unasked(frame);
  return at(frame.message).posted.buffer.data() + frame.offset;
}

void Receiver::on_data(const Frame& frame) {
  find_copy(frame)->copied_bytes += frame.size;
  extend_prefixes();
}

// Bytes count only once all before them are here, so a range that is asked for again is not counted twice.
void Receiver::extend_prefixes() {
  for (; !fragments_.empty(); fragments_.pop_front()) {
    const Fragment& fragment = fragments_.front();
    const bool written = fragment.state == Fragment::State::written;
    if (!written && fragment.copied_bytes < fragment.size) break;
    add_counts(at(fragment.message).arrived,
               written ? ByteCounts{.rdma = fragment.size} : by_channel(fragment.size));
  }
  deliver_whole();
}

void Receiver::deliver_whole() {
  for (; matched_ > 0 && messages_.front().arrived.total() == messages_.front().size; --matched_) {
    deliver(messages_.front().posted.request, messages_.front().arrived, messages_.front().eager);
    messages_.pop_front();
  }
}

void Receiver::deliver(Request request, const ByteCounts& bytes, bool eager) {
  common_.requests.finish(request, bytes.total());
  add_counts(bytes_, bytes);
  ++delivered_;
  if (eager) delivered_eager_bytes_ += bytes.total();
  receipt_due_ = receipt_due_ || !eager || delivered_ <= flush_count_ ||
                 delivered_ - acknowledged_ >= kWindowMessages / 4 ||
                 delivered_eager_bytes_ >= kWindowBytes / 4;
}

Result<> Receiver::on_flush(const Frame& frame) {
  if (frame.message > seen() || frame.message <= flush_count_) {
    return violation("FLUSH is repeated, or names a message that was not sent");
  }
  flush_count_ = frame.message;
  receipt_due_ = receipt_due_ || delivered_ > acknowledged_;
  return {};
}

// The application may make no further call for a long time, so a receipt never waits for a credit: it takes
// TCP instead. A peer that does not read gets none, which closes its window and so bounds the outbox.
void Receiver::acknowledge() {
  constexpr std::uint64_t kMaxBacklogBytes = 2 * kMaxDataBytes;
  Channel& channel = common_.channel;
  if (!receipt_due_ || channel.outbox().backlog_bytes() > kMaxBacklogBytes) return;
  if (channel.ready()) {
    channel.send_control({FrameType::ack}, encode(receipt()));
  } else {
    channel.outbox().add({FrameType::ack}, encode(receipt()));
  }
  receipt_due_ = false;
  acknowledged_ = delivered_;
  window_bytes_ -= std::exchange(delivered_eager_bytes_, 0);
}

void Receiver::leave_fabric() {
  for (const Fragment& fragment : fragments_) registrar_.release(fragment.region);
  fragments_.clear();
  registrar_.cancel_retry();
  for (Message& message : messages_) message.asked_to = message.arrived.total();
  flush_count_ = 0;
  receipt_due_ = true;  // the last receipt may have been lost
}

void Receiver::end(const Error& error, bool keep_whole) {
  leave_fabric();
  for (std::size_t i = 0; i < matched_; ++i) common_.requests.finish(messages_[i].posted.request, error);
  const auto first_lost =
      keep_whole && matched_ == 0 ? std::ranges::find(messages_, false, &Message::eager) : messages_.begin();
  messages_.erase(first_lost, messages_.end());
  matched_ = 0;
  refuse_posted(error);
}

bool Receiver::uses(Bytes memory) const {
  return std::any_of(messages_.begin(), messages_.begin() + static_cast<std::ptrdiff_t>(matched_),
                     [memory](const Message& message) { return overlaps(message.posted.buffer, memory); });
}

}  // namespace verbena::transfer
