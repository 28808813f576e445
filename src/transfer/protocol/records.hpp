#pragma once

#include "transfer/protocol/codec.hpp"
#include "verbena/transfer.hpp"

// The bodies of frames. These never change: what is new gets a frame of its own, and a bit in
// Hello::features.
namespace verbena::transfer {

// Text in a frame is cut to this, so that the frame fits the smallest buffer of a queue pair.
inline constexpr std::size_t kMaxTextBytes = 512;
inline constexpr std::size_t kMaxRails = 32;

constexpr Code last_value(Code) { return Code::outcome_unknown; }
constexpr Transport last_value(Transport) { return Transport::tcp; }
constexpr Side last_value(Side) { return Side::peer; }
constexpr Step last_value(Step) { return Step::fewer_rails; }
constexpr Reason last_value(Reason) { return Reason::device; }

void fields(auto& archive, Error& r) { archive(r.code, r.message); }
void fields(auto& archive, ByteCounts& r) { archive(r.rdma, r.copied, r.tcp); }
void fields(auto& archive, Downgrade& r) { archive(r.side, r.step, r.reason, r.message); }
void fields(auto& archive, Path& r) { archive(r.local, r.peer, r.mtu_bytes); }
void fields(auto& archive, Rail& r) {
  archive(r.device, r.port, r.netdev, r.address, r.prefix_length, r.active, r.mtu_bytes, r.link_layer,
          r.gid_type, r.gid_index, r.gid, r.lid);
}
void fields(auto& archive, RailTraffic& r) {
  archive(r.path, r.sent_bytes, r.received_bytes, r.up, r.failures);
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
  std::vector<std::uint64_t> rail_bytes;
};
void fields(auto& archive, Receipt& r) { archive(r.messages, r.bytes, r.retries, r.rail_bytes); }

struct Abort {
  Error error;
  Receipt receipt;
};
void fields(auto& archive, Abort& r) { archive(r.error, r.receipt); }

using Nonce = std::array<std::byte, 32>;
using Digest = std::array<std::byte, 32>;

// The bits of Hello::features. An end uses those that both offer, and passes over any that it does not know.
inline constexpr std::uint64_t kSeveralRails = 1;
inline constexpr std::uint64_t kRejoining = 2;  // of a rail that was lost
inline constexpr std::uint64_t kOwnFeatures = kSeveralRails | kRejoining;

struct Hello {
  bool has_key = false;
  Nonce nonce{};
  std::uint64_t features = kOwnFeatures;
};
void fields(auto& archive, Hello& r) { archive(r.has_key, r.nonce, r.features); }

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

enum class Wire : std::uint8_t { infiniband, roce_v1, roce_v2, iwarp };
constexpr Wire last_value(Wire) { return Wire::iwarp; }

// Two limited members of a partition may not talk to each other.
inline constexpr std::uint16_t kFullMember = 0x8000;
constexpr bool is_full_member(std::uint16_t pkey) { return (pkey & kFullMember) != 0; }
constexpr std::uint16_t partition_of(std::uint16_t pkey) { return pkey & (kFullMember - 1); }

// One way to reach an RDMA port: on RoCE one of its GIDs, and otherwise the port with one of its IP
// addresses or none.
struct RailEnd {
  Rail rail;
  Wire wire = Wire::infiniband;
  std::array<std::byte, 16> gid{};
  std::uint16_t sm_lid = 0;
  bool needs_grh = false;
  std::vector<std::uint16_t> pkeys;  // on InfiniBand, the preferred one first
  bool spare = false;
};
void fields(auto& archive, RailEnd& r) {
  archive(r.rail, r.wire, r.gid, r.sm_lid, r.needs_grh, r.pkeys, r.spare);
}

// The client's wish. Without ends it wants TCP, or has no RDMA.
struct Proposal {
  std::vector<RailEnd> ends;
  std::optional<Downgrade> obstacle;
  bool needs_rdma = false;
  bool rail_was_chosen = false;
  std::string server_device;
  std::string server_address;
  std::optional<std::uint8_t> traffic_class;
  std::optional<std::uint8_t> service_level;
};
void fields(auto& archive, Proposal& r) {
  archive(r.ends, r.obstacle, r.needs_rdma, r.rail_was_chosen, r.server_device, r.server_address,
          r.traffic_class, r.service_level);
}

struct OfferedRail {
  std::uint16_t client_end = 0;  // an index into Proposal::ends
  RailEnd server_end;
  std::uint16_t cm_port = 0;  // on iWARP, where the server listens; 0 if it cannot
};
void fields(auto& archive, OfferedRail& r) { archive(r.client_end, r.server_end, r.cm_port); }

struct Offer {
  std::vector<OfferedRail> rails;
  std::optional<Downgrade> obstacle;
  bool needs_rdma = false;
};
void fields(auto& archive, Offer& r) { archive(r.rails, r.obstacle, r.needs_rdma); }

// How one end's set-up of one offered rail went. The rail is used if both ends give their buffers.
struct Verdict {
  std::optional<Geometry> geometry;
  std::optional<Downgrade> obstacle;
};
void fields(auto& archive, Verdict& r) { archive(r.geometry, r.obstacle); }

// Packets and queue pairs are numbered in 24 bits.
inline constexpr std::uint32_t kMaxPsn = 0xFFFFFF;

// What the other end needs to connect to a queue pair.
struct Endpoint {
  std::uint32_t queue_pair = 0;
  std::uint32_t first_psn = 0;
};
void fields(auto& archive, Endpoint& r) { archive(r.queue_pair, r.first_psn); }

// Each queue pair of a rail has a higher generation than the one before.
struct Join {
  std::uint8_t rail = 0;
  std::uint64_t generation = 0;
  Endpoint endpoint;
};
void fields(auto& archive, Join& r) { archive(r.rail, r.generation, r.endpoint); }

struct Loss {
  std::uint8_t rail = 0;
  std::uint64_t generation = 0;
  Downgrade cause;
};
void fields(auto& archive, Loss& r) { archive(r.rail, r.generation, r.cause); }

}  // namespace verbena::transfer
