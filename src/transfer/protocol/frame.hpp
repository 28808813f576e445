#pragma once

#include "transfer/protocol/codec.hpp"
#include "verbena/transfer.hpp"

namespace verbena::transfer {

inline constexpr std::uint8_t kProtocolVersion = 2;
inline constexpr std::size_t kHeaderBytes = 36;
inline constexpr std::size_t kMaxEagerBytes = std::size_t{64} << 10;
inline constexpr std::size_t kMaxDataBytes = std::size_t{16} << 20;
inline constexpr std::size_t kMaxRecordBytes = 2048;
inline constexpr std::size_t kMaxRailListBytes = std::size_t{64} << 10;
// As large as RDMA's largest packet, so that a path with too small an MTU is found before it is used.
inline constexpr std::size_t kMaxGreetingBytes = 4096;

// A sender has at most this many messages, and bytes of eager ones, unacknowledged. That bounds what a
// receiver keeps for an application that is not receiving.
inline constexpr std::uint64_t kWindowMessages = 1024;
inline constexpr std::uint64_t kWindowBytes = std::uint64_t{2} << 20;
// The most fragments that a receiver may have asked for on one rail, or over TCP, and not yet been given.
inline constexpr unsigned kMaxFragments = 16;

// docs/protocol.md says what each means.
enum class FrameType : std::uint8_t {
  hello,
  proof,
  propose,
  offer,
  verdict,
  eager,
  announce,
  put,
  fin,
  pull,
  data,
  ack,
  flush,
  credit,
  notice,
  lost,
  close,
  abort,
  join,
  greeting,
};
std::string_view to_string(FrameType type);

struct Frame {
  FrameType type = FrameType::credit;
  std::uint64_t message = 0;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::uint32_t body_bytes = 0;
  std::uint16_t credits = 0;

  bool operator==(const Frame&) const = default;
};

// Both use the first kHeaderBytes.
void encode_header(const Frame& frame, std::byte* header);
Result<Frame> decode_header(const std::byte* header);
// Refuses another program or version from as few as one byte, which may be all that it sends.
Result<> check_header_start(Bytes start);
// If `start` is of another version: an ABORT that a program of that version can read, which says what to do.
std::optional<std::string> refusal_of_version(Bytes start);

// A header and its body.
std::string encode_frame(Frame frame, std::string_view body);
Error malformed_body(FrameType type);

}  // namespace verbena::transfer
