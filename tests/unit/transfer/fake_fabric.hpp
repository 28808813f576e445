#pragma once

#include <sys/eventfd.h>

#include <cerrno>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>

#include "os/fd.hpp"
#include "transfer/protocol/rail_set.hpp"

namespace verbena::transfer {

// One rail in memory. Work is carried out when the test says so, or at once if `automatic`.
// Whatever a real NIC would punish, or a leak, is recorded in `misuse`.
struct FakeWire {
  struct Registered {
    Bytes memory;
    Access access;
  };
  struct Work {
    bool is_write = false;
    std::string bytes;  // a frame; or a write's data, once the NIC has fetched it
    Bytes source;
    std::uint32_t local_key = 0;
    RemoteBuffer target;
    std::uint32_t from = 0;  // queue pairs
    std::uint32_t to = 0;
  };
  struct End {
    Geometry geometry{1024, 4, 2};
    std::uint64_t max_region_bytes = UINT64_MAX;
    std::size_t memlock_bytes = SIZE_MAX;
    std::size_t max_regions = SIZE_MAX;
    int refusal = 0;  // the errno of the next `refusals` registrations
    unsigned refusals = 0;
    bool refuses_posts = false;  // until the next queue pair
    unsigned refused_joins = 0;

    std::map<std::uint32_t, Registered> regions;
    std::shared_ptr<std::size_t> locked_bytes = std::make_shared<std::size_t>();  // a process has one count
    unsigned registrations = 0;
    std::deque<Work> posted;
    std::deque<FabricEvent::Kind> carried_out;  // whose completions are on their way
    std::deque<std::pair<FabricEvent::Kind, std::string>> events;
    unsigned receives_used = 0;
    unsigned sends_open = 0;
    bool failed = false;
    std::uint32_t queue_pair = 0;  // 0 for none
    std::uint32_t peer = 0;
    std::uint32_t broken = 0;  // the last that lost a packet, after which none of its packets counts
    bool polled_since_refusal = false;
    Fd wake;
  };

  std::array<End, 2> ends;
  bool automatic = false;
  bool cut = false;
  std::recursive_mutex mutex;
  std::vector<std::string> misuse;
  std::uint32_t next_key = 1;
  unsigned late_writes = 0;         // that reached an end which had fenced
  unsigned queued_failed_fins = 0;  // that had to wait for a slot or a credit

  void signal(int side, FabricEvent::Kind kind, std::string bytes = {}) {
    ends[side].events.emplace_back(kind, std::move(bytes));
    if (ends[side].wake) eventfd_write(ends[side].wake.get(), 1);
  }

  // Its work may still arrive: the sender only stopped hearing back.
  void fail(int side) {
    if (ends[side].peer != 0 && !std::exchange(ends[side].failed, true))
      signal(side, FabricEvent::Kind::failed, "retries exceeded");
  }

  void fetch(int side, Work& work) {
    if (!work.is_write || work.source.empty()) return;
    if (!ends[side].regions.contains(work.local_key)) misuse.emplace_back("a source was deregistered early");
    work.bytes = text_of(std::exchange(work.source, {}));
  }

  bool land(End& receiver, const Work& work) {
    const auto region = receiver.regions.find(work.target.key);
    if (region == receiver.regions.end() || region->second.access != Access::remote_write) return false;
    const Bytes memory = region->second.memory;
    const std::uint64_t offset = work.target.address - reinterpret_cast<std::uintptr_t>(memory.data());
    if (offset > memory.size() || work.bytes.size() > memory.size() - offset) return false;
    std::memcpy(const_cast<std::byte*>(memory.data()) + offset, work.bytes.data(), work.bytes.size());
    return true;
  }

