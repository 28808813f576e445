// The functions of libibverbs and librdmacm, for the program alone. Each loads the node's own library at its
// first call, since only that one matches the node's drivers, and since a node may have none. A call that
// finds no library or function fails with ELIBACC, and the next one looks again.
#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace {

constexpr const char* kVerbs = "libibverbs.so.1";
constexpr const char* kCm = "librdmacm.so.1";

template <auto own, class... Arguments>
auto call_loaded(const char* library, const char* name, Arguments... arguments) {
  using Returned = decltype(own(arguments...));
  static std::atomic<void*> address = nullptr;
  if (address == nullptr) {
    if (void* const handle = dlopen(library, RTLD_NOW)) address = dlsym(handle, name);
  }
  if (address != nullptr) return reinterpret_cast<decltype(own)>(address.load())(arguments...);
  errno = ELIBACC;
  if constexpr (std::is_integral_v<Returned>) {
    return static_cast<Returned>(-1);
  } else {
    return Returned();
  }
}

}  // namespace

// Some names are also macros, which the parentheses keep away.
// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name,readability-identifier-naming)
#define VERBENA_LOADED(library, Returned, name, parameters, ...)          \
  extern "C" Returned(name) parameters {                                  \
    return call_loaded<&name>(library, #name __VA_OPT__(, ) __VA_ARGS__); \
  }

// clang-format off
VERBENA_LOADED(kVerbs, ibv_device**, ibv_get_device_list, (int* count), count)
VERBENA_LOADED(kVerbs, void, ibv_free_device_list, (ibv_device** list), list)
VERBENA_LOADED(kVerbs, const char*, ibv_get_device_name, (ibv_device* device), device)
VERBENA_LOADED(kVerbs, ibv_context*, ibv_open_device, (ibv_device* device), device)
VERBENA_LOADED(kVerbs, int, ibv_close_device, (ibv_context* context), context)
VERBENA_LOADED(kVerbs, int, ibv_query_device, (ibv_context* context, ibv_device_attr* out), context, out)
VERBENA_LOADED(kVerbs, int, ibv_query_port, (ibv_context* context, uint8_t port, _compat_ibv_port_attr* out),
               context, port, out)
VERBENA_LOADED(kVerbs, int, ibv_query_gid, (ibv_context* context, uint8_t port, int index, ibv_gid* out),
               context, port, index, out)
VERBENA_LOADED(kVerbs, int, ibv_query_pkey, (ibv_context* context, uint8_t port, int index, __be16* out),
               context, port, index, out)
// This came with rdma-core 32. Without it a transfer reads each GID by itself.
VERBENA_LOADED(kVerbs, ssize_t, _ibv_query_gid_table,
               (ibv_context* context, ibv_gid_entry* out, size_t most, uint32_t flags, size_t size),
               context, out, most, flags, size)
VERBENA_LOADED(kVerbs, int, ibv_get_async_event, (ibv_context* context, ibv_async_event* out), context, out)
VERBENA_LOADED(kVerbs, void, ibv_ack_async_event, (ibv_async_event* event), event)
VERBENA_LOADED(kVerbs, ibv_pd*, ibv_alloc_pd, (ibv_context* context), context)
VERBENA_LOADED(kVerbs, int, ibv_dealloc_pd, (ibv_pd* pd), pd)
VERBENA_LOADED(kVerbs, ibv_mr*, ibv_reg_mr, (ibv_pd* pd, void* start, size_t size, int access),
               pd, start, size, access)
VERBENA_LOADED(kVerbs, int, ibv_dereg_mr, (ibv_mr* mr), mr)
VERBENA_LOADED(kVerbs, ibv_comp_channel*, ibv_create_comp_channel, (ibv_context* context), context)
VERBENA_LOADED(kVerbs, int, ibv_destroy_comp_channel, (ibv_comp_channel* channel), channel)
VERBENA_LOADED(kVerbs, ibv_cq*, ibv_create_cq,
               (ibv_context* context, int entries, void* tag, ibv_comp_channel* channel, int vector),
               context, entries, tag, channel, vector)
VERBENA_LOADED(kVerbs, int, ibv_destroy_cq, (ibv_cq* cq), cq)
VERBENA_LOADED(kVerbs, int, ibv_get_cq_event, (ibv_comp_channel* channel, ibv_cq** cq, void** tag), channel, cq, tag)
VERBENA_LOADED(kVerbs, void, ibv_ack_cq_events, (ibv_cq* cq, unsigned count), cq, count)
VERBENA_LOADED(kVerbs, const char*, ibv_wc_status_str, (ibv_wc_status status), status)
VERBENA_LOADED(kVerbs, ibv_qp*, ibv_create_qp, (ibv_pd* pd, ibv_qp_init_attr* wanted), pd, wanted)
VERBENA_LOADED(kVerbs, int, ibv_modify_qp, (ibv_qp* qp, ibv_qp_attr* wanted, int mask), qp, wanted, mask)
VERBENA_LOADED(kVerbs, int, ibv_destroy_qp, (ibv_qp* qp), qp)

VERBENA_LOADED(kCm, rdma_event_channel*, rdma_create_event_channel, ())
VERBENA_LOADED(kCm, void, rdma_destroy_event_channel, (rdma_event_channel* channel), channel)
VERBENA_LOADED(kCm, int, rdma_get_cm_event, (rdma_event_channel* channel, rdma_cm_event** out), channel, out)
VERBENA_LOADED(kCm, int, rdma_ack_cm_event, (rdma_cm_event* event), event)
VERBENA_LOADED(kCm, const char*, rdma_event_str, (rdma_cm_event_type type), type)
VERBENA_LOADED(kCm, int, rdma_create_id,
               (rdma_event_channel* channel, rdma_cm_id** out, void* tag, rdma_port_space space),
               channel, out, tag, space)
VERBENA_LOADED(kCm, int, rdma_destroy_id, (rdma_cm_id* id), id)
VERBENA_LOADED(kCm, int, rdma_set_option, (rdma_cm_id* id, int level, int option, void* value, size_t size),
               id, level, option, value, size)
VERBENA_LOADED(kCm, int, rdma_bind_addr, (rdma_cm_id* id, sockaddr* address), id, address)
VERBENA_LOADED(kCm, __be16, rdma_get_src_port, (rdma_cm_id* id), id)
VERBENA_LOADED(kCm, int, rdma_resolve_addr, (rdma_cm_id* id, sockaddr* from, sockaddr* to, int timeout_ms),
               id, from, to, timeout_ms)
VERBENA_LOADED(kCm, int, rdma_resolve_route, (rdma_cm_id* id, int timeout_ms), id, timeout_ms)
VERBENA_LOADED(kCm, int, rdma_create_qp, (rdma_cm_id* id, ibv_pd* pd, ibv_qp_init_attr* wanted), id, pd, wanted)
VERBENA_LOADED(kCm, void, rdma_destroy_qp, (rdma_cm_id* id), id)
VERBENA_LOADED(kCm, int, rdma_listen, (rdma_cm_id* id, int backlog), id, backlog)
VERBENA_LOADED(kCm, int, rdma_connect, (rdma_cm_id* id, rdma_conn_param* offer), id, offer)
VERBENA_LOADED(kCm, int, rdma_accept, (rdma_cm_id* id, rdma_conn_param* offer), id, offer)
VERBENA_LOADED(kCm, int, rdma_reject, (rdma_cm_id* id, const void* data, uint8_t size), id, data, size)
// clang-format on
// NOLINTEND(bugprone-macro-parentheses,bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name,readability-identifier-naming)
