#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "run/kernel/failed_call.hpp"

struct bpf_link;
struct bpf_object;

namespace verbena::run {

// Sees, with eBPF, the RDMA calls that fail in the processes that this one starts from now on, and in their
// descendants. It loads no module, and works with whichever of its hooks the kernel has.
class Tracer {
 public:
  // False in a program that was built without clang.
  static bool is_built_in();
  // Fails where eBPF is not permitted, or there is nothing to hook.
  static Result<Tracer> start();

  // In order of time.
  std::vector<FailedCall> failed_calls() const;

 private:
  Result<> load();
  Result<> attach();

  std::shared_ptr<bpf_object> object_;
  std::vector<std::shared_ptr<bpf_link>> links_;
};

}  // namespace verbena::run
