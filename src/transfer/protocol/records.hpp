#pragma once

#include "transfer/protocol/codec.hpp"
#include "verbena/transfer.hpp"

// The bodies of frames. Any change here is a new version of the protocol.
namespace verbena::transfer {

// Text in a frame is cut to this, so that the frame fits the smallest buffer of a queue pair.
inline constexpr std::size_t kMaxTextBytes = 512;

constexpr Code last_value(Code) { return Code::outcome_unknown; }
constexpr Transport last_value(Transport) { return Transport::tcp; }
constexpr Side last_value(Side) { return Side::peer; }
constexpr Step last_value(Step) { return Step::tcp; }
constexpr Reason last_value(Reason) { return Reason::device; }

void fields(auto& archive, Error& r) { archive(r.code, r.message); }
void fields(auto& archive, ByteCounts& r) { archive(r.rdma, r.copied, r.tcp); }
void fields(auto& archive, Downgrade& r) { archive(r.side, r.step, r.reason, r.message); }
void fields(auto& archive, Path& r) { archive(r.local, r.peer, r.mtu_bytes); }
void fields(auto& archive, Rail& r) {
  archive(r.device, r.port, r.netdev, r.address, r.prefix_length, r.active, r.mtu_bytes, r.link_layer,
          r.gid_type, r.gid_index);
}

// Where a fragment is to be written.
struct RemoteBuffer {
  std::uint64_t address = 0;
  std::uint32_t key = 0;
};
void fields(auto& archive, RemoteBuffer& r) { archive(r.address, r.key); }

enum class WriteStatus : std::uint8_t { written, failed };
constexpr WriteStatus last_value(WriteStatus) { return WriteStatus::failed; }

// Totals since the connection began, so that a lost receipt is made good by the next.
struct Receipt {
  std::uint64_t messages = 0;
  ByteCounts bytes;
  std::uint64_t retries = 0;
};
void fields(auto& archive, Receipt& r) { archive(r.messages, r.bytes, r.retries); }

struct Abort {
  Error error;
  Receipt receipt;
};
void fields(auto& archive, Abort& r) { archive(r.error, r.receipt); }

using Nonce = std::array<std::byte, 32>;
using Digest = std::array<std::byte, 32>;

struct Hello {
  bool has_key = false;
  Nonce nonce{};
};
void fields(auto& archive, Hello& r) { archive(r.has_key, r.nonce); }

// The buffers that one end registers at set-up.
struct Geometry {
  std::uint32_t slot_bytes = 0;
  std::uint16_t receive_slots = 0;
  std::uint16_t send_slots = 0;

  // Below four slots, frames that only return credits would answer one another for ever.
  bool usable() const { return slot_bytes >= 1024 && receive_slots >= 4 && send_slots >= 1; }
  std::size_t pool_bytes() const { return std::size_t{slot_bytes} * (receive_slots + send_slots); }
};
void fields(auto& archive, Geometry& r) { archive(r.slot_bytes, r.receive_slots, r.send_slots); }

// The client's wish. Without a rail it wants TCP, or has no RDMA.
struct Proposal {
  std::optional<Rail> rail;
  bool rail_was_chosen = false;
  std::string server_address;
  std::optional<std::uint8_t> traffic_class;
};
void fields(auto& archive, Proposal& r) {
  archive(r.rail, r.rail_was_chosen, r.server_address, r.traffic_class);
}

// Where the server listens for the queue pair. Without an address it has none to offer.
struct Offer {
  std::string address;
  std::uint16_t port = 0;
};
void fields(auto& archive, Offer& r) { archive(r.address, r.port); }

// How one end's set-up went. The queue pair is used if both ends give a rail.
struct Verdict {
  std::optional<Rail> rail;
  Geometry geometry;
  std::optional<Downgrade> obstacle;
  bool needs_rdma = false;
};
void fields(auto& archive, Verdict& r) { archive(r.rail, r.geometry, r.obstacle, r.needs_rdma); }

}  // namespace verbena::transfer