  // Carries out the oldest work of `side`.
  void carry(int side) {
    End& receiver = ends[1 - side];
    Work work = std::move(ends[side].posted.front());
    ends[side].posted.pop_front();
    fetch(side, work);
    const bool is_current = work.from == ends[side].queue_pair;
    if (cut || work.to != receiver.queue_pair || work.from == ends[side].broken) {
      late_writes += work.is_write && work.to != receiver.queue_pair ? 1 : 0;
      ends[side].broken = work.from;
      if (is_current) fail(side);
      return;
    }
    if (receiver.peer != work.from) misuse.emplace_back("a queue pair was sent to before it was connected");
    if (work.is_write) {
      if (!land(receiver, work)) misuse.emplace_back("a write met a key that was revoked or too small");
    } else {
      if (++receiver.receives_used > receiver.geometry.receive_slots)
        misuse.emplace_back("receiver not ready");
      if (work.bytes.size() > receiver.geometry.slot_bytes) misuse.emplace_back("a frame overran its slot");
      signal(1 - side, FabricEvent::Kind::received, std::move(work.bytes));
    }
    if (!is_current) return;
    ends[side].carried_out.push_back(work.is_write ? FabricEvent::Kind::written : FabricEvent::Kind::sent);
  }

  void complete(int side) {
    signal(side, ends[side].carried_out.front());
    ends[side].carried_out.pop_front();
  }
};

class FakeFabric final : public Fabric {
 public:
  FakeFabric(FakeWire& wire, int side)
      : wire_(wire), side_(side), end_(wire.ends[side]), slot_(end_.geometry.slot_bytes) {
    if (wire.automatic) end_.wake.reset(eventfd(0, EFD_NONBLOCK));
  }
  ~FakeFabric() override {
    const std::lock_guard lock(wire_.mutex);
    if (!end_.regions.empty()) wire_.misuse.emplace_back("a registration leaked");
    if (end_.queue_pair != 0) wire_.misuse.emplace_back("the queue pair was never fenced");
  }

  Geometry geometry() const override { return end_.geometry; }
  std::uint64_t max_region_bytes() const override { return end_.max_region_bytes; }

  std::optional<Downgrade> prepare(Endpoint& own) override {
    const std::lock_guard lock(wire_.mutex);
    if (end_.queue_pair != 0) wire_.misuse.emplace_back("a queue pair was replaced without a fence");
    own.queue_pair = end_.queue_pair = wire_.next_key++;
    end_.receives_used = end_.sends_open = 0;
    end_.failed = false;
    return std::nullopt;
  }

  std::optional<Downgrade> join(const Endpoint& peer) override {
    const auto lock = use();
    if (end_.refused_joins == 0) {
      end_.peer = peer.queue_pair;
      return std::nullopt;
    }
    --end_.refused_joins;
    return Downgrade{.reason = Reason::link, .message = "no answer"};
  }

  bool can_rejoin() const override { return true; }

  int register_memory(Bytes memory, Access access, Region& region) override {
    const std::lock_guard lock(wire_.mutex);
    ++end_.registrations;
    if (const int error = refusal_of(memory); error != 0) {
      end_.polled_since_refusal = false;
      return error;
    }
    const std::uint32_t key = wire_.next_key++;
    end_.regions[key] = {memory, access};
    *end_.locked_bytes += memory.size();
    region = {this, key, key};
    return 0;
  }

  void deregister(const Region& region) override {
    const std::lock_guard lock(wire_.mutex);
    *end_.locked_bytes -= end_.regions.at(region.local_key).memory.size();
    end_.regions.erase(region.local_key);
  }

  Downgrade explain(int error) const override {
    const Reason reason = error == EAGAIN   ? Reason::cgroup
                          : error == EFAULT ? Reason::unpinnable
                                            : Reason::memlock;
    return {.reason = reason, .message = "refused"};
  }

  std::byte* send_slot() override { return slot_.data(); }

  int post_send(std::size_t bytes) override {
    const auto lock = use();
    if (++end_.sends_open > end_.geometry.send_slots) wire_.misuse.emplace_back("a send slot was in use");
    const bool failed_fin = slot_[3] == std::byte(FrameType::fin) && slot_[kHeaderBytes] != std::byte{0};
    wire_.queued_failed_fins += failed_fin && end_.polled_since_refusal ? 1 : 0;
    return post({.bytes = std::string(text_of(slot_).substr(0, bytes))});
  }

