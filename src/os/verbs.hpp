#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include "base/error.hpp"

// Owners of libibverbs objects. Declare them in the order of their making, so that they are destroyed in
// reverse. Errors name the call and keep its errno: EAGAIN is the rdma cgroup, ENOMEM and EPERM are memlock.
namespace verbena::verbs {

template <auto destroy>
struct Destroyer {
  template <class T>
  void operator()(T* object) const {
    destroy(object);
  }
};

using Context = std::unique_ptr<ibv_context, Destroyer<ibv_close_device>>;
using Pd = std::unique_ptr<ibv_pd, Destroyer<ibv_dealloc_pd>>;
using CompletionChannel = std::unique_ptr<ibv_comp_channel, Destroyer<ibv_destroy_comp_channel>>;
using Cq = std::unique_ptr<ibv_cq, Destroyer<ibv_destroy_cq>>;
using Qp = std::unique_ptr<ibv_qp, Destroyer<ibv_destroy_qp>>;
using Mr = std::unique_ptr<ibv_mr, Destroyer<ibv_dereg_mr>>;

// After a failed call of libibverbs or librdmacm. If the library could not be loaded, the error has the errno
// ELIBACC and says what to install.
Failure fail_call(std::string_view subject);
// Whether librdmacm is there. It opens no device.
Result<> find_cm_library();

// The devices that have a provider and a device node.
class DeviceList {
 public:
  static Result<DeviceList> get();

  std::span<ibv_device* const> devices() const { return {list_.get(), count_}; }
  // Null if it is not listed.
  ibv_device* find(std::string_view name) const;

 private:
  std::unique_ptr<ibv_device*, Destroyer<ibv_free_device_list>> list_;
  std::size_t count_ = 0;
};

Result<Context> open_device(ibv_device* device);
Result<Pd> make_pd(ibv_context* context);
Result<CompletionChannel> make_completion_channel(ibv_context* context);
Result<Cq> make_cq(ibv_context* context, int entries, ibv_comp_channel* channel = nullptr);
// A reliable connected queue pair, in the RESET state, with `depth` entries each way.
Result<Qp> make_qp(ibv_pd* pd, ibv_cq* cq, unsigned depth);
// `access` is of IBV_ACCESS_ flags.
Result<Mr> register_memory(ibv_pd* pd, std::span<const std::byte> memory, unsigned access);

}  // namespace verbena::verbs
