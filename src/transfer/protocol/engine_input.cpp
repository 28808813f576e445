// What the engine does with frames and completions.
#include <fmt/core.h>

#include <algorithm>

#include "transfer/protocol/engine.hpp"
#include "transfer/result.hpp"

namespace verbena::transfer {
namespace {

Error misplaced(FrameType type) { return violation(fmt::format("{} is not allowed here", to_string(type))); }

}  // namespace

bool Engine::poll_rails() {
  bool any = false;
  for (Way rail = 0; rail < rails().size(); ++rail) any = poll_rail(rail) || any;
  return any;
}

bool Engine::poll_rail(Way rail) {
  // A bound, so that a fast peer cannot keep the timers, the stream and the other rails waiting.
  constexpr unsigned kMaxEvents = 64;
  RailSet& all = common_.rails;
  unsigned events = 0;
  for (; events < kMaxEvents && all.connected(rail); ++events) {
    const FabricEvent event = all.fabric(rail).poll();
    switch (event.kind) {
      case FabricEvent::Kind::none: return events > 0;
      case FabricEvent::Kind::sent: all.on_sent(rail); break;
      case FabricEvent::Kind::written:
        all.channel(rail).on_written();
        sender_.on_written(rail);
        break;
      case FabricEvent::Kind::received:
        if (const Result<> handled = on_rail_frame(rail, event.bytes); !handled) abort(handled.error());
        if (all.connected(rail)) all.channel(rail).repost_receive();
        break;
      case FabricEvent::Kind::internal: break;  // The fabric has dealt with it.
      case FabricEvent::Kind::failed:
        all.on_failure(rail, text_of(event.bytes));
        leave_lost_rails();
        break;
    }
  }
  return events > 0;
}

void Engine::on_stream_bytes(std::size_t count) {
  if (ending_) return;
  if (const Result<> handled = inbox_.commit(count, *this); !handled) abort(handled.error());
}

void Engine::on_stream_end(std::string_view why) {
  // What the peer sent before it went may still be in the completion queue.
  while (poll_rails()) {
  }
  if (!ending_) advance_closing();
  end({Code::peer_lost, "the peer was lost: " + std::string(why)}, Ender::peer);
  outbox().discard();
}

Result<> Engine::on_rail_frame(Way rail, Bytes bytes) {
  if (bytes.size() < kHeaderBytes) return violation("a frame is shorter than a header");
  const Result<Frame> frame = decode_header(bytes.data());
  VERBENA_PASS(frame);
  const Bytes body = bytes.subspan(kHeaderBytes);
  if (body.size() != frame->body_bytes) return malformed_body(frame->type);
  VERBENA_PASS(common_.rails.channel(rail).on_received(*frame));
  if (frame->type == FrameType::greeting) return common_.rails.on_greeting(rail);
  if (!rails().greeted(rail)) return misplaced(frame->type);
  if (frame->type == FrameType::credit) return {};
  if (frame->type != FrameType::data) return on_channel_frame(rail, *frame, body);
  const Result<std::byte*> target = receiver_.place_data(rail, *frame);
  VERBENA_PASS(target);
  std::copy(body.begin(), body.end(), *target);
  receiver_.on_data(rail, *frame);
  common_.rails.note_use();
  return {};
}

Result<> Engine::on_stream_frame(const Frame& frame, Bytes body) {
  if (frame.credits != 0) return violation("credits were sent over TCP");
  switch (frame.type) {
    case FrameType::close: return on_close(frame, body);
    case FrameType::abort: return on_abort(body);
    case FrameType::join: {
      const Result<> handled = common_.rails.on_join(body);
      leave_lost_rails();
      return handled;
    }
    case FrameType::put:
    case FrameType::fin: return misplaced(frame.type);
    default: return on_channel_frame(kStream, frame, body);
  }
}

Result<std::byte*> Engine::place_stream_data(const Frame& frame) {
  if (frame.credits != 0) return misplaced(frame.type);
  common_.rails.note_use();
  return receiver_.place_data(kStream, frame);
}

Result<> Engine::on_channel_frame(Way way, const Frame& frame, Bytes body) {
  if (frame.type >= FrameType::eager && frame.type <= FrameType::pull) common_.rails.note_use();
  switch (frame.type) {
    case FrameType::eager: return receiver_.on_eager(way, frame, body);
    case FrameType::announce: return receiver_.on_announce(frame);
    case FrameType::flush: return receiver_.on_flush(frame);
    case FrameType::pull: return sender_.on_wish(way, frame, std::nullopt);
    case FrameType::ack: return on_ack(body);
    case FrameType::notice: return on_notice(body);
    case FrameType::lost: {
      const Result<> handled = common_.rails.on_lost(body);
      leave_lost_rails();
      return handled;
    }
    case FrameType::put: {
      const auto target = decode<RemoteBuffer>(body);
      return target ? sender_.on_wish(way, frame, target) : malformed_body(frame.type);
    }
    case FrameType::fin: {
      const auto status = decode<WriteStatus>(body);
      return status ? receiver_.on_fin(way, frame, *status) : malformed_body(frame.type);
    }
    default: return misplaced(frame.type);
  }
}

Result<> Engine::on_ack(Bytes body) {
  const auto receipt = decode<Receipt>(body);
  return receipt ? sender_.on_receipt(*receipt) : malformed_body(FrameType::ack);
}

Result<> Engine::on_notice(Bytes body) {
  auto downgrade = decode<Downgrade>(body);
  if (!downgrade || downgrade->side != Side::local) return malformed_body(FrameType::notice);
  downgrade->side = Side::peer;
  common_.requests.note(std::move(*downgrade));
  return {};
}

Result<> Engine::on_close(const Frame& frame, Bytes body) {
  if (peer_total_ || frame.message < receiver_.seen()) return violation("CLOSE is repeated or out of range");
  VERBENA_PASS(on_ack(body));
  peer_total_ = frame.message;
  receipt_is_final_ = true;
  return sender_.abandon({Code::closed, "the peer closed the connection"});
}

Result<> Engine::on_abort(Bytes body) {
  const auto record = decode<Abort>(body);
  if (!record) return malformed_body(FrameType::abort);
  VERBENA_PASS(sender_.on_receipt(record->receipt));
  receipt_is_final_ = true;
  const Code theirs = record->error.code;
  end({theirs == Code::no_rdma || theirs == Code::protocol ? theirs : Code::aborted,
       "the peer gave up: " + record->error.message},
      Ender::peer);
  return {};
}

}  // namespace verbena::transfer
