#include "transfer/protocol/frame.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "transfer/protocol/records.hpp"
#include "transfer/result.hpp"

namespace verbena::transfer {
namespace {

constexpr std::array<std::byte, 3> kHeaderStart{std::byte{'V'}, std::byte{'b'}, std::byte{kProtocolVersion}};

enum class Numbers : std::uint8_t { none, message, message_and_size, range };

// What a type of frame may carry. All else must be zero.
struct FrameShape {
  std::string_view name;
  Numbers numbers;
  std::size_t max_body_bytes;
};

constexpr std::array<FrameShape, 20> kFrameShapes{{
    {"HELLO", Numbers::none, kMaxRecordBytes},
    {"PROOF", Numbers::none, kMaxRecordBytes},
    {"PROPOSE", Numbers::none, kMaxRailListBytes},
    {"OFFER", Numbers::none, kMaxRailListBytes},
    {"VERDICT", Numbers::none, kMaxRecordBytes},
    {"EAGER", Numbers::message, kMaxEagerBytes},
    {"ANNOUNCE", Numbers::message_and_size, 0},
    {"PUT", Numbers::range, kMaxRecordBytes},
    {"FIN", Numbers::range, kMaxRecordBytes},
    {"PULL", Numbers::range, 0},
    {"DATA", Numbers::range, kMaxDataBytes},
    {"ACK", Numbers::none, kMaxRecordBytes},
    {"FLUSH", Numbers::message, 0},
    {"CREDIT", Numbers::none, 0},
    {"NOTICE", Numbers::none, kMaxRecordBytes},
    {"LOST", Numbers::none, kMaxRecordBytes},
    {"CLOSE", Numbers::message, kMaxRecordBytes},
    {"ABORT", Numbers::none, kMaxRecordBytes},
    {"JOIN", Numbers::none, kMaxRecordBytes},
    {"GREETING", Numbers::none, kMaxGreetingBytes},
}};

bool numbers_fit(const Frame& frame, Numbers numbers) {
  switch (numbers) {
    case Numbers::none: return (frame.message | frame.offset | frame.size) == 0;
    case Numbers::message: return (frame.offset | frame.size) == 0;
    case Numbers::message_and_size: return frame.offset == 0 && frame.size > 0 && frame.size <= INT64_MAX;
    case Numbers::range: break;
  }
  return frame.size > 0 && frame.size <= INT64_MAX && frame.offset <= INT64_MAX - frame.size &&
         (frame.type != FrameType::data || frame.size == frame.body_bytes);
}

}  // namespace

std::string_view to_string(FrameType type) { return kFrameShapes.at(static_cast<std::size_t>(type)).name; }

void encode_header(const Frame& frame, std::byte* header) {
  std::copy(kHeaderStart.begin(), kHeaderStart.end(), header);
  header[3] = static_cast<std::byte>(frame.type);
  store_little<std::uint32_t>(header + 4, frame.credits);
  store_little(header + 8, frame.body_bytes);
  store_little(header + 12, frame.message);
  store_little(header + 20, frame.offset);
  store_little(header + 28, frame.size);
}

Result<> check_header_start(Bytes start) {
  for (std::size_t i = 0; i < std::min(start.size(), kHeaderStart.size()); ++i) {
    if (start[i] == kHeaderStart[i]) continue;
    if (i < 2) return violation("the peer does not speak verbena's protocol");
    const auto theirs = static_cast<unsigned>(start[i]);
    return Error{Code::protocol,
                 fmt::format("the peer speaks version {} of verbena's protocol, and this program version {}: "
                             "upgrade verbena {}",
                             theirs, kProtocolVersion, theirs < kProtocolVersion ? "on the peer" : "here")};
  }
  return {};
}

// The header, the number of ABORT and the start of its body are those of every version.
std::optional<std::string> refusal_of_version(Bytes start) {
  if (!text_of(start).starts_with("Vb") || start.size() < 3 || start[2] == kHeaderStart[2]) return {};
  const auto theirs = static_cast<unsigned>(start[2]);
  const Error error{
      Code::protocol,
      fmt::format("it speaks version {} of verbena's protocol, and this program version {}: "
                  "upgrade verbena {}",
                  kProtocolVersion, theirs, theirs < kProtocolVersion ? "here" : "on the peer")};
  std::string frame = encode_frame({FrameType::abort}, encode(error) + std::string(40, '\0'));
  frame[2] = static_cast<char>(theirs);
  return frame;
}

Result<Frame> decode_header(const std::byte* header) {
  VERBENA_PASS(check_header_start({header, kHeaderBytes}));
  const auto type = static_cast<std::size_t>(header[3]);
  if (type >= kFrameShapes.size()) return violation(fmt::format("unknown frame type {}", type));
  const FrameShape& shape = kFrameShapes[type];
  const Frame frame{.type = static_cast<FrameType>(type),
                    .message = load_little<std::uint64_t>(header + 12),
                    .offset = load_little<std::uint64_t>(header + 20),
                    .size = load_little<std::uint64_t>(header + 28),
                    .body_bytes = load_little<std::uint32_t>(header + 8),
                    .credits = load_little<std::uint16_t>(header + 4)};
  if (frame.body_bytes > shape.max_body_bytes) {
    return violation(fmt::format("oversized {}: {} bytes, where {} is the most", shape.name, frame.body_bytes,
                                 shape.max_body_bytes));
  }
  if (load_little<std::uint16_t>(header + 6) != 0 || !numbers_fit(frame, shape.numbers)) {
    return violation(fmt::format("a field of {} is out of range", shape.name));
  }
  return frame;
}

std::string encode_frame(Frame frame, std::string_view body) {
  frame.body_bytes = static_cast<std::uint32_t>(body.size());
  std::string bytes(kHeaderBytes, '\0');
  encode_header(frame, reinterpret_cast<std::byte*>(bytes.data()));
  return bytes.append(body);
}

Error malformed_body(FrameType type) { return violation(fmt::format("malformed {}", to_string(type))); }

}  // namespace verbena::transfer
