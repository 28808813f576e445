#include "transfer/protocol/receiver.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "transfer/result.hpp"

namespace verbena::transfer {
namespace {

// A message is not cut finer than this just to give each rail a part.
constexpr std::uint64_t kMinShareBytes = std::uint64_t{128} << 10;

ByteCounts copied_by(Way way, std::uint64_t bytes) {
  return way == kStream ? ByteCounts{.tcp = bytes} : ByteCounts{.copied = bytes};
}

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

Receiver::Receiver(Common& common)
    : common_(common), registrar_(common, Access::remote_write), rail_bytes_(common.rails.size()) {}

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

Result<> Receiver::on_eager(Way way, const Frame& frame, Bytes body) {
  if (is_repeat(frame)) return {};
  VERBENA_PASS(admit(frame, body.size()));
  if (messages_.empty() && !posted_.empty() && body.size() <= posted_.front().buffer.size()) {
    std::copy(body.begin(), body.end(), posted_.front().buffer.begin());
    if (way != kStream) rail_bytes_[way] += body.size();
    deliver(posted_.front().request, copied_by(way, body.size()), true);
    posted_.pop_front();
    return {};
  }
  messages_.push_back(
      {.size = body.size(), .eager = true, .payload = std::string(text_of(body)), .asked_to = body.size()});
  count(messages_.back(), way, copied_by(way, body.size()));
  match();
  return {};
}

Result<> Receiver::on_announce(const Frame& frame) {
  if (is_repeat(frame)) return {};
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
  registrar_.expire(now);
  while (!gaps_.empty()) {
    const Range gap = *gaps_.begin();
    const std::uint64_t asked = ask(gap, now);
    if (asked == 0) return acknowledge();
    gaps_.erase(gaps_.begin());
    if (asked < gap.size) gaps_.insert({gap.message, gap.offset + asked, gap.size - asked});
  }
  for (std::uint64_t number = delivered_; number < delivered_ + matched_; ++number) {
    for (Message& message = at(number); message.asked_to < message.size;) {
      const std::uint64_t asked = ask({number, message.asked_to, message.size - message.asked_to}, now);
      if (asked == 0) return acknowledge();
      message.asked_to += asked;
    }
  }
  acknowledge();
}

// Of those that have room. Rails that are level take turns. `passed_over` has a bit for each rail.
std::optional<Way> Receiver::idlest_way(std::uint64_t passed_over) const {
  const RailSet& rails = common_.rails;
  const auto has_room = [this](Way way) {
    return loads_[way].fragments < common_.options.fragments_in_flight;
  };
  if (rails.lead() == kStream) return has_room(kStream) ? rails.lead() : std::nullopt;
  std::optional<Way> best;
  for (unsigned i = 1; i <= rails.size(); ++i) {
    const Way rail = (last_asked_ + i) % rails.size();
    if (!rails.up(rail) || !has_room(rail) || (passed_over >> rail & 1U) != 0) continue;
    if (!best || loads_[rail].bytes < loads_[*best].bytes) best = rail;
  }
  return best;
}

// The most to ask for at once. TCP gets little while there are rails, since one may come back.
std::uint64_t Receiver::share_of(Way way, std::uint64_t message_bytes) const {
  const std::uint64_t fragment = common_.options.fragment_bytes;
  if (way == kStream) return common_.rails.empty() ? UINT64_MAX : 4 * fragment;
  if (common_.rails.up_count() == 1) return UINT64_MAX;
  // With many messages under way, each rail can have whole ones.
  const std::uint64_t rails = (common_.rails.up_count() - 1) / matched_ + 1;
  // Parts of whole pages, and no crumb at the end of a message that is a little over a round size.
  const std::uint64_t least = std::min(fragment, kMinShareBytes);
  const std::uint64_t parts = std::max<std::uint64_t>(
      std::clamp<std::uint64_t>(message_bytes / least, 1, rails), (message_bytes - 1) / fragment + 1);
  return std::min(fragment, (((message_bytes - 1) / parts) | 4095U) + 1);
}

// Asks for the start of `wanted`, and gives how much that is: 0 if no way has room.
std::uint64_t Receiver::ask(const Range& wanted, Deadline now) {
  Message& message = at(wanted.message);
  std::uint64_t passed_over = 0;
  while (const std::optional<Way> way = idlest_way(passed_over)) {
    const Bytes part =
        message.posted.buffer.subspan(wanted.offset, std::min(wanted.size, share_of(*way, message.size)));
    const Registrar::Grant grant = *way != kStream ? registrar_.acquire(*way, part, now)
                                                   : Registrar::Grant{Registrar::Answer::copy, part.size()};
    passed_over |= std::uint64_t{1} << *way;
    if (grant.answer == Registrar::Answer::wait) continue;
    fragments_.push_back({{wanted.message, wanted.offset, grant.bytes}, *way, false, grant.region});
    ++loads_[*way].fragments;
    loads_[*way].bytes += grant.bytes;
    last_asked_ = *way;
    if (grant.answer == Registrar::Answer::copy) {
      pull(fragments_.back());
    } else {
      const RemoteBuffer target{reinterpret_cast<std::uintptr_t>(part.data()), grant.region.remote_key};
      common_.rails.channel(*way).send_control({FrameType::put, wanted.message, wanted.offset, grant.bytes},
                                               encode(target));
    }
    return grant.bytes;
  }
  return 0;
}

void Receiver::pull(Fragment& fragment) {
  fragment.pulled = true;
  const Range& range = fragment.range;
  common_.rails.channel(fragment.way)
      .send_control({FrameType::pull, range.message, range.offset, range.size});
}

Result<> Receiver::on_fin(Way way, const Frame& frame, WriteStatus status) {
  const auto found = std::ranges::find_if(fragments_, [&](const Fragment& fragment) {
    return fragment.way == way && !fragment.pulled &&
           fragment.range == Range{frame.message, frame.offset, frame.size};
  });
  if (found == fragments_.end()) return unasked(frame);
  registrar_.release(way, std::exchange(found->region, {}));
  status == WriteStatus::failed ? pull(*found) : arrive(found, {.rdma = frame.size});
  return {};
}

Receiver::Fragments::iterator Receiver::find_copy(Way way, const Frame& frame) {
  return std::ranges::find_if(fragments_, [&](const Fragment& fragment) {
    return fragment.way == way && fragment.pulled && fragment.range.message == frame.message &&
           fragment.range.offset == frame.offset && frame.size <= fragment.range.size;
  });
}

Result<std::byte*> Receiver::place_data(Way way, const Frame& frame) {
  if (find_copy(way, frame) == fragments_.end()) return unasked(frame);
  return at(frame.message).posted.buffer.data() + frame.offset;
}

void Receiver::on_data(Way way, const Frame& frame) {
  arrive(find_copy(way, frame), copied_by(way, frame.size));
}

void Receiver::count(Message& message, Way way, const ByteCounts& bytes) const {
  add_counts(message.arrived, bytes);
  if (way == kStream) return;
  message.rail_bytes.resize(rail_bytes_.size());
  message.rail_bytes[way] += bytes.total();
}

// Each byte of a message is at any time in one place: not yet asked for, in one fragment, in one gap, or
// counted. So a message is whole when its count is.
void Receiver::arrive(Fragments::iterator fragment, const ByteCounts& bytes) {
  count(at(fragment->range.message), fragment->way, bytes);
  fragment->range.offset += bytes.total();
  fragment->range.size -= bytes.total();
  loads_[fragment->way].bytes -= bytes.total();
  if (fragment->range.size > 0) return;
  --loads_[fragment->way].fragments;
  fragments_.erase(fragment);
  deliver_whole();
}

void Receiver::deliver_whole() {
  for (; matched_ > 0 && messages_.front().arrived.total() == messages_.front().size; --matched_) {
    const Message& message = messages_.front();
    for (Way rail = 0; rail < message.rail_bytes.size(); ++rail)
      rail_bytes_[rail] += message.rail_bytes[rail];
    deliver(message.posted.request, message.arrived, message.eager);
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
  if (frame.message > seen() || (frame.message <= flush_count_ && common_.rails.empty())) {
    return violation("FLUSH is repeated, or names a message that was not sent");
  }
  flush_count_ = std::max(flush_count_, frame.message);
  receipt_due_ = receipt_due_ || delivered_ > acknowledged_;
  return {};
}

// The application may make no further call for a long time, so a receipt never waits for a credit: it takes
// TCP instead. TCP may run over a dead link, so a rail then gets one too, once it has room. A peer that does
// not read gets none, which closes its window and so bounds the outbox.
void Receiver::acknowledge() {
  constexpr std::uint64_t kMaxBacklogBytes = 2 * kMaxDataBytes;
  if (!receipt_due_ && !receipt_owed_to_rail_) return;
  RailSet& rails = common_.rails;
  const Way lead = rails.lead().value_or(kStream);
  const bool by_rail = lead != kStream && rails.channel(lead).ready();
  if (!by_rail && (!receipt_due_ || rails.outbox().backlog_bytes() > kMaxBacklogBytes)) return;
  rails.channel(by_rail ? lead : kStream).send_control({FrameType::ack}, encode(receipt()));
  receipt_owed_to_rail_ = !by_rail && !rails.empty();
  receipt_due_ = false;
  acknowledged_ = delivered_;
  window_bytes_ -= std::exchange(delivered_eager_bytes_, 0);
}

void Receiver::leave_rail(Way rail) {
  std::erase_if(fragments_, [&](const Fragment& fragment) {
    if (fragment.way != rail) return false;
    registrar_.release(rail, fragment.region);
    gaps_.insert(fragment.range);
    return true;
  });
  loads_[rail] = {};
  receipt_due_ = receipt_due_ || delivered_ > 0;  // the last receipt may have been lost
}

void Receiver::end(const Error& error, bool keep_whole) {
  for (const Fragment& fragment : fragments_) registrar_.release(fragment.way, fragment.region);
  fragments_.clear();
  gaps_.clear();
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
