#include "transfer/verbs/cm.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <system_error>

#include "os/verbs.hpp"

namespace verbena::transfer {

Attempt<CmChannel> make_cm_channel() {
  CmChannel channel(rdma_create_event_channel());
  if (!channel) return verbs::fail_call("/dev/infiniband/rdma_cm");
  set_non_blocking(channel->fd);
  return channel;
}

Attempt<CmId> bind_cm_id(rdma_event_channel* channel, SocketAddress address) {
  rdma_cm_id* made = nullptr;
  if (rdma_create_id(channel, &made, nullptr, RDMA_PS_TCP) != 0) return fail_errno("rdma_create_id");
  CmId id(made);
  if (rdma_bind_addr(id.get(), address.get()) != 0) return fail_errno("rdma_bind_addr");
  if (id->verbs == nullptr) return fail(errno_error(ENODEV, "rdma_bind_addr"));
  return id;
}

std::optional<CmEvent> poll_cm_event(rdma_event_channel* channel) {
  rdma_cm_event* event = nullptr;
  if (rdma_get_cm_event(channel, &event) != 0) return std::nullopt;
  CmEvent copy{event->event, event->status, event->id, {}};
  if (const rdma_conn_param& sent = event->param.conn; sent.private_data != nullptr) {
    copy.private_data.assign(static_cast<const char*>(sent.private_data), sent.private_data_len);
  }
  rdma_ack_cm_event(event);
  return copy;
}

Attempt<CmEvent> next_cm_event(rdma_event_channel* channel, const AwaitReadable& await) {
  for (;;) {
    if (auto event = poll_cm_event(channel)) return std::move(*event);
    if (errno != EAGAIN && errno != EINTR) return fail_errno("rdma_get_cm_event");
    VERBENA_TRY(await(channel->fd));
  }
}

Failure unexpected_cm_event(const CmEvent& event, std::string_view doing) {
  const std::string status = event.status < 0 ? std::generic_category().message(-event.status)
                                              : fmt::format("status {}", event.status);
  return fail(verbena::Error{
      Cause::failed, fmt::format("{}: {} ({})", doing, rdma_event_str(event.type), status), EHOSTUNREACH});
}

Attempt<CmEvent> expect_cm_event(rdma_event_channel* channel, rdma_cm_event_type type, std::string_view doing,
                                 const AwaitReadable& await) {
  Attempt<CmEvent> event = next_cm_event(channel, await);
  if (!event) return fail(event.error().within(doing));
  if (event->type != type) return unexpected_cm_event(*event, doing);
  return event;
}

}  // namespace verbena::transfer
