#include "transfer/tcp/setup_stream.hpp"

#include <fmt/core.h>
#include <sys/socket.h>

#include <cerrno>

#include "transfer/protocol/records.hpp"

namespace verbena::transfer {
namespace {

Error refusal_from(std::string_view body) {
  const auto record = decode<Abort>(bytes_of(body));
  if (!record) return malformed_body(FrameType::abort);
  const Code code = record->error.code;
  const bool shared = code == Code::denied || code == Code::protocol || code == Code::no_rdma;
  return {shared ? code : Code::aborted, "the peer refused: " + record->error.message};
}

}  // namespace

// All of set-up is far smaller than a socket's buffer, so a write is never partial.
void SetupStream::write(FrameType type, std::string_view body) {
  const std::string frame = encode_frame({type}, body);
  static_cast<void>(::send(descriptor(), frame.data(), frame.size(), MSG_NOSIGNAL));
}

Error SetupStream::refuse(Error error) {
  write(FrameType::abort, encode(Abort{{error.code, error.message.substr(0, kMaxTextBytes)}, {}}));
  return error;
}

Result<bool> SetupStream::fill(std::size_t size) {
  if (partial_.size() >= size) return true;
  std::string more(size - partial_.size(), '\0');
  const ssize_t count = recv(descriptor(), more.data(), more.size(), 0);
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return false;
  if (count <= 0) return Error{Code::peer_lost, "the peer hung up during set-up"};
  partial_.append(more, 0, static_cast<std::size_t>(count));
  return partial_.size() == size;
}

Result<std::optional<std::string>> SetupStream::try_read_body(FrameType type) {
  const Result<bool> has_header = fill(kHeaderBytes);
  VERBENA_PASS(has_header);
  if (const Result<> start = check_header_start(bytes_of(partial_)); !start) {
    const std::optional<std::string> farewell = refusal_of_version(bytes_of(partial_));
    if (!farewell) return refuse(start.error());
    static_cast<void>(::send(descriptor(), farewell->data(), farewell->size(), MSG_NOSIGNAL));
    return start.error();
  }
  if (!*has_header) return std::optional<std::string>();
  const Result<Frame> frame = decode_header(bytes_of(partial_).data());
  if (!frame) return refuse(frame.error());
  if (frame->type != type && frame->type != FrameType::abort) {
    return refuse(
        violation(fmt::format("{} came where {} was due", to_string(frame->type), to_string(type))));
  }
  const Result<bool> has_body = fill(kHeaderBytes + frame->body_bytes);
  VERBENA_PASS(has_body);
  if (!*has_body) return std::optional<std::string>();
  std::string body = std::exchange(partial_, {}).substr(kHeaderBytes);
  if (frame->type == FrameType::abort) return refusal_from(body);
  return std::optional(std::move(body));
}

Result<> SetupStream::await(FrameType type, const Waiter& waiter) const {
  Result<> ready = waiter.wait_for(descriptor(), POLLIN);
  if (ready || ready.error().code != Code::timed_out) return ready;
  return Error{Code::timed_out, fmt::format("the peer did not answer in time: {} was due", to_string(type))};
}

}  // namespace verbena::transfer
