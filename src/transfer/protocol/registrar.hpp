#pragma once

#include "transfer/protocol/channel.hpp"
#include "transfer/protocol/request_table.hpp"

namespace verbena::transfer {

// The buffers that the user has registered.
class PinnedBuffers {
 public:
  explicit PinnedBuffers(Fabric* fabric) : fabric_(fabric) {}
  PinnedBuffers(const PinnedBuffers&) = delete;
  PinnedBuffers& operator=(const PinnedBuffers&) = delete;
  ~PinnedBuffers() { clear(); }

  Result<> add(Bytes memory, Access access);
  void remove(Bytes memory);
  void clear();
  std::optional<Region> find(Bytes range, Access access) const;

 private:
  struct Entry {
    Bytes memory;
    Access access;
    Region region;
  };
  Fabric* fabric_;
  std::vector<Entry> entries_;
};

bool overlaps(Bytes a, Bytes b);

// What the two directions of a connection share.
struct Common {
  Common(Options settings, Fabric* queue_pair, const Geometry& peer);

  // Records a downgrade of this end, and tells the peer if it is new.
  void step_down(Downgrade downgrade, Step step);

  Options options;
  Fabric* fabric;  // unlike the channel's, still there after the fence
  Channel channel;
  RequestTable requests;
  PinnedBuffers pinned;
  std::uint64_t retries = 0;
};

// Registers the fragments of one direction, and decides what a refusal leads to: a smaller fragment, a wait
// for one in flight, a timed retry, or a copy. It never waits for the other direction's fragments, since the
// peer may be waiting for this one's.
class Registrar {
 public:
  enum class Answer : std::uint8_t { granted, wait, copy };
  struct Grant {
    Answer answer = Answer::wait;
    std::size_t bytes = 0;  // from the start of what was wanted
    Region region;
  };

  Registrar(Common& common, Access access);

  Grant acquire(Bytes wanted, Deadline now);
  void release(const Region& region);
  // When acquire should be called again, although nothing else happens.
  Deadline retry_time() const { return retry_time_; }
  void cancel_retry() { retry_time_ = kNever; }

 private:
  void on_success(std::size_t bytes);
  bool shrink(int errno_value, std::size_t tried_bytes);
  Answer on_refusal(int errno_value, std::size_t tried_bytes, Deadline now);

  Common& common_;
  Access access_;
  std::size_t most_bytes_;
  std::size_t fragment_bytes_;
  unsigned held_ = 0;
  unsigned successes_ = 0;  // in a row
  unsigned attempts_ = 0;
  bool waiting_for_release_ = false;
  // The size on which the retries were used up. Until as much is granted, fragments try once and do not wait.
  std::size_t refused_bytes_ = 0;
  Deadline retry_time_ = kNever;
};

}  // namespace verbena::transfer
