#include "transfer/protocol/sender.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "transfer/result.hpp"

namespace verbena::transfer {

Sender::Sender(Common& common) : common_(common), registrar_(common, Access::local_read) {
  for (Way rail = 0; rail < common.rails.size(); ++rail) work_.push_back({rail});
  work_.push_back({kStream});
  receipt_.rail_bytes.resize(common.rails.size());
}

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
  RailSet& rails = common_.rails;
  if (std::exchange(lead_changes_, rails.lead_changes()) != rails.lead_changes()) {
    // The new lead starts over at the first message that may not have arrived. The peer drops repeats.
    next_head_ = receipt_.messages;
    flush_sent_ = 0;
  }
  if (const std::optional<Way> lead = rails.lead()) {
    send_heads(rails.channel(*lead));
    ask_for_receipt(rails.channel(*lead));
  }
  registrar_.expire(now);
  for (Work& work : work_) {
    while (!work.wishes.empty() && (work.wishes.front().target ? serve_put(work, now) : serve_pull(work))) {
      work.wishes.pop_front();
    }
  }
  settle();
}

bool Sender::open_next() {
  if (waiting_.empty() || open_.size() >= kWindowMessages) return false;
  const Waiting next = waiting_.front();
  const bool eager =
      next.message.size() <= std::min(common_.options.eager_bytes, common_.rails.max_body_bytes());
  if (eager && eager_bytes_ + next.message.size() > kWindowBytes) return false;
  waiting_.pop_front();
  Message& message =
      open_.emplace_back(Message{.request = next.request, .bytes = next.message, .eager = eager});
  if (!eager) return true;
  eager_bytes_ += message.bytes.size();
  if (!common_.rails.empty()) {
    message.copy = text_of(message.bytes);
    message.bytes = bytes_of(message.copy);
  }
  return true;
}

void Sender::send_heads(Channel& lead) {
  while (lead.ready() && (next_head_ < first_ + open_.size() || open_next())) {
    Message& message = at(next_head_);
    if (message.eager) {
      message.outbox_end =
          std::max(message.outbox_end, lead.send_payload({FrameType::eager, next_head_}, message.bytes));
    } else {
      lead.send_control({FrameType::announce, next_head_, 0, message.bytes.size()});
    }
    heads_sent_ = std::max(heads_sent_, ++next_head_);
    common_.rails.note_use();
  }
}

void Sender::ask_for_receipt(Channel& lead) {
  for (const Flush& flush : flushes_) {
    if (flush.count > std::max(flush_sent_, receipt_.messages) && flush.count <= next_head_) {
      lead.send_control({FrameType::flush, flush.count});
      flush_sent_ = flush.count;
    }
  }
}

// The FIN follows the writes on the same queue pair, so it arrives only after they have landed.
bool Sender::serve_put(Work& work, Deadline now) {
  Wish& wish = work.wishes.front();
  Channel& channel = common_.rails.channel(work.way);
  Message& message = at(wish.range.message);
  WriteStatus status = WriteStatus::written;
  while (wish.given_bytes < wish.range.size && status == WriteStatus::written) {
    if (!channel.ready_for_write()) return false;
    const Bytes rest = message.bytes.subspan(wish.range.offset, wish.range.size).subspan(wish.given_bytes);
    const Registrar::Grant grant = registrar_.acquire(work.way, rest, now);
    if (grant.answer == Registrar::Answer::wait) return false;
    if (grant.answer == Registrar::Answer::copy) {
      status = WriteStatus::failed;
      break;
    }
    work.writes.push_back({wish.range.message, grant.region});
    ++message.writes;
    channel.write(rest.first(grant.bytes), grant.region,
                  {wish.target->address + wish.given_bytes, wish.target->key});
    wish.given_bytes += grant.bytes;
  }
  if (status == WriteStatus::written) message.given_bytes += wish.range.size;
  channel.send_control({FrameType::fin, wish.range.message, wish.range.offset, wish.range.size},
                       encode(status));
  return true;
}

bool Sender::serve_pull(Work& work) {
  Wish& wish = work.wishes.front();
  Channel& channel = common_.rails.channel(work.way);
  Message& message = at(wish.range.message);
  while (wish.given_bytes < wish.range.size) {
    if (!channel.ready_for_data()) return false;
    const std::uint64_t offset = wish.range.offset + wish.given_bytes;
    const auto size = std::min<std::uint64_t>(wish.range.size - wish.given_bytes, channel.max_body_bytes());
    const std::uint64_t end = channel.send_payload({FrameType::data, wish.range.message, offset, size},
                                                   message.bytes.subspan(offset, size));
    message.outbox_end = std::max(message.outbox_end, end);
    wish.given_bytes += size;
    message.given_bytes += size;
  }
  return true;
}

