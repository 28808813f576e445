#include "os/verbs.hpp"

#include <rdma/rdma_cma.h>

#include <cerrno>

namespace verbena::verbs {
namespace {

// Some providers fail without setting errno, so it is cleared first.
template <class Handle, class Make>
Result<Handle> own_verbs_object(std::string_view call, const Make& make) {
  errno = 0;
  if (Handle handle{make()}) return handle;
  return fail(errno_error(errno != 0 ? errno : EIO, call));
}

}  // namespace

Failure fail_call(std::string_view subject) {
  if (errno != ELIBACC) return fail_errno(subject);
  return fail(
      Error{Cause::failed,
            "rdma-core's libraries are missing: install libibverbs1, librdmacm1 and ibverbs-providers "
            "on Debian or Ubuntu, libibverbs and librdmacm on RHEL",
            ELIBACC});
}

Result<> find_cm_library() {
  if (rdma_event_str(RDMA_CM_EVENT_ESTABLISHED) == nullptr) return fail_call("librdmacm");
  return {};
}

Result<DeviceList> DeviceList::get() {
  int count = 0;
  DeviceList result;
  result.list_.reset(ibv_get_device_list(&count));
  if (!result.list_) return fail_call("ibv_get_device_list");
  result.count_ = static_cast<std::size_t>(count);
  return result;
}

ibv_device* DeviceList::find(std::string_view name) const {
  for (ibv_device* device : devices()) {
    if (name == ibv_get_device_name(device)) return device;
  }
  return nullptr;
}

Result<Context> open_device(ibv_device* device) {
  return own_verbs_object<Context>("ibv_open_device", [&] { return ibv_open_device(device); });
}

Result<Pd> make_pd(ibv_context* context) {
  return own_verbs_object<Pd>("ibv_alloc_pd", [&] { return ibv_alloc_pd(context); });
}

Result<CompletionChannel> make_completion_channel(ibv_context* context) {
  return own_verbs_object<CompletionChannel>("ibv_create_comp_channel",
                                             [&] { return ibv_create_comp_channel(context); });
}

Result<Cq> make_cq(ibv_context* context, int entries, ibv_comp_channel* channel) {
  return own_verbs_object<Cq>("ibv_create_cq",
                              [&] { return ibv_create_cq(context, entries, nullptr, channel, 0); });
}

Result<Qp> make_qp(ibv_pd* pd, ibv_cq* cq, unsigned depth) {
  ibv_qp_init_attr wanted{
      .send_cq = cq,
      .recv_cq = cq,
      .cap = {.max_send_wr = depth, .max_recv_wr = depth, .max_send_sge = 1, .max_recv_sge = 1},
      .qp_type = IBV_QPT_RC};
  return own_verbs_object<Qp>("ibv_create_qp", [&] { return ibv_create_qp(pd, &wanted); });
}

Result<Mr> register_memory(ibv_pd* pd, std::span<const std::byte> memory, unsigned access) {
  // The parentheses avoid the macro, which needs a newer libibverbs when `access` is not a constant.
  return own_verbs_object<Mr>("ibv_reg_mr", [&] {
    return (ibv_reg_mr)(pd, const_cast<std::byte*>(memory.data()), memory.size(), static_cast<int>(access));
  });
}

}  // namespace verbena::verbs
