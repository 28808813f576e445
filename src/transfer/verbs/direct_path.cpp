#include "transfer/verbs/direct_path.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "os/files.hpp"
#include "transfer/verbs/port_ends.hpp"
#include "transfer/verbs/rails.hpp"

namespace verbena::transfer {
namespace {

Failure link_failure(std::string message) {
  return fail(verbena::Error{Cause::failed, std::move(message), ENETDOWN});
}

Attempt<> move_to(ibv_qp* qp, ibv_qp_attr attributes, int mask, std::string_view doing) {
  if (const int error = ibv_modify_qp(qp, &attributes, IBV_QP_STATE | mask); error != 0) {
    return fail(errno_error(error, doing));
  }
  return {};
}

Attempt<std::uint16_t> pkey_index(ibv_context* context, const PathSettings& path, const ibv_port_attr& port) {
  if (path.own.wire != Wire::infiniband) return 0;
  const std::vector<std::uint16_t> keys = pkeys_of(context, path.own.rail.port, port);
  auto found = std::ranges::find(keys, path.partition | kFullMember);
  if (found == keys.end()) found = std::ranges::find(keys, path.partition);
  if (found == keys.end())
    return link_failure(fmt::format("the port has left partition {:#x}", path.partition));
  return static_cast<std::uint16_t>(found - keys.begin());
}

// A GID moves in its table when its netdev goes down and up.
Attempt<unsigned> present_gid_index(ibv_context* context, const RailEnd& own) {
  if (own.wire == Wire::infiniband) return own.rail.gid_index.value_or(0);
  VERBENA_ASSIGN(const ibv_port_attr port, query_port(context, own.rail.port));
  std::optional<unsigned> index;
  for (const ibv_gid_entry& entry : gids_of(context, own.rail.port, port)) {
    const bool same =
        wire_of(entry, port) == own.wire && std::memcmp(entry.gid.raw, own.gid.data(), own.gid.size()) == 0;
    if (same && (!index || entry.gid_index == own.rail.gid_index)) index = entry.gid_index;
  }
  if (!index) return link_failure("the port no longer has the GID " + own.rail.gid);
  return *index;
}

// The class that the host gives to connections of rdma_cm is likely to be its lossless one.
std::uint8_t default_traffic_class(const Rail& rail) {
  // The kernel shows it only in a folder that root has made, and cma_roce_tos removes its own again.
  const std::string folder = "/sys/kernel/config/rdma_cm/" + rail.device;
  const bool made = mkdir(folder.c_str(), 0755) == 0;
  const auto text = read_file(fmt::format("{}/ports/{}/default_roce_tos", folder, rail.port), kKiB);
  if (made) rmdir(folder.c_str());
  return static_cast<std::uint8_t>(std::strtoul(text.value_or("").c_str(), nullptr, 10));
}

ibv_mtu mtu_code(unsigned bytes) {
  return static_cast<ibv_mtu>(
      std::clamp<int>(static_cast<int>(std::bit_width(bytes)) - 8, IBV_MTU_256, IBV_MTU_4096));
}

}  // namespace

// Each try lasts 4.096 us times a power of two.
std::uint8_t ack_timeout_of(Duration link_timeout) {
  const auto units = static_cast<std::uint64_t>(link_timeout.count()) / 4096 / (kLinkRetries + 1);
  return static_cast<std::uint8_t>(std::clamp<int>(static_cast<int>(std::bit_width(units)) - 1, 8, 24));
}

ibv_ah_attr address_vector(const PathSettings& path, unsigned gid_index) {
  ibv_ah_attr address{.dlid = static_cast<std::uint16_t>(path.peer.rail.lid),
                      .sl = static_cast<std::uint8_t>(path.service_level.value_or(0) & 15U),
                      .port_num = static_cast<std::uint8_t>(path.own.rail.port)};
  if (path.own.wire == Wire::infiniband && !path.own.needs_grh && !path.peer.needs_grh) return address;
  address.is_global = 1;
  std::memcpy(address.grh.dgid.raw, path.peer.gid.data(), path.peer.gid.size());
  address.grh.sgid_index = static_cast<std::uint8_t>(gid_index);
  address.grh.hop_limit = 64;
  address.grh.traffic_class = path.traffic_class ? *path.traffic_class : default_traffic_class(path.own.rail);
  return address;
}

Attempt<> attach_to_port(ibv_qp* qp, const PathSettings& path) {
  VERBENA_ASSIGN(const ibv_port_attr port, query_port(qp->context, path.own.rail.port));
  if (port.state != IBV_PORT_ACTIVE) return link_failure("the port is not active");
  VERBENA_ASSIGN(const std::uint16_t partition, pkey_index(qp->context, path, port));
  return move_to(qp,
                 {.qp_state = IBV_QPS_INIT,
                  .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
                  .pkey_index = partition,
                  .port_num = static_cast<std::uint8_t>(path.own.rail.port)},
                 IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS, "ibv_modify_qp");
}

Attempt<> connect_directly(ibv_qp* qp, const PathSettings& path, const Endpoint& own, const Endpoint& peer) {
  VERBENA_ASSIGN(const unsigned gid_index, present_gid_index(qp->context, path.own));
  const ibv_qp_attr receiving{.qp_state = IBV_QPS_RTR,
                              .path_mtu = mtu_code(path.mtu_bytes()),
                              .rq_psn = peer.first_psn & kMaxPsn,
                              .dest_qp_num = peer.queue_pair & kMaxPsn,
                              .ah_attr = address_vector(path, gid_index),
                              .max_dest_rd_atomic = 1,
                              .min_rnr_timer = 12};
  const std::string doing = "reaching " + whereabouts_of(path.peer.rail) + " by RDMA";
  for (;;) {
    const Attempt<> moved = move_to(qp, receiving,
                                    IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                        IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
                                    doing);
    if (moved) break;
    if (moved.error().errno_value != ETIMEDOUT || mono_now() >= path.patient_until) return moved;
  }
  return move_to(
      qp,
      {.qp_state = IBV_QPS_RTS,
       .sq_psn = own.first_psn,
       .max_rd_atomic = 1,
       .timeout = ack_timeout_of(path.link_timeout),
       .retry_cnt = kLinkRetries,
       .rnr_retry = kLinkRetries},
      IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC,
      "ibv_modify_qp");
}

}  // namespace verbena::transfer
