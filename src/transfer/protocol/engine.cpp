// The engine's requests, timers and endings. engine_input.cpp has what comes from the peer.
#include "transfer/protocol/engine.hpp"

#include <algorithm>

#include "transfer/result.hpp"

namespace verbena::transfer {
namespace {

Error closed_here() { return {Code::closed, "the connection is closed"}; }
Error closed_by_peer() { return {Code::closed, "the peer closed the connection"}; }

}  // namespace

Engine::Engine(const Options& options, const RailPlan& plan, const std::vector<Downgrade>& downgrades)
    : common_(options, plan) {
  for (const Downgrade& downgrade : downgrades) common_.requests.note(downgrade);
}

Engine::~Engine() { end(closed_here(), Ender::this_end); }

Request Engine::open(Deadline deadline) {
  const Request request = common_.requests.open();
  if (deadline != kNever) {
    deadlines_.emplace(request, deadline);
    next_deadline_ = std::min(next_deadline_, deadline);
  }
  return request;
}

Result<std::size_t> Engine::take(Request request) {
  deadlines_.erase(request);
  return common_.requests.take(request);
}

Request Engine::send(Bytes message, Deadline deadline) {
  const Request request = open(deadline);
  if (ending_ || closing_ || peer_total_) {
    common_.requests.finish(request, ending_.value_or(closing_ ? closed_here() : closed_by_peer()));
  } else {
    sender_.add(request, message);
  }
  return request;
}

Request Engine::receive(std::span<std::byte> buffer, Deadline deadline) {
  const Request request = open(deadline);
  if (closing_) {
    common_.requests.finish(request, closed_here());
    return request;
  }
  receiver_.add(request, buffer);
  if (ending_) receiver_.refuse_posted(*ending_);
  return request;
}

std::optional<Result<std::size_t>> Engine::next_size() const {
  if (closing_) return closed_here();
  if (const auto size = receiver_.next_size()) return static_cast<std::size_t>(*size);
  if (ending_) return *ending_;
  if (peer_total_ == receiver_.seen()) return closed_by_peer();
  return std::nullopt;
}

Error Engine::unconfirmed() const {
  if (receipt_is_final_) return ending_.value_or(closed_by_peer());
  return {Code::outcome_unknown, "not every message was acknowledged: " + ending_->message};
}

Request Engine::flush(Deadline deadline) {
  const Request request = open(deadline);
  if (!ending_ && !peer_total_) {
    sender_.flush(request);
  } else {
    common_.requests.finish(request, sender_.all_received() ? Result<std::size_t>() : unconfirmed());
  }
  return request;
}

Request Engine::close(Deadline deadline) {
  const Request request = flush(deadline);
  if (receiver_.busy()) abort({Code::closed, "closed in the middle of receiving a message"});
  receiver_.refuse_posted(closed_here());
  if (!ending_ && !closing_) send_close();
  closing_ = true;
  return request;
}

void Engine::send_close() { outbox().add({FrameType::close, sender_.count()}, encode(receiver_.receipt())); }

void Engine::cancel(Request request, const Error& error) {
  if (!pending(request)) return;
  // CLOSE has told the peer how many messages will come, so none can be taken back.
  if (!closing_ && (sender_.withdraw(request) || receiver_.withdraw(request))) {
    common_.requests.finish(request, error);
  } else {
    abort(error);
  }
}

void Engine::expire(Deadline now) {
  next_deadline_ = kNever;
  for (const auto& [request, deadline] : deadlines_) {
    if (deadline <= now) {
      cancel(request, {Code::timed_out, "the deadline passed"});
    } else {
      next_deadline_ = std::min(next_deadline_, deadline);
    }
  }
}

Result<> Engine::register_buffer(Bytes memory, Access access) {
  if (ending_ || memory.empty()) return {};
  return common_.pinned.add(memory, access);
}

Result<> Engine::unregister_buffer(Bytes memory) {
  if (sender_.uses(memory) || receiver_.uses(memory)) {
    return Error{Code::invalid_argument, "a message is moving in that buffer"};
  }
  common_.pinned.remove(memory);
  return {};
}

void Engine::advance(Deadline now) {
  if (now >= next_deadline_) expire(now);
  if (ending_) return;
  do {
    common_.rails.advance(now);
    leave_lost_rails();
    if (ending_) return;
    receiver_.advance(now);
    sender_.advance(now);
  } while (!common_.rails.return_credits());
  advance_closing();
}

Deadline Engine::next_timer() const {
  if (ending_) return kNever;
  return std::min({next_deadline_, sender_.retry_time(), receiver_.retry_time(), rails().next_timer()});
}

// The end that closes first is done once all that it sent is acknowledged. The other is done once it has
// received all that, and answers with its own CLOSE, whose receipt does not depend on the queue pair.
void Engine::advance_closing() {
  if (closing_ && (sender_.all_received() || peer_total_)) {
    end(peer_total_ ? closed_by_peer() : closed_here(), Ender::this_end);
  } else if (peer_total_ == receiver_.receipt().messages) {
    send_close();
    end(closed_by_peer(), Ender::this_end);
  }
}

void Engine::stop_starting() {
  if (ending_) return;
  common_.rails.stop_starting();
  leave_lost_rails();
}

void Engine::leave_lost_rails() {
  while (auto lost = common_.rails.take_fenced()) {
    sender_.leave_rail(lost->rail);
    receiver_.leave_rail(lost->rail);
    if (!lost->cause) continue;
    Downgrade& cause = *lost->cause;
    cause.step = rails().lead() == kStream ? Step::tcp : Step::fewer_rails;
    if (cause.step == Step::tcp && common_.options.transport == Transport::verbs) {
      return abort({Code::no_rdma, "the RDMA link failed, and TCP is not allowed: " + cause.message});
    }
    common_.requests.note(cause);
    for (const Downgrade& earlier : common_.requests.downgrades()) {
      // Its NOTICE may have been lost with the link.
      const bool was_told = earlier.step == Step::smaller_fragments || earlier.step == Step::copy;
      if (earlier.side == Side::local && was_told) common_.tell(earlier);
    }
  }
}

void Engine::abort(const Error& error) {
  if (ending_) return;
  end(error, Ender::this_end);
  const Abort record{{error.code, error.message.substr(0, kMaxTextBytes)}, receiver_.receipt()};
  outbox().add({FrameType::abort}, encode(record));
}

// The fence comes first: only after it can no write land in a buffer that is handed back.
void Engine::end(const Error& error, Ender ender) {
  if (ending_) return;
  ending_ = error;
  common_.rails.end();
  inbox_.stop();
  outbox().stop_borrowing();
  sender_.end(error, receipt_is_final_);
  receiver_.end(error, ender != Ender::this_end);
  common_.pinned.clear();
  if (ender == Ender::peer) outbox().discard();
}

Statistics Engine::statistics() const {
  const Receipt& sent = sender_.receipt();
  const Receipt received = receiver_.receipt();
  std::vector<RailTraffic> by_rail = rails().traffic();
  for (Way rail = 0; rail < by_rail.size(); ++rail) {
    by_rail[rail].sent_bytes = sent.rail_bytes[rail];
    by_rail[rail].received_bytes = received.rail_bytes[rail];
  }
  return {sent.bytes, received.bytes, common_.retries + sent.retries, common_.requests.downgrades(),
          std::move(by_rail)};
}

}  // namespace verbena::transfer
