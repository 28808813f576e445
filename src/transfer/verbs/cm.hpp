#pragma once

#include <rdma/rdma_cma.h>

#include <functional>

#include "os/socket.hpp"
#include "os/verbs.hpp"
#include "transfer/verbs/limits.hpp"

// Owners of librdmacm objects.
namespace verbena::transfer {

using CmChannel = std::unique_ptr<rdma_event_channel, verbs::Destroyer<rdma_destroy_event_channel>>;
using CmId = std::unique_ptr<rdma_cm_id, verbs::Destroyer<rdma_destroy_id>>;

// A copy of an event. The original is acknowledged at once, since destroying its id would block until then.
struct CmEvent {
  rdma_cm_event_type type;
  int status;
  rdma_cm_id* id;
  std::string private_data;
};

// Blocks until a descriptor is readable, or gives the reason to stop waiting.
using AwaitReadable = std::function<Attempt<>(int descriptor)>;

// It does not block.
Attempt<CmChannel> make_cm_channel();
// Bound to the device and port that have `address`, and to a free port number.
Attempt<CmId> bind_cm_id(rdma_event_channel* channel, SocketAddress address);
std::optional<CmEvent> poll_cm_event(rdma_event_channel* channel);
Attempt<CmEvent> next_cm_event(rdma_event_channel* channel, const AwaitReadable& await);
// A failure of the link. `doing` starts its message.
Failure unexpected_cm_event(const CmEvent& event, std::string_view doing);
// Any other event is such a failure.
Attempt<CmEvent> expect_cm_event(rdma_event_channel* channel, rdma_cm_event_type type, std::string_view doing,
                                 const AwaitReadable& await);

}  // namespace verbena::transfer
