#include "transfer/protocol/sender.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "transfer/result.hpp"

namespace verbena::transfer {

bool Sender::withdraw(Request request) {
  if (std::erase_if(flushes_, [request](const Flush& flush) { return flush.request == request; }) > 0) {
    return true;
  }
  const auto found = std::ranges::find(waiting_, request, &Waiting::request);
  if (found == waiting_.end()) return false;
  const std::uint64_t number = first_ + open_.size() + static_cast<std::uint64_t>(found - waiting_.begin());
  for (Flush& flush : flushes_) flush.count -= flush.count > number ? 1 : 0;
  waiting_.erase(found);
  return true;
}

void Sender::flush(Request request) { flushes_.push_back({request, count()}); }

void Sender::advance(Deadline now) {
  if (!paused_) {
    send_heads();
    ask_for_receipt();
  }
  while (!wishes_.empty() &&
         (wishes_.front().target ? serve_put(wishes_.front(), now) : serve_pull(wishes_.front()))) {
    wishes_.pop_front();
  }
  settle();
}

bool Sender::open_next() {
  if (waiting_.empty() || open_.size() >= kWindowMessages) return false;
  const Waiting next = waiting_.front();
  const bool eager =
      next.message.size() <= std::min(common_.options.eager_bytes, common_.channel.max_body_bytes());
  if (eager && eager_bytes_ + next.message.size() > kWindowBytes) return false;
  waiting_.pop_front();
  Message& message =
      open_.emplace_back(Message{.request = next.request, .bytes = next.message, .eager = eager});
  if (!eager) return true;
  eager_bytes_ += message.bytes.size();
  if (common_.channel.fabric() != nullptr) {
    message.copy = text_of(message.bytes);
    message.bytes = bytes_of(message.copy);
  }
  return true;
}

void Sender::send_heads() {
  while (common_.channel.ready() && (next_head_ < first_ + open_.size() || open_next())) {
    Message& message = at(next_head_);
    if (message.eager) {
      message.outbox_end = common_.channel.send_payload({FrameType::eager, next_head_}, message.bytes);
    } else {
      common_.channel.send_control({FrameType::announce, next_head_, 0, message.bytes.size()});
    }
    ++next_head_;
  }
}

void Sender::ask_for_receipt() {
  for (const Flush& flush : flushes_) {
    if (flush.count > std::max(flush_sent_, receipt_.messages) && flush.count <= next_head_) {
      common_.channel.send_control({FrameType::flush, flush.count});
      flush_sent_ = flush.count;
    }
  }
}

// The FIN follows the writes on the same queue pair, so it arrives only after they have landed.
bool Sender::serve_put(Wish& wish, Deadline now) {
  Message& message = at(wish.range.message);
  WriteStatus status = WriteStatus::written;
  while (wish.given_bytes < wish.range.size && status == WriteStatus::written) {
    if (!common_.channel.ready_for_write()) return false;
    const Bytes rest = message.bytes.subspan(wish.range.offset, wish.range.size).subspan(wish.given_bytes);
    const Registrar::Grant grant = registrar_.acquire(rest, now);
    if (grant.answer == Registrar::Answer::wait) return false;
    if (grant.answer == Registrar::Answer::copy) {
      status = WriteStatus::failed;
      failed_ranges_.push_back({FrameType::pull, wish.range.message, wish.range.offset, wish.range.size});
      break;
    }
    writes_.push_back({wish.range.message, grant.region});
    ++message.writes;
    common_.channel.write(rest.first(grant.bytes), grant.region,
                          {wish.target->address + wish.given_bytes, wish.target->key});
    wish.given_bytes += grant.bytes;
  }
  if (status == WriteStatus::written) message.given_bytes += wish.range.size;
  common_.channel.send_control({FrameType::fin, wish.range.message, wish.range.offset, wish.range.size},
                               encode(status));
  return true;
}

bool Sender::serve_pull(Wish& wish) {
  Message& message = at(wish.range.message);
  while (wish.given_bytes < wish.range.size) {
    if (!common_.channel.ready_for_data()) return false;
    const std::uint64_t offset = wish.range.offset + wish.given_bytes;
    const auto size =
        std::min<std::uint64_t>(wish.range.size - wish.given_bytes, common_.channel.max_body_bytes());
    message.outbox_end = common_.channel.send_payload({FrameType::data, wish.range.message, offset, size},
                                                      message.bytes.subspan(offset, size));
    wish.given_bytes += size;
    message.given_bytes += size;
  }
  return true;
}

Result<> Sender::on_wish(const Frame& frame, std::optional<RemoteBuffer> target) {
  const auto failed = std::ranges::find_if(failed_ranges_, [&frame](const Frame& range) {
    return range.type == frame.type && range.message == frame.message && range.offset == frame.offset &&
           range.size == frame.size;
  });
  if (failed != failed_ranges_.end()) {
    failed_ranges_.erase(failed);
  } else {
    VERBENA_PASS(accept_range(frame));
  }
  if (wishes_.size() + failed_ranges_.size() >= kMaxFragments) {
    return violation("too many fragments were asked for at once");
  }
  wishes_.push_back({frame, target});
  return {};
}

Result<> Sender::accept_range(const Frame& frame) {
  const auto refuse = [&frame](std::string_view why) {
    return violation(fmt::format("{} of {} bytes at {} of message {} {}", to_string(frame.type), frame.size,
                                 frame.offset, frame.message, why));
  };
  if (abandoned_) return refuse("came after CLOSE");
  if (frame.message < receipt_.messages || frame.message >= next_head_ || at(frame.message).eager) {
    return refuse("names no announced message");
  }
  Message& message = at(frame.message);
  if (frame.offset + frame.size > message.bytes.size()) return refuse("is out of range");
  if (frame.offset > message.asked_to || (frame.offset < message.asked_to && !message.may_rewind)) {
    return refuse("is repeated or out of order");
  }
  message.asked_to = frame.offset + frame.size;
  message.may_rewind = false;
  return {};
}

void Sender::on_written() {
  registrar_.release(writes_.front().region);
  --at(writes_.front().message).writes;
  writes_.pop_front();
}

// A receipt over TCP can overtake one on the queue pair, so an older one is no error.
Result<> Sender::on_receipt(const Receipt& receipt) {
  if (receipt.messages < receipt_.messages || abandoned_) return {};
  const auto unsent = [&receipt](const Frame& range) { return range.message < receipt.messages; };
  if (receipt.messages > next_head_ || std::ranges::any_of(wishes_, unsent, &Wish::range)) {
    return violation("a message was acknowledged that was not sent");
  }
  std::uint64_t total = receipt_.bytes.total();
  for (std::uint64_t number = receipt_.messages; number < receipt.messages; ++number) {
    const Message& message = at(number);
    if (message.outbox_end > common_.channel.outbox().written() ||
        (!message.eager && message.given_bytes < message.bytes.size())) {
      return violation("a message was acknowledged that was not sent");
    }
    total += message.bytes.size();
  }
  if (total != receipt.bytes.total()) return violation("the bytes acknowledged are not the bytes sent");
  receipt_ = receipt;
  settle();
  return {};
}

void Sender::settle() {
  const std::uint64_t written = common_.channel.outbox().written();
  for (; next_eager_ < next_head_; ++next_eager_) {
    const Message& message = at(next_eager_);
    if (!message.eager) continue;
    if (message.outbox_end > written) break;
    common_.requests.finish(message.request, message.bytes.size());
  }
  // The receipt can come before the completion of the last write, which still needs the buffer.
  for (; first_ < receipt_.messages && open_.front().writes == 0; ++first_) {
    if (open_.front().eager) eager_bytes_ -= open_.front().bytes.size();
    common_.requests.finish(open_.front().request, open_.front().bytes.size());
    open_.pop_front();
  }
  next_eager_ = std::max(next_eager_, first_);
  std::erase_if(flushes_, [this](const Flush& flush) {
    if (flush.count <= first_) common_.requests.finish(flush.request, std::size_t{0});
    return flush.count <= first_;
  });
}

void Sender::leave_fabric() {
  while (!writes_.empty()) on_written();
  registrar_.cancel_retry();
  wishes_.clear();
  failed_ranges_.clear();
  for (Message& message : open_) message.may_rewind = true;
  flush_sent_ = 0;
  paused_ = true;
}

Result<> Sender::resume(std::uint64_t first_unseen) {
  if (!paused_) return violation("RESUME was repeated");
  if (first_unseen < receipt_.messages || first_unseen > next_head_) {
    return violation("RESUME names a message that is not open");
  }
  next_head_ = first_unseen;
  paused_ = false;
  return {};
}

Result<> Sender::abandon(const Error& error) {
  for (std::uint64_t number = receipt_.messages; number < first_ + open_.size(); ++number) {
    if (at(number).asked_to > 0) return violation("CLOSE came in the middle of a message");
  }
  abandoned_ = true;
  for (std::uint64_t number = receipt_.messages; number < first_ + open_.size(); ++number) {
    if (!at(number).eager) common_.requests.finish(at(number).request, error);
  }
  for (const Waiting& waiting : waiting_) common_.requests.finish(waiting.request, error);
  waiting_.clear();
  std::erase_if(flushes_, [&](const Flush& flush) {
    if (flush.count > receipt_.messages) common_.requests.finish(flush.request, error);
    return flush.count > receipt_.messages;
  });
  return {};
}

void Sender::end(const Error& error, bool receipt_is_final) {
  leave_fabric();
  settle();
  const Error unknown{Code::outcome_unknown, "sent, but not acknowledged: " + error.message};
  bool all_given = waiting_.empty();
  for (const Message& message : open_) {
    const bool given = message.eager || message.given_bytes >= message.bytes.size();
    all_given = all_given && given;
    common_.requests.finish(message.request, given && !receipt_is_final ? unknown : error);
  }
  for (const Waiting& waiting : waiting_) common_.requests.finish(waiting.request, error);
  for (const Flush& flush : flushes_) {
    const bool doubtful = all_given || flush.count < count();
    common_.requests.finish(flush.request, doubtful && !receipt_is_final ? unknown : error);
  }
  first_ = next_head_ = next_eager_ = count();
  open_.clear();
  waiting_.clear();
  flushes_.clear();
}

bool Sender::uses(Bytes memory) const {
  return std::ranges::any_of(
      open_, [memory](const Message& message) { return !message.eager && overlaps(message.bytes, memory); });
}

}  // namespace verbena::transfer
