// What the engine does with frames and completions.
#include <fmt/core.h>

#include <algorithm>

#include "transfer/protocol/engine.hpp"
#include "transfer/result.hpp"

namespace verbena::transfer {
namespace {

Error misplaced(FrameType type) { return violation(fmt::format("{} is not allowed here", to_string(type))); }

Downgrade seen_from_here(Downgrade downgrade) {
  downgrade.side = downgrade.side == Side::local ? Side::peer : Side::local;
  return downgrade;
}

}  // namespace

bool Engine::poll_fabric() {
  // A bound, so that a fast peer cannot keep the timers and the stream waiting.
  constexpr unsigned kMaxEvents = 64;
  unsigned events = 0;
  for (; events < kMaxEvents && fabric() != nullptr; ++events) {
    const FabricEvent event = fabric()->poll();
    switch (event.kind) {
      case FabricEvent::Kind::none: return events > 0;
      case FabricEvent::Kind::sent: common_.channel.on_sent(); break;
      case FabricEvent::Kind::written:
        common_.channel.on_written();
        sender_.on_written();
        break;
      case FabricEvent::Kind::received:
        if (const Result<> handled = on_fabric_frame(event.bytes); !handled) abort(handled.error());
        common_.channel.repost_receive();
        break;
      case FabricEvent::Kind::internal: break;  // The fabric has dealt with it.
      case FabricEvent::Kind::failed: on_link_failure(text_of(event.bytes)); break;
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
  while (poll_fabric()) {
  }
  if (!ending_) advance_closing();
  end({Code::peer_lost, "the peer was lost: " + std::string(why)}, Ender::peer);
  outbox().discard();
}

Result<> Engine::on_fabric_frame(Bytes bytes) {
  if (bytes.size() < kHeaderBytes) return violation("a frame is shorter than a header");
  const Result<Frame> frame = decode_header(bytes.data());
  VERBENA_PASS(frame);
  const Bytes body = bytes.subspan(kHeaderBytes);
  if (body.size() != frame->body_bytes) return malformed_body(frame->type);
  VERBENA_PASS(common_.channel.on_received(*frame));
  if (frame->type == FrameType::credit) return {};
  if (frame->type != FrameType::data) return on_channel_frame(*frame, body);
  const Result<std::byte*> target = receiver_.place_data(*frame);
  VERBENA_PASS(target);
  std::copy(body.begin(), body.end(), *target);
  receiver_.on_data(*frame);
  return {};
}

Result<> Engine::on_stream_frame(const Frame& frame, Bytes body) {
  if (frame.credits != 0) return violation("credits were sent over TCP");
  switch (frame.type) {
    case FrameType::ack: return on_ack(body);
    case FrameType::resume: return on_resume(frame, body);
    case FrameType::close: return on_close(frame, body);
    case FrameType::abort: return on_abort(body);
    case FrameType::put:
    case FrameType::fin: return misplaced(frame.type);
    default: return peer_on_stream_ ? on_channel_frame(frame, body) : misplaced(frame.type);
  }
}

Result<std::byte*> Engine::place_stream_data(const Frame& frame) {
  if (!peer_on_stream_ || frame.credits != 0) return misplaced(frame.type);
  return receiver_.place_data(frame);
}

Result<> Engine::on_channel_frame(const Frame& frame, Bytes body) {
  switch (frame.type) {
    case FrameType::eager: return receiver_.on_eager(frame, body);
    case FrameType::announce: return receiver_.on_announce(frame);
    case FrameType::flush: return receiver_.on_flush(frame);
    case FrameType::pull: return sender_.on_wish(frame, std::nullopt);
    case FrameType::ack: return on_ack(body);
    case FrameType::notice: return on_notice(body);
    case FrameType::put: {
      const auto target = decode<RemoteBuffer>(body);
      return target ? sender_.on_wish(frame, target) : malformed_body(frame.type);
    }
    case FrameType::fin: {
      const auto status = decode<WriteStatus>(body);
      return status ? receiver_.on_fin(frame, *status) : malformed_body(frame.type);
    }
    default: return misplaced(frame.type);
  }
}

Result<> Engine::on_ack(Bytes body) {
  const auto receipt = decode<Receipt>(body);
  return receipt ? sender_.on_receipt(*receipt) : malformed_body(FrameType::ack);
}

Result<> Engine::on_notice(Bytes body) {
  const auto downgrade = decode<Downgrade>(body);
  if (!downgrade || downgrade->side != Side::local) return malformed_body(FrameType::notice);
  common_.requests.note(seen_from_here(*downgrade));
  return {};
}

Result<> Engine::on_resume(const Frame& frame, Bytes body) {
  const auto cause = decode<Downgrade>(body);
  if (!cause) return malformed_body(frame.type);
  if (peer_on_stream_) return violation("RESUME was repeated, or there was no queue pair");
  peer_on_stream_ = true;
  if (fabric() != nullptr) fall_back(seen_from_here(*cause));
  return ending_ ? Result<>() : sender_.resume(frame.message);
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
