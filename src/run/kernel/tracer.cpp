#include "run/kernel/tracer.hpp"

#include <arpa/inet.h>
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "os/credentials.hpp"
#include "os/root.hpp"
#include "run/kernel/records.hpp"

namespace verbena::run {
namespace {

alignas(8) constexpr unsigned char kVerbsProgram[] = {
#include "verbs_program.inc"
};

struct Hook {
  const char* function;
  const char* at_entry;  // a program of verbs.bpf.c, or null
  const char* at_return;
};

constexpr std::array<Hook, 6> kHooks{{
    {"ib_uverbs_ioctl", "begin_verb", "end_verb"},
    {"ib_umem_get", "begin_pin", "end_pin"},
    {"ib_umem_get_peer", "begin_pin", "end_pin"},  // in Ubuntu's kernels and NVIDIA's drivers
    {"rdmacg_try_charge", nullptr, "end_charge"},
    {"rdma_addr_find_l2_eth_by_grh", nullptr, "end_route"},
    {"ucma_write", "begin_cm", "end_cm"},
}};

std::pair<const char*, FailedCall::Kind> describe_call(unsigned call) {
  using Kind = FailedCall::Kind;
  switch (call) {
    case kCallOpenDevice: return {"ibv_open_device", Kind::open};
    case kCallAllocPd: return {"ibv_alloc_pd", Kind::create};
    case kCallRegMr: return {"ibv_reg_mr", Kind::register_memory};
    case kCallCreateCq: return {"ibv_create_cq", Kind::create};
    case kCallCreateQp: return {"ibv_create_qp", Kind::create};
    case kCallCreateSrq: return {"ibv_create_srq", Kind::create};
    case kCallCreateAh: return {"ibv_create_ah", Kind::address_peer};
    case kCallModifyQp: return {"ibv_modify_qp", Kind::address_peer};
    case kCallResolveAddr: return {"rdma_resolve_addr", Kind::resolve};
    case kCallResolveRoute: return {"rdma_resolve_route", Kind::resolve};
    case kCallConnect: return {"rdma_connect", Kind::connect};
    default: return {"a verbs call", Kind::other};
  }
}

FailedCall::Refusal refusal_of(unsigned refusal) {
  switch (refusal) {
    case kRefusalPin: return FailedCall::Refusal::pin;
    case kRefusalCgroup: return FailedCall::Refusal::cgroup;
    case kRefusalGid: return FailedCall::Refusal::gid;
    case kRefusalRoute: return FailedCall::Refusal::route;
    default: return FailedCall::Refusal::none;
  }
}

std::string peer_text(const TracedAttempt& attempt) {
  in6_addr address{};
  std::memcpy(&address, attempt.peer, sizeof address);
  std::array<char, INET6_ADDRSTRLEN> text{};
  return IN6_IS_ADDR_V4MAPPED(&address) ? inet_ntop(AF_INET, attempt.peer + 12, text.data(), text.size())
                                        : inet_ntop(AF_INET6, &address, text.data(), text.size());
}

// The kernel's own dev_t has 20 bits for the minor number.
std::string device_of_node(std::uint32_t node) {
  return Root()
      .read_text(fmt::format("/sys/dev/char/{}:{}/ibdev", node >> 20U, node & 0xFFFFFU))
      .value_or("");
}

FailedCall decode_failure(const TracedAttempt& attempt, const TracedFailure& failure) {
  const auto [name, kind] = describe_call(attempt.call);
  const WallTime booted = wall_now() - mono_now().time_since_epoch();
  const auto page = static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
  FailedCall call{.name = name,
                  .kind = kind,
                  .refusal = refusal_of(failure.refusal),
                  .error = failure.error,
                  .rejected = failure.rejected != 0,
                  .overcome = failure.overcome != 0,
                  .time = booted + Duration(failure.first_ns),
                  .last_time = booted + Duration(failure.last_ns),
                  .tries = failure.count,
                  .pid = failure.pid,
                  .command = failure.command,
                  .device = device_of_node(attempt.device_node),
                  .bytes = failure.bytes,
                  .rounded_bytes = (failure.bytes / page + 2) * page,
                  .pinned_bytes = failure.pinned_pages * page,
                  .memlock_bytes = failure.memlock_bytes,
                  .exempt_from_memlock = failure.exempt_from_memlock != 0};
  if (failure.port != 0) call.port = failure.port;
  if (failure.has_peer != 0) call.peer = peer_text(attempt);
  if (failure.has_peer != 0 && kind == FailedCall::Kind::address_peer) call.gid_index = failure.gid_index;
  return call;
}

}  // namespace

bool Tracer::is_built_in() { return sizeof kVerbsProgram > 1; }

Result<Tracer> Tracer::start() {
  if (!is_built_in()) return fail(Cause::unsupported, "this program was built without clang");
  if (!has_capability(CAP_SYS_ADMIN) && !(has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
    return fail(Cause::denied, "it takes root, or CAP_BPF and CAP_PERFMON");
  if (!Root().exists("/sys/class/infiniband_verbs"))
    return fail(Cause::unsupported, "ib_uverbs is not loaded");
  libbpf_set_print(nullptr);
  // Before Linux 5.11 libbpf raises this limit, which the command would inherit.
  rlimit memlock{};
  getrlimit(RLIMIT_MEMLOCK, &memlock);
  Tracer tracer;
  const Result<> started = tracer.load().and_then([&tracer] { return tracer.attach(); });
  setrlimit(RLIMIT_MEMLOCK, &memlock);
  VERBENA_TRY(started);
  return tracer;
}

Result<> Tracer::load() {
  bpf_object* const opened = bpf_object__open_mem(kVerbsProgram, sizeof kVerbsProgram, nullptr);
  if (libbpf_get_error(opened) != 0) return fail_errno("opening the eBPF program");
  object_.reset(opened, bpf_object__close);
  if (bpf_object__load(opened) != 0) return fail_errno("loading the eBPF program");
  struct stat pid_namespace{};
  if (stat("/proc/self/ns/pid", &pid_namespace) != 0) return fail_errno("/proc/self/ns/pid");
  const std::uint32_t only = 0;
  const TracedRunner runner{static_cast<__u32>(getpid()), static_cast<__u32>(pid_namespace.st_ino)};
  if (bpf_map_update_elem(bpf_object__find_map_fd_by_name(opened, "runner"), &only, &runner, BPF_ANY) != 0)
    return fail_errno("setting up the eBPF program");
  return {};
}

Result<> Tracer::attach() {
  const auto program = [this](const char* name) {
    return bpf_object__find_program_by_name(object_.get(), name);
  };
  const auto keep = [this](bpf_link* link) {
    if (libbpf_get_error(link) != 0) return false;
    links_.emplace_back(link, bpf_link__destroy);
    return true;
  };
  if (!keep(bpf_program__attach(program("forget_process"))) ||
      !keep(bpf_program__attach(program("follow_child"))))
    return fail_errno("following processes with eBPF");
  bool hooked = false;
  for (const Hook& hook : kHooks) {
    if (!keep(bpf_program__attach_kprobe(program(hook.at_return), true, hook.function))) continue;
    if (hook.at_entry != nullptr)
      keep(bpf_program__attach_kprobe(program(hook.at_entry), false, hook.function));
    hooked = true;
  }
  return hooked ? Result<>() : fail_errno("attaching kprobes");
}

std::vector<FailedCall> Tracer::failed_calls() const {
  const int map = bpf_object__find_map_fd_by_name(object_.get(), "failures");
  std::vector<FailedCall> calls;
  TracedAttempt attempt{};
  for (const void* last = nullptr; bpf_map_get_next_key(map, last, &attempt) == 0; last = &attempt) {
    if (TracedFailure failure{}; bpf_map_lookup_elem(map, &attempt, &failure) == 0)
      calls.push_back(decode_failure(attempt, failure));
  }
  std::ranges::sort(calls, {}, &FailedCall::time);
  return calls;
}

}  // namespace verbena::run