Result<> Sender::on_wish(Way way, const Frame& frame, std::optional<RemoteBuffer> target) {
  // The peer has given this rail up, and has had the range by another.
  if (way != kStream && frame.message < receipt_.messages) return {};
  VERBENA_PASS(accept_range(frame));
  std::deque<Wish>& wishes = work_on(way).wishes;
  if (wishes.size() >= kMaxFragments) return violation("too many fragments were asked for at once");
  wishes.push_back({frame, target});
  return {};
}

Result<> Sender::accept_range(const Frame& frame) {
  const auto refuse = [&frame](std::string_view why) {
    return violation(fmt::format("{} of {} bytes at {} of message {} {}", to_string(frame.type), frame.size,
                                 frame.offset, frame.message, why));
  };
  if (abandoned_) return refuse("came after CLOSE");
  if (frame.message < receipt_.messages || frame.message >= heads_sent_ || at(frame.message).eager) {
    return refuse("names no announced message");
  }
  Message& message = at(frame.message);
  if (frame.offset + frame.size > message.bytes.size()) return refuse("is out of range");
  // Wishes on several ways come in any order, and a range is asked for again when its write or its rail
  // fails.
  if (common_.rails.empty() && frame.offset != message.asked_to) return refuse("is repeated or out of order");
  message.asked_to = std::max(message.asked_to, frame.offset + frame.size);
  return {};
}

void Sender::on_written(Way rail) {
  std::deque<Write>& writes = work_[rail].writes;
  registrar_.release(rail, writes.front().region);
  --at(writes.front().message).writes;
  writes.pop_front();
}

// A receipt on one way can overtake one on another, so an older one is no error.
Result<> Sender::on_receipt(const Receipt& receipt) {
  if (receipt.messages < receipt_.messages || abandoned_) return {};
  VERBENA_PASS(check_receipt(receipt));
  receipt_ = receipt;
  next_head_ = std::max(next_head_, receipt.messages);
  for (Work& work : work_) {
    std::erase_if(work.wishes, [&](const Wish& wish) { return wish.range.message < receipt.messages; });
  }
  settle();
  return {};
}

Result<> Sender::check_receipt(const Receipt& receipt) {
  const auto unsent = [] { return violation("a message was acknowledged that was not sent"); };
  if (receipt.messages > heads_sent_) return unsent();
  std::uint64_t total = receipt_.bytes.total();
  for (std::uint64_t number = receipt_.messages; number < receipt.messages; ++number) {
    const Message& message = at(number);
    const bool in_outbox = message.outbox_end > common_.rails.outbox().written();
    const bool may_be_repeat = message.eager && !common_.rails.empty();
    if ((in_outbox && !may_be_repeat) || (!message.eager && message.given_bytes < message.bytes.size())) {
      return unsent();
    }
    total += message.bytes.size();
  }
  const std::uint64_t by_rail = std::reduce(receipt.rail_bytes.begin(), receipt.rail_bytes.end());
  if (total != receipt.bytes.total() || receipt.rail_bytes.size() != common_.rails.size() ||
      by_rail != receipt.bytes.rdma + receipt.bytes.copied) {
    return violation("the bytes acknowledged are not the bytes sent");
  }
  return {};
}

void Sender::settle() {
  const std::uint64_t written = common_.rails.outbox().written();
  for (; next_eager_ < heads_sent_; ++next_eager_) {
    const Message& message = at(next_eager_);
    if (!message.eager) continue;
    if (message.outbox_end > written) break;
    common_.requests.finish(message.request, message.bytes.size());
  }
  // The receipt can come before the completion of the last write, which still needs the buffer.
  for (; first_ < receipt_.messages && open_.front().writes == 0; ++first_) {
    // A repeat that is still in the outbox must outlive its message.
    if (open_.front().outbox_end > written) common_.rails.outbox().stop_borrowing();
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

void Sender::leave_rail(Way rail) {
  while (!work_[rail].writes.empty()) on_written(rail);
  work_[rail].wishes.clear();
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
  for (Way rail = 0; rail < common_.rails.size(); ++rail) leave_rail(rail);
  work_.back().wishes.clear();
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
  first_ = next_head_ = heads_sent_ = next_eager_ = count();
  open_.clear();
  waiting_.clear();
  flushes_.clear();
}

bool Sender::uses(Bytes memory) const {
  return std::ranges::any_of(
      open_, [memory](const Message& message) { return !message.eager && overlaps(message.bytes, memory); });
}

}  // namespace verbena::transfer