  int post_write(Bytes source, const Region& region, RemoteBuffer target) override {
    const auto lock = use();
    return post({.is_write = true, .source = source, .local_key = region.local_key, .target = target});
  }

  FabricEvent poll() override {
    const auto lock = use();
    if (end_.events.empty()) return {};
    const FabricEvent::Kind kind = end_.events.front().first;
    current_ = std::move(end_.events.front().second);
    end_.events.pop_front();
    end_.sends_open -= kind == FabricEvent::Kind::sent ? 1 : 0;
    end_.polled_since_refusal = true;
    return {kind, bytes_of(current_)};
  }

  int repost_receive() override {
    const auto lock = use();
    --end_.receives_used;
    return 0;
  }

  // What was posted is on the wire already, and can arrive late.
  void fence() override {
    const std::lock_guard lock(wire_.mutex);
    for (FakeWire::Work& work : end_.posted) wire_.fetch(side_, work);
    end_.refuses_posts = end_.refuses_posts && end_.queue_pair == 0;
    end_.queue_pair = end_.peer = 0;
    end_.carried_out.clear();
    end_.events.clear();
  }

  void arm() override {}
  std::array<int, 2> descriptors() const override { return {end_.wake.get(), -1}; }
  void woken() override {
    eventfd_t count = 0;
    eventfd_read(end_.wake.get(), &count);
  }

 private:
  std::unique_lock<std::recursive_mutex> use() {
    std::unique_lock lock(wire_.mutex);
    if (end_.queue_pair == 0) wire_.misuse.emplace_back("the queue pair was used after its fence");
    return lock;
  }

  int refusal_of(Bytes memory) {
    if (memory.size() > end_.max_region_bytes) return EINVAL;
    if (end_.refusals > 0) {
      --end_.refusals;
      return end_.refusal;
    }
    if (end_.regions.size() >= end_.max_regions) return EAGAIN;
    return *end_.locked_bytes + memory.size() > end_.memlock_bytes ? ENOMEM : 0;
  }

  int post(FakeWire::Work work) {
    if (end_.refuses_posts) return EIO;
    work.from = end_.queue_pair;
    work.to = end_.peer;
    end_.posted.push_back(std::move(work));
    if (!wire_.automatic) return 0;
    wire_.carry(side_);
    if (!end_.carried_out.empty()) wire_.complete(side_);
    return 0;
  }

  FakeWire& wire_;
  int side_;
  FakeWire::End& end_;
  std::vector<std::byte> slot_;
  std::string current_;
};

// Gives an engine bytes as if they came from its socket.
void feed_stream(auto& engine, std::string_view bytes) {
  while (!bytes.empty() && !engine.ended()) {
    std::size_t total = 0;
    for (const std::span<std::byte> buffer : engine.stream_buffers()) {
      const std::size_t count = std::min(buffer.size(), bytes.size() - total);
      if (count > 0) std::memcpy(buffer.data(), bytes.data() + total, count);
      total += count;
    }
    bytes.remove_prefix(total);
    engine.on_stream_bytes(total);
  }
}

// Plays the server's part in bringing up a client's only rail, and leaves nothing on the wire.
void bring_up(auto& engine, FakeWire& wire) {
  engine.advance({});
  feed_stream(engine, encode_frame({FrameType::join}, encode(Join{.endpoint = {.queue_pair = 1000}})));
  wire.ends[0].posted.clear();
  wire.signal(0, FabricEvent::Kind::sent);
  wire.signal(0, FabricEvent::Kind::received, encode_frame({.type = FrameType::greeting, .credits = 1}, {}));
  engine.poll_rails();
}

// Takes bytes that an engine wants written to its socket.
std::string drain_stream(auto& engine, std::size_t most = SIZE_MAX) {
  std::array<Bytes, 16> pieces;
  std::string bytes;
  for (const Bytes piece : std::span(pieces).first(engine.outbox().gather(pieces))) {
    bytes += text_of(piece).substr(0, most - bytes.size());
  }
  engine.outbox().consume(bytes.size());
  return bytes;
}

}  // namespace verbena::transfer
