#include "trials/verbs_trials.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <thread>
#include <vector>

#include "base/units.hpp"
#include "os/verbs.hpp"
#include "trials/peer_trials.hpp"

namespace verbena::probe {
namespace {

constexpr unsigned kWriteAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
constexpr unsigned kWritesInFlight = 8;

struct OpenedDevice {
  verbs::Context context;
  verbs::Pd pd;
  verbs::Cq cq;
};

Result<OpenedDevice> open_with_queues(const std::string& name) {
  VERBENA_ASSIGN(const auto list, verbs::DeviceList::get());
  ibv_device* device = list.find(name);
  if (device == nullptr) return fail(Cause::gone, "libibverbs does not list it");
  OpenedDevice opened;
  VERBENA_ASSIGN(opened.context, verbs::open_device(device));
  VERBENA_ASSIGN(opened.pd, verbs::make_pd(opened.context.get()));
  VERBENA_ASSIGN(opened.cq, verbs::make_cq(opened.context.get(), 2 * kWritesInFlight));
  return opened;
}

// EFA has datagram queue pairs only.
Result<verbs::Qp> make_any_qp(const OpenedDevice& device) {
  auto qp = verbs::make_qp(device.pd.get(), device.cq.get(), 1);
  if (qp || qp.error().errno_value != EOPNOTSUPP) return qp;
  ibv_qp_init_attr wanted{
      .send_cq = device.cq.get(), .recv_cq = device.cq.get(), .cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_UD};
  if (verbs::Qp datagram{ibv_create_qp(device.pd.get(), &wanted)}) return datagram;
  return fail_errno("ibv_create_qp");
}

Result<> change_qp(ibv_qp* qp, ibv_qp_attr attributes, int mask) {
  if (const int code = ibv_modify_qp(qp, &attributes, IBV_QP_STATE | mask))
    return fail(errno_error(code, "ibv_modify_qp"));
  return {};
}

// Two limited members of a partition may not talk, so a full member's key is taken if there is one.
std::uint16_t full_member_pkey_index(ibv_context* context, std::uint8_t port, int entries) {
  for (int index = 0; index < entries; ++index) {
    __be16 key = 0;
    if (ibv_query_pkey(context, port, index, &key) == 0 && be16toh(key) > 0x8000)
      return static_cast<std::uint16_t>(index);
  }
  return 0;
}

Result<ibv_ah_attr> own_address(ibv_context* context, const Rail& rail, const ibv_port_attr& port) {
  ibv_ah_attr address{.dlid = port.lid, .port_num = static_cast<std::uint8_t>(rail.port)};
  if (port.link_layer != IBV_LINK_LAYER_ETHERNET && (port.flags & IBV_QPF_GRH_REQUIRED) == 0) return address;
  address.is_global = 1;
  address.grh.sgid_index = static_cast<std::uint8_t>(rail.gid_index.value_or(0));
  address.grh.hop_limit = 64;
  if (ibv_query_gid(context, address.port_num, address.grh.sgid_index, &address.grh.dgid) != 0)
    return fail_errno("ibv_query_gid");
  return address;
}

Result<> connect_on_own_port(ibv_qp* qp, std::uint32_t other, const Rail& rail) {
  const auto number = static_cast<std::uint8_t>(rail.port);
  ibv_port_attr port{};
  if (const int code = ibv_query_port(qp->context, number, &port))
    return fail(errno_error(code, "ibv_query_port"));
  VERBENA_ASSIGN(const ibv_ah_attr address, own_address(qp->context, rail, port));
  VERBENA_TRY(change_qp(qp,
                        {.qp_state = IBV_QPS_INIT,
                         .qp_access_flags = kWriteAccess,
                         .pkey_index = full_member_pkey_index(qp->context, number, port.pkey_tbl_len),
                         .port_num = number},
                        IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS));
  VERBENA_TRY(change_qp(qp,
                        {.qp_state = IBV_QPS_RTR,
                         .path_mtu = port.active_mtu,
                         .dest_qp_num = other,
                         .ah_attr = address,
                         .max_dest_rd_atomic = 1,
                         .min_rnr_timer = 12},
                        IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                            IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER));
  // Seven tries of 0.27 s. With a retry count of 7, Soft-RoCE never gives up.
  return change_qp(
      qp, {.qp_state = IBV_QPS_RTS, .max_rd_atomic = 1, .timeout = 16, .retry_cnt = 6},
      IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC);
}

// Two queue pairs on one port, and one buffer whose first half is written to its second.
class LoopbackPair {
 public:
  Result<> open(const Rail& rail, std::size_t write_bytes) {
    words_.resize(2 * write_bytes / sizeof words_[0]);
    VERBENA_ASSIGN(device_, open_with_queues(rail.device));
    VERBENA_ASSIGN(region_,
                   verbs::register_memory(device_.pd.get(), std::as_bytes(std::span(words_)), kWriteAccess));
    VERBENA_ASSIGN(sender_, verbs::make_qp(device_.pd.get(), device_.cq.get(), kWritesInFlight));
    VERBENA_ASSIGN(receiver_, verbs::make_qp(device_.pd.get(), device_.cq.get(), 1));
    VERBENA_TRY(connect_on_own_port(receiver_.get(), sender_->qp_num, rail));
    return connect_on_own_port(sender_.get(), receiver_->qp_num, rail);
  }

