#include "transfer/verbs/rendezvous.hpp"

#include <sys/epoll.h>

#include <cerrno>

#include "transfer/protocol/proof.hpp"

namespace verbena::transfer {
namespace {

// The kernel misses an ARP reply that arrives before it has queued the request, and looks again only when
// this time is up. So tries are short, and repeated until the rendezvous ends.
constexpr int kAddressTryMs = 500;
// The wait for an event has its own, earlier deadline.
constexpr int kRouteTimeoutMs = 30'000;

Attempt<> set_traffic_class(rdma_cm_id* id, std::optional<std::uint8_t> traffic_class) {
  if (traffic_class && rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &*traffic_class, 1) != 0) {
    return fail_errno("setting the traffic class");
  }
  return {};
}

// One read may be open: the question of the LinkWatch.
rdma_conn_param connection_parameters(const Rendezvous& rendezvous) {
  return {.private_data = rendezvous.own_token.data(),
          .private_data_len = sizeof rendezvous.own_token,
          .responder_resources = 1,
          .initiator_depth = 1};
}

// Requests without the token are rejected, and leave the listener waiting for the right one.
Attempt<CmId> next_rightful_request(rdma_event_channel* channel, const Rendezvous& rendezvous) {
  for (;;) {
    VERBENA_ASSIGN(const CmEvent event,
                   expect_cm_event(channel, RDMA_CM_EVENT_CONNECT_REQUEST,
                                   "waiting for the client's queue pair", rendezvous.await));
    CmId id(event.id);
    if (presents(bytes_of(event.private_data), rendezvous.peer_token)) return id;
    rdma_reject(id.get(), nullptr, 0);
  }
}

Attempt<> resolve_address(QueuePair& pair, SocketAddress server, std::string_view doing,
                          const AwaitReadable& await) {
  for (;;) {
    if (rdma_resolve_addr(pair.id(), nullptr, server.get(), kAddressTryMs) != 0) return fail_errno(doing);
    const Attempt<CmEvent> event = next_cm_event(pair.cm_channel(), await);
    if (!event) return fail(event.error().within(doing));
    if (event->type == RDMA_CM_EVENT_ADDR_RESOLVED) return {};
    if (event->status != -ETIMEDOUT) return unexpected_cm_event(*event, doing);
  }
}

bool is_software_iwarp(const QueuePair& pair) {
  constexpr std::uint32_t kSiwVendor = 0x626D74;
  ibv_device_attr device{};
  return ibv_query_device(pair.id()->verbs, &device) == 0 && device.vendor_id == kSiwVendor;
}

// siw makes its TCP connection inside rdma_connect, which on a dead link blocks for minutes. So the path is
// tried first, by a socket for which the wait can end. That goes to port 0, whose refusal shows the path: a
// connection to siw's own listener would make it refuse the real one.
Attempt<> reach_by_tcp(const QueuePair& pair, const SocketAddress& listener, const AwaitReadable& await) {
  const SocketAddress server = SocketAddress::parse(listener.ip()).value_or(SocketAddress());
  const SocketAddress bound = SocketAddress::from(rdma_get_local_addr(pair.id())).value_or(SocketAddress());
  const SocketAddress source = SocketAddress::parse(bound.ip()).value_or(SocketAddress());
  const Fd trial(socket(server.get()->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!trial || bind(trial.get(), source.get(), source.size()) != 0) return fail_errno("a TCP socket");
  if (::connect(trial.get(), server.get(), server.size()) != 0 && errno != EINPROGRESS)
    return errno == ECONNREFUSED ? Attempt<>() : fail_errno("connect");
  // This is readable once the socket is writable.
  const Fd connected(epoll_create1(EPOLL_CLOEXEC));
  epoll_event event{.events = EPOLLOUT};
  if (!connected || epoll_ctl(connected.get(), EPOLL_CTL_ADD, trial.get(), &event) != 0)
    return fail_errno("epoll");
  while (epoll_wait(connected.get(), &event, 1, 0) < 1) VERBENA_TRY(await(connected.get()));
  Attempt<> outcome = connect_outcome(trial.get(), server);
  return !outcome && outcome.error().errno_value == ECONNREFUSED ? Attempt<>() : outcome;
}

}  // namespace

Attempt<std::uint16_t> listen_for_queue_pair(QueuePair& pair, std::optional<std::uint8_t> traffic_class) {
  VERBENA_TRY(set_traffic_class(pair.id(), traffic_class));
  if (rdma_listen(pair.id(), 8) != 0) return fail_errno("rdma_listen");
  return ntohs(rdma_get_src_port(pair.id()));
}

Attempt<> accept_queue_pair(QueuePair& pair, const Rendezvous& rendezvous) {
  VERBENA_ASSIGN(CmId id, next_rightful_request(pair.cm_channel(), rendezvous));
  pair.replace_id(std::move(id));  // which ends the listener, and with it the token's use
  VERBENA_TRY(pair.create());
  rdma_conn_param parameters = connection_parameters(rendezvous);
  if (rdma_accept(pair.id(), &parameters) != 0) return fail_errno("rdma_accept");
  VERBENA_TRY(expect_cm_event(pair.cm_channel(), RDMA_CM_EVENT_ESTABLISHED,
                              "accepting the client's queue pair", rendezvous.await));
  return {};
}

Attempt<> connect_queue_pair(QueuePair& pair, SocketAddress server, const Rendezvous& rendezvous) {
  const std::string doing = "reaching " + server.ip() + " by RDMA";
  const auto expect = [&](int status, rdma_cm_event_type type) -> Attempt<CmEvent> {
    if (status != 0) return fail_errno(doing);
    return expect_cm_event(pair.cm_channel(), type, doing, rendezvous.await);
  };
  VERBENA_TRY(set_traffic_class(pair.id(), rendezvous.traffic_class));
  VERBENA_TRY(resolve_address(pair, server, doing, rendezvous.await));
  VERBENA_TRY(expect(rdma_resolve_route(pair.id(), kRouteTimeoutMs), RDMA_CM_EVENT_ROUTE_RESOLVED));
  if (is_software_iwarp(pair)) {
    if (const Attempt<> reached = reach_by_tcp(pair, server, rendezvous.await); !reached)
      return fail(reached.error().within(doing));
  }
  VERBENA_TRY(pair.create());
  rdma_conn_param parameters = connection_parameters(rendezvous);
  VERBENA_ASSIGN(const CmEvent event,
                 expect(rdma_connect(pair.id(), &parameters), RDMA_CM_EVENT_ESTABLISHED));
  if (!presents(bytes_of(event.private_data), rendezvous.peer_token))
    return fail(verbena::Error{Cause::denied, doing + ": another program answered", ECONNREFUSED});
  return {};
}

}  // namespace verbena::transfer
