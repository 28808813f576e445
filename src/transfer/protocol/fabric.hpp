#pragma once

#include <array>

#include "transfer/protocol/records.hpp"

namespace verbena::transfer {

enum class Access : std::uint8_t { local_read, remote_write };

// Registered memory.
struct Region {
  void* handle = nullptr;  // null within a buffer that the user registered, which outlives the fragment
  std::uint32_t local_key = 0;
  std::uint32_t remote_key = 0;
  std::size_t bytes = 0;  // of a fragment
};

struct FabricEvent {
  enum class Kind : std::uint8_t { none, sent, written, received, internal, failed };
  Kind kind = Kind::none;
  Bytes bytes;  // the frame that was received, or the text of a failure
};

// Writes that may be posted and not yet complete.
inline constexpr unsigned kMaxWrites = 16;

// One end of a rail, as much of it as the protocol needs: buffers and registrations, which last, and one
// queue pair after another. Sends and writes are carried out, and complete, in the order in which they were
// posted. Calls that give an int give 0 or an errno.
class Fabric {
 public:
  virtual ~Fabric() = default;

  virtual Geometry geometry() const = 0;
  virtual std::uint64_t max_region_bytes() const = 0;

  // Makes a queue pair, with all its receives posted and no event of an earlier one left. Both this and
  // join give what stopped them, if anything.
  virtual std::optional<Downgrade> prepare(Endpoint& own) = 0;
  virtual std::optional<Downgrade> join(const Endpoint& peer) = 0;
  // Whether prepare can follow a fence.
  virtual bool can_rejoin() const = 0;

  virtual int register_memory(Bytes memory, Access access, Region& region) = 0;
  // Once this returns, the region's keys open nothing.
  virtual void deregister(const Region& region) = 0;
  // The limit behind an errno of register_memory, and how to lift it.
  virtual Downgrade explain(int errno_value) const = 0;

  // The buffer that post_send will send from.
  virtual std::byte* send_slot() = 0;
  virtual int post_send(std::size_t bytes) = 0;
  virtual int post_write(Bytes source, const Region& region, RemoteBuffer target) = 0;

  // The frame of a `received` event is valid until repost_receive gives its slot back.
  virtual FabricEvent poll() = 0;
  virtual int repost_receive() = 0;

  // Destroys the queue pair, if there is one: afterwards nothing reads or writes memory for it.
  virtual void fence() = 0;

  // To sleep: arm(), poll() once more, wait for a descriptor (-1 for none) to be readable, then woken().
  virtual void arm() = 0;
  virtual std::array<int, 2> descriptors() const = 0;
  virtual void woken() = 0;
  // When to poll again, although no descriptor has become readable.
  virtual Deadline next_timer() const { return kNever; }
};

}  // namespace verbena::transfer
