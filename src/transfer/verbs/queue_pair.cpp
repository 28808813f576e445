#include "transfer/verbs/queue_pair.hpp"

#include <fmt/core.h>

#include <cerrno>

#include "transfer/protocol/proof.hpp"

namespace verbena::transfer {
namespace {

// The wr_id of a receive is its number, which never gets this far.
constexpr std::uint64_t kSendId = UINT64_MAX;
constexpr std::uint64_t kWriteId = UINT64_MAX - 1;
constexpr std::uint64_t kQuestionId = UINT64_MAX - 2;
// Besides the sends: the writes, and the one question of a LinkWatch.
constexpr unsigned kOtherRequests = kMaxWrites + 1;
// A header and a few words: sent from the work request itself, which saves the NIC a read.
constexpr std::uint32_t kWantedInlineBytes = 96;

}  // namespace

Attempt<ibv_context*> QueuePair::open_device() {
  const Rail& rail = path_.own.rail;
  if (path_.own.wire == Wire::iwarp) {
    watch_.emplace(path_.link_timeout);
    VERBENA_ASSIGN(cm_channel_, make_cm_channel());
    VERBENA_ASSIGN(id_,
                   bind_cm_id(cm_channel(), SocketAddress::parse(rail.address).value_or(SocketAddress())));
    return id_->verbs;
  }
  VERBENA_ASSIGN(const verbs::DeviceList list, verbs::DeviceList::get());
  ibv_device* device = list.find(rail.device);
  if (device == nullptr) return fail(errno_error(ENODEV, "ibv_open_device"));
  VERBENA_ASSIGN(context_, verbs::open_device(device));
  set_non_blocking(context_->async_fd);
  return context_.get();
}

Attempt<std::unique_ptr<QueuePair>> QueuePair::open(const PathSettings& path,
                                                    const std::vector<Geometry>& geometries) {
  std::unique_ptr<QueuePair> made(new QueuePair(path));
  VERBENA_ASSIGN(ibv_context* const context, made->open_device());
  ibv_device_attr device{};
  if (const int error = ibv_query_device(context, &device); error != 0) {
    return fail(errno_error(error, "ibv_query_device"));
  }
  made->max_region_bytes_ = device.max_mr_size == 0 ? UINT64_MAX : device.max_mr_size;
  VERBENA_ASSIGN(made->pd_, verbs::make_pd(context));
  VERBENA_ASSIGN(made->completions_, verbs::make_completion_channel(context));
  set_non_blocking(made->completions_->fd);
  Attempt<> queues;
  for (const Geometry& geometry : geometries) {
    queues = made->make_queues(geometry);
    if (queues) return made;
    if (queues.error().errno_value != ENOMEM) break;
  }
  return fail(queues.error());
}

Attempt<> QueuePair::make_queues(const Geometry& geometry) {
  cq_.reset();
  const auto entries = static_cast<int>(geometry.receive_slots + geometry.send_slots + kOtherRequests);
  VERBENA_ASSIGN(cq_, verbs::make_cq(pd_->context, entries, completions_.get()));
  VERBENA_ASSIGN(pool_, SlotPool::make(pd_.get(), geometry));
  return {};
}

Attempt<> QueuePair::create() {
  for (const std::uint32_t inline_bytes : {kWantedInlineBytes, 0U}) {
    ibv_qp_init_attr wanted{.send_cq = cq_.get(),
                            .recv_cq = cq_.get(),
                            .cap = {.max_send_wr = geometry().send_slots + kOtherRequests,
                                    .max_recv_wr = geometry().receive_slots,
                                    .max_send_sge = 1,
                                    .max_recv_sge = 1,
                                    .max_inline_data = inline_bytes},
                            .qp_type = IBV_QPT_RC,
                            .sq_sig_all = 1};
    max_inline_bytes_ = inline_bytes;
    if (!is_iwarp()) {
      qp_ = ibv_create_qp(pd_.get(), &wanted);
    } else if (rdma_create_qp(id(), pd_.get(), &wanted) == 0) {
      qp_ = id_->qp;
    }
    if (qp_ != nullptr) break;
  }
  if (qp_ == nullptr) return fail_errno("ibv_create_qp");
  if (!is_iwarp()) VERBENA_TRY(attach_to_port(qp_, path_));
  while (receives_posted_ < geometry().receive_slots) {
    if (const int error = repost_receive(); error != 0) return fail(errno_error(error, "ibv_post_recv"));
  }
  return {};
}

std::optional<Downgrade> QueuePair::prepare(Endpoint& own) {
  if (is_iwarp()) return std::nullopt;
  while (ibv_poll_cq(cq_.get(), static_cast<int>(batch_.size()), batch_.data()) > 0) {
  }
  unread_ = {};
  failure_.clear();
  sends_ = receives_posted_ = 0;
  if (const Attempt<> made = create(); !made) return explain_failure(made.error());
  // The number of a queue pair is soon used again, so it is the first PSN that keeps old packets out.
  own = endpoint_ = {qp_->qp_num, load_little<std::uint32_t>(fresh_nonce().data()) & kMaxPsn};
  return std::nullopt;
}

std::optional<Downgrade> QueuePair::join(const Endpoint& peer) {
  if (is_iwarp()) return std::nullopt;
  const Attempt<> joined = connect_directly(qp_, path_, endpoint_, peer);
  return joined ? std::nullopt : std::optional(explain_failure(joined.error()));
}

int QueuePair::register_memory(Bytes memory, Access access, Region& region) {
  const unsigned flags =
      access == Access::remote_write ? IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE : 0;
  Attempt<verbs::Mr> made = verbs::register_memory(pd_.get(), memory, flags);
  if (!made) return made.error().errno_value;
  region = {.local_key = (*made)->lkey, .remote_key = (*made)->rkey};
  region.handle = made->release();
  return 0;
}

void QueuePair::deregister(const Region& region) { ibv_dereg_mr(static_cast<ibv_mr*>(region.handle)); }

Downgrade QueuePair::explain(int errno_value) const {
  return explain_failure(errno_error(errno_value, "ibv_reg_mr"));
}

int QueuePair::post(ibv_send_wr request, Bytes source, std::uint32_t key) {
  ibv_sge piece{reinterpret_cast<std::uintptr_t>(source.data()), static_cast<std::uint32_t>(source.size()),
                key};
  request.sg_list = &piece;
  request.num_sge = 1;
  ibv_send_wr* refused = nullptr;
  if (watch_) watch_->on_posted();
  return unless_disconnected(ibv_post_send(qp_, &request, &refused));
}

int QueuePair::unless_disconnected(int errno_value) {
  if (!watch_ || errno_value == 0) return errno_value;
  if (errno_value == ENOTCONN) watch_->on_disconnected(mono_now());
  return watch_->is_disconnected() ? 0 : errno_value;
}

// Neither end checks the key or the rights of an empty read (RFC 5040), but some devices refuse a key of 0.
int QueuePair::ask_peer() {
  ibv_send_wr request{.wr_id = kQuestionId, .opcode = IBV_WR_RDMA_READ};
  request.wr.rdma.rkey = pool_->key();
  const int error = post(request, {pool_->receive_slot(0), std::size_t{0}}, pool_->key());
  if (watch_) watch_->on_asked(mono_now());
  return error;
}

FabricEvent QueuePair::watch_link(MonoTime now) {
  switch (watch_ ? watch_->check(now) : LinkWatch::Action::wait) {
    case LinkWatch::Action::give_up:
      return failure(watch_ && watch_->is_disconnected() ? "the queue pair was disconnected"
                                                         : "the peer's device does not answer");
    case LinkWatch::Action::ask:
      if (const int error = ask_peer(); error != 0)
        return failure(errno_error(error, "ibv_post_send").message);
      break;
    case LinkWatch::Action::wait: break;
  }
  return {};
}

int QueuePair::post_send(std::size_t bytes) {
  const unsigned flags = bytes <= max_inline_bytes_ ? IBV_SEND_INLINE : 0;
  return post({.wr_id = kSendId, .opcode = IBV_WR_SEND, .send_flags = flags},
              {pool_->send_slot(sends_++), bytes}, pool_->key());
}

int QueuePair::post_write(Bytes source, const Region& region, RemoteBuffer target) {
  ibv_send_wr request{.wr_id = kWriteId, .opcode = IBV_WR_RDMA_WRITE};
  request.wr.rdma.remote_addr = target.address;
  request.wr.rdma.rkey = target.key;
  return post(request, source, region.local_key);
}

int QueuePair::repost_receive() {
  ibv_sge piece{reinterpret_cast<std::uintptr_t>(pool_->receive_slot(receives_posted_)),
                geometry().slot_bytes, pool_->key()};
  ibv_recv_wr request{.wr_id = receives_posted_++, .sg_list = &piece, .num_sge = 1};
  ibv_recv_wr* refused = nullptr;
  return unless_disconnected(ibv_post_recv(qp_, &request, &refused));
}

FabricEvent QueuePair::failure(std::string text) {
  failure_ = std::move(text);
  return {FabricEvent::Kind::failed, bytes_of(failure_)};
}

FabricEvent QueuePair::poll() {
  if (!failure_.empty()) return {FabricEvent::Kind::failed, bytes_of(failure_)};
  if (unread_.empty()) {
    const MonoTime now = watch_ ? mono_now() : MonoTime();
    const int count = ibv_poll_cq(cq_.get(), static_cast<int>(batch_.size()), batch_.data());
    if (count < 0) return failure("ibv_poll_cq failed");
    if (count == 0) return watch_link(now);
    if (watch_) watch_->on_completion();
    unread_ = std::span(batch_).first(static_cast<std::size_t>(count));
  }
  const ibv_wc* done = &unread_.front();
  if (done->status != IBV_WC_SUCCESS) {
    // The flushes of the receive queue can come before the error that caused them.
    for (const ibv_wc& later : unread_) {
      if (done->status == IBV_WC_WR_FLUSH_ERR && later.status != IBV_WC_SUCCESS) done = &later;
    }
    if (watch_ && done->status == IBV_WC_WR_FLUSH_ERR) {
      watch_->on_disconnected(mono_now());
      unread_ = {};
      return {FabricEvent::Kind::internal};
    }
    return failure(fmt::format("a work request ended with status {} ({})", static_cast<int>(done->status),
                               ibv_wc_status_str(done->status)));
  }
  unread_ = unread_.subspan(1);
  if (done->wr_id == kQuestionId && watch_) {
    watch_->on_answer();
    return {FabricEvent::Kind::internal};
  }
  if (done->wr_id == kSendId) return {FabricEvent::Kind::sent};
  if (done->wr_id == kWriteId) return {FabricEvent::Kind::written};
  return {FabricEvent::Kind::received, {pool_->receive_slot(done->wr_id), done->byte_len}};
}

void QueuePair::fence() {
  ibv_qp* const old = std::exchange(qp_, nullptr);
  if (old == nullptr) return;
  is_iwarp() ? rdma_destroy_qp(id()) : void(ibv_destroy_qp(old));
}

void QueuePair::arm() {
  if (!armed_ && ibv_req_notify_cq(cq_.get(), 0) != 0) failure("ibv_req_notify_cq failed");
  armed_ = true;
}

void QueuePair::woken() {
  ibv_cq* cq = nullptr;
  void* context = nullptr;
  if (ibv_get_cq_event(completions_.get(), &cq, &context) == 0) {
    ibv_ack_cq_events(cq, 1);
    armed_ = false;
    return;
  }
  if (errno != EAGAIN && errno != EINTR) failure(errno_error(errno, "ibv_get_cq_event").message);
  take_device_events();
  if (device_failed_) failure("the device has failed, or was removed");
}

// All else shows in a completion. DISCONNECTED is passed over: the peer says why over TCP, maybe later.
void QueuePair::take_device_events() {
  if (is_iwarp()) {
    while (const auto event = poll_cm_event(cm_channel())) {
      device_failed_ = device_failed_ || event->type == RDMA_CM_EVENT_DEVICE_REMOVAL;
    }
    return;
  }
  ibv_async_event event{};
  while (ibv_get_async_event(context_.get(), &event) == 0) {
    device_failed_ =
        device_failed_ || event.event_type == IBV_EVENT_DEVICE_FATAL || event.event_type == IBV_EVENT_CQ_ERR;
    ibv_ack_async_event(&event);
  }
  device_failed_ = device_failed_ || errno == EIO;
}

}  // namespace verbena::transfer
