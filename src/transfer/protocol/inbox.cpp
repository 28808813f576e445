#include "transfer/protocol/inbox.hpp"

#include <algorithm>
#include <cstring>

#include "transfer/result.hpp"

namespace verbena::transfer {

std::array<std::span<std::byte>, 2> Inbox::buffers(bool data_expected) {
  constexpr std::size_t kLookAheadBytes = 512;
  if (begin_ == end_ || begin_ + frame_bytes_ > kCapacity) {
    std::memmove(staging_.get(), staging_.get() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
  }
  const std::size_t limit =
      data_expected ? std::min(kCapacity, begin_ + frame_bytes_ + kLookAheadBytes) : kCapacity;
  return {data_left_, std::span(staging_.get() + end_, limit - end_)};
}

Result<> Inbox::commit(std::size_t bytes, Handler& handler) {
  const std::size_t direct = std::min(bytes, data_left_.size());
  end_ += bytes - direct;
  if (direct > 0) note_data(direct, handler);
  while (begin_ < end_) {
    const Result<bool> taken = take_frame(handler);
    VERBENA_PASS(taken);
    if (!*taken) break;
  }
  return {};
}

void Inbox::stop() {
  begin_ = end_ = 0;
  data_left_ = {};
}

Result<bool> Inbox::take_frame(Handler& handler) {
  const Bytes staged(staging_.get() + begin_, end_ - begin_);
  if (staged.size() < kHeaderBytes) {
    VERBENA_PASS(check_header_start(staged));
    return false;
  }
  const Result<Frame> frame = decode_header(staged.data());
  VERBENA_PASS(frame);
  const Bytes body = staged.subspan(kHeaderBytes)
                         .first(std::min<std::size_t>(frame->body_bytes, staged.size() - kHeaderBytes));
  if (frame->type != FrameType::data && body.size() < frame->body_bytes) {
    frame_bytes_ = kHeaderBytes + frame->body_bytes;
    return false;
  }
  frame_bytes_ = kHeaderBytes;
  begin_ += kHeaderBytes + body.size();
  if (frame->type != FrameType::data) {
    VERBENA_PASS(handler.on_stream_frame(*frame, body));
    return true;
  }
  const Result<std::byte*> target = handler.place_stream_data(*frame);
  VERBENA_PASS(target);
  data_frame_ = *frame;
  data_left_ = {*target, frame->body_bytes};
  std::copy(body.begin(), body.end(), *target);
  note_data(body.size(), handler);
  return true;
}

void Inbox::note_data(std::size_t bytes, Handler& handler) {
  data_left_ = data_left_.subspan(bytes);
  if (data_left_.empty()) handler.on_stream_data(data_frame_);
}

}  // namespace verbena::transfer