  // Keeps writing a new pattern until `end`, at least once, and then compares. Gives the number of writes.
  Result<std::uint64_t> verified_round(MonoTime end, Duration timeout) {
    const std::span source = std::span(words_).first(words_.size() / 2);
    for (std::uint64_t& word : source) word = pattern_ += 0x9E3779B97F4A7C15;
    std::uint64_t posted = 0;
    for (std::uint64_t completed = 0;; ++completed) {
      for (; posted - completed < kWritesInFlight && (posted == 0 || mono_now() < end); ++posted)
        VERBENA_TRY(post_write());
      if (completed == posted) break;
      VERBENA_TRY(await_write(timeout));
    }
    if (!std::ranges::equal(source, std::span(words_).last(source.size())))
      return fail(Cause::malformed, "the data arrived damaged");
    return posted;
  }

 private:
  Result<> post_write() {
    const auto start = reinterpret_cast<std::uintptr_t>(words_.data());
    ibv_sge source{start, static_cast<std::uint32_t>(region_->length / 2), region_->lkey};
    ibv_send_wr request{
        .sg_list = &source, .num_sge = 1, .opcode = IBV_WR_RDMA_WRITE, .send_flags = IBV_SEND_SIGNALED};
    request.wr.rdma = {start + source.length, region_->rkey};
    ibv_send_wr* refused = nullptr;
    if (const int code = ibv_post_send(sender_.get(), &request, &refused))
      return fail(errno_error(code, "ibv_post_send"));
    return {};
  }

  // Yields while a fast NIC could be about to finish, and sleeps after that.
  Result<> await_write(Duration timeout) const {
    const MonoTime start = mono_now();
    ibv_wc completion{};
    int polled = 0;
    while ((polled = ibv_poll_cq(device_.cq.get(), 1, &completion)) == 0) {
      const Duration waited = mono_now() - start;
      if (waited > timeout)
        return fail(Cause::timed_out, "the write did not complete within " + format_duration(timeout));
      waited < std::chrono::microseconds(500) ? std::this_thread::yield()
                                              : std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    if (polled < 0) return fail(Cause::failed, "ibv_poll_cq failed");
    if (completion.status == IBV_WC_SUCCESS) return {};
    return fail(Cause::failed, fmt::format("completion error {}: {}", static_cast<int>(completion.status),
                                           ibv_wc_status_str(completion.status)));
  }

  std::vector<std::uint64_t> words_;
  std::uint64_t pattern_ = 0;
  OpenedDevice device_;
  verbs::Mr region_;
  verbs::Qp sender_;
  verbs::Qp receiver_;
};

}  // namespace

Result<> try_verbs_objects(const std::string& device) {
  const std::vector<std::byte> page(4 * kKiB);
  VERBENA_ASSIGN(const OpenedDevice opened, open_with_queues(device));
  VERBENA_ASSIGN(const verbs::Qp qp, make_any_qp(opened));
  VERBENA_ASSIGN(const verbs::Mr region,
                 verbs::register_memory(opened.pd.get(), page, IBV_ACCESS_LOCAL_WRITE));
  return {};
}

Result<Moved> try_loopback(const Rail& rail, Duration duration, Duration timeout) {
  constexpr std::chrono::milliseconds kRound{250};
  if (!rail.has_queue_pairs) return fail(Cause::not_read, "the device has no connected queue pairs");
  if (rail.is_iwarp) return transfer_to_self(rail, duration, timeout);
  // One write spans several packets, yet fits the memlock limit of 64 KiB that old systems give.
  const std::size_t write_bytes = duration > Duration::zero() ? kMiB : 16 * kKiB;
  LoopbackPair pair;
  VERBENA_TRY(pair.open(rail, write_bytes));
  const MonoTime start = mono_now();
  Moved moved;
  do {
    VERBENA_ASSIGN(const std::uint64_t writes,
                   pair.verified_round(std::min(mono_now() + kRound, start + duration), timeout));
    moved.bytes += writes * write_bytes;
  } while (mono_now() < start + duration);
  moved.bytes_per_second = static_cast<double>(moved.bytes) / to_seconds(mono_now() - start);
  return moved;
}

}  // namespace verbena::probe
