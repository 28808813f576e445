#pragma once

#include <rdma/rdma_cma.h>

#include "transfer/protocol/fabric.hpp"
#include "transfer/verbs/cm.hpp"
#include "transfer/verbs/direct_path.hpp"
#include "transfer/verbs/link_watch.hpp"
#include "transfer/verbs/slot_pool.hpp"

namespace verbena::transfer {

// The Fabric of libibverbs. Each has a protection domain of its own, so that a key is of no use to the peer
// of another connection. On iWARP its one queue pair is connected through rdma_cm, before the engine starts.
class QueuePair final : public Fabric {
 public:
  // Makes all that comes before a queue pair, with the first of `geometries` that fits.
  static Attempt<std::unique_ptr<QueuePair>> open(const PathSettings& path,
                                                  const std::vector<Geometry>& geometries);
  ~QueuePair() override { fence(); }

  bool is_iwarp() const { return watch_.has_value(); }
  // These four are for iWARP.
  rdma_event_channel* cm_channel() const { return cm_channel_.get(); }
  rdma_cm_id* id() const { return id_.get(); }
  // Takes the id of an accepted connection, and gives back the one that listened.
  CmId replace_id(CmId id) { return std::exchange(id_, std::move(id)); }
  // Makes a queue pair, and posts its receives.
  Attempt<> create();

  std::optional<Downgrade> prepare(Endpoint& own) override;
  std::optional<Downgrade> join(const Endpoint& peer) override;
  bool can_rejoin() const override { return !is_iwarp() && !device_failed_; }
  Geometry geometry() const override { return pool_->geometry(); }
  std::uint64_t max_region_bytes() const override { return max_region_bytes_; }
  int register_memory(Bytes memory, Access access, Region& region) override;
  void deregister(const Region& region) override;
  Downgrade explain(int errno_value) const override;
  std::byte* send_slot() override { return pool_->send_slot(sends_); }
  int post_send(std::size_t bytes) override;
  int post_write(Bytes source, const Region& region, RemoteBuffer target) override;
  FabricEvent poll() override;
  int repost_receive() override;
  void fence() override;
  void arm() override;
  std::array<int, 2> descriptors() const override {
    return {completions_->fd, is_iwarp() ? cm_channel_->fd : context_->async_fd};
  }
  void woken() override;
  Deadline next_timer() const override { return watch_ ? watch_->next_check() : kNever; }

 private:
  explicit QueuePair(PathSettings path) : path_(std::move(path)) {}
  Attempt<ibv_context*> open_device();
  Attempt<> make_queues(const Geometry& geometry);
  int post(ibv_send_wr request, Bytes source, std::uint32_t key);
  // On iWARP a disconnection is left to the LinkWatch to report, so this gives 0 for it.
  int unless_disconnected(int errno_value);
  // Posts LinkWatch's empty read.
  int ask_peer();
  void take_device_events();
  FabricEvent watch_link(MonoTime now);
  FabricEvent failure(std::string text);

  PathSettings path_;
  verbs::Context context_;  // or else those of rdma_cm:
  CmChannel cm_channel_;
  CmId id_;
  verbs::Pd pd_;
  verbs::CompletionChannel completions_;
  verbs::Cq cq_;
  std::unique_ptr<SlotPool> pool_;
  ibv_qp* qp_ = nullptr;
  Endpoint endpoint_;
  std::uint64_t max_region_bytes_ = 0;
  std::uint32_t max_inline_bytes_ = 0;

  // Slots are used in turn, so counts say which is next.
  std::uint64_t sends_ = 0;
  std::uint64_t receives_posted_ = 0;
  std::array<ibv_wc, 16> batch_{};
  std::span<const ibv_wc> unread_;
  std::optional<LinkWatch> watch_;
  bool armed_ = false;
  bool device_failed_ = false;
  std::string failure_;
};

}  // namespace verbena::transfer
