// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// Records the verbs and rdma_cm calls that fail in the descendants of one process, and the step that refused.
//
// No structure of the RDMA modules is read, since vendors' builds of them have other layouts and no BTF. A
// call is decoded from the request that the process made, which is ABI, and a step is known by what it
// returns. For the same reason these are kprobes, and not fexit programs.
#include <linux/bpf.h>
#include <linux/capability.h>
#include <linux/ptrace.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_cm.h>
#include <rdma/rdma_user_ioctl_cmds.h>

// These need the kernel's headers before them.
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "run/kernel/records.hpp"

// The kernel lets only programs under such a licence read its memory.
char licence[] SEC("license") = "Dual BSD/GPL";

// The members that are used. libbpf finds each in the running kernel.
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
typedef struct {
  int counter;
} atomic_t;
typedef struct {
  __s64 counter;
} atomic64_t;
typedef struct {
  __u64 val;
} kernel_cap_t;
struct ns_common {
  unsigned int inum;
};
struct pid_namespace {
  struct ns_common ns;
};
struct upid {
  int nr;
  struct pid_namespace* ns;
};
struct pid {
  unsigned int level;
  struct upid numbers[1];
};
struct rlimit {
  unsigned long rlim_cur;
  unsigned long rlim_max;
};
struct signal_struct {
  atomic_t live;
  struct rlimit rlim[16];
};
struct mm_struct {
  atomic64_t pinned_vm;
};
struct user_namespace {
  int level;
};
struct cred {
  kernel_cap_t cap_effective;
  struct user_namespace* user_ns;
};
struct task_struct {
  int tgid;
  struct pid* thread_pid;
  struct task_struct* group_leader;
  struct signal_struct* signal;
  struct mm_struct* mm;
  const struct cred* cred;
};
struct inode {
  __u32 i_rdev;
};
struct file {
  struct inode* f_inode;
};
#pragma clang attribute pop

enum { kMemlockLimit = 8, kMostErrno = 4095, kNoData = 61, kInet = 2 };
// Methods that are newer than some build machines' headers.
enum { kMethodRegDmabufMr = 4, kMethodRegMr = 5 };
// From enum rdma_cm_event_type, which the kernel does not export.
enum {
  kAddrResolved = 0,
  kAddrError = 1,
  kRouteResolved = 2,
  kRouteError = 3,
  kConnectResponse = 5,
  kConnectError = 6,
  kUnreachable = 7,
  kRejected = 8,
  kEstablished = 9,
};

struct Process {
  __u32 pid;    // in the runner's namespace
  __u32 level;  // of that namespace
};

struct Call {
  const void* request;  // in the process's memory
  __u64 bytes;
  __u32 device_node;
  __u32 refusal;
};

struct Connection {
  __u32 process;
  __u32 id;
};

struct Address {
  __u8 bytes[16];
};

#define MAP(name, kind, entries, Key, Value) \
  struct {                                   \
    __uint(type, kind);                      \
    __uint(max_entries, entries);            \
    __type(key, Key);                        \
    __type(value, Value);                    \
  } name SEC(".maps")

MAP(runner, BPF_MAP_TYPE_ARRAY, 1, __u32, struct TracedRunner);
MAP(processes, BPF_MAP_TYPE_HASH, 16384, __u32, struct Process);
MAP(calls, BPF_MAP_TYPE_LRU_HASH, 8192, __u32, struct Call);  // by thread, while it is in the kernel
MAP(peers, BPF_MAP_TYPE_LRU_HASH, 8192, struct Connection, struct Address);
MAP(failures, BPF_MAP_TYPE_HASH, 4096, struct TracedAttempt, struct TracedFailure);

static __always_inline __u32 this_thread(void) { return (__u32)bpf_get_current_pid_tgid(); }

static __always_inline struct Process* this_process(void) {
  const __u32 process = bpf_get_current_pid_tgid() >> 32;
  return bpf_map_lookup_elem(&processes, &process);
}

static __always_inline struct Call* this_call(void) {
  const __u32 thread = this_thread();
  return bpf_map_lookup_elem(&calls, &thread);
}

// Processes

static __always_inline struct upid* pid_at_level(struct task_struct* task, __u32 level) {
  struct pid* pid = BPF_CORE_READ(task, thread_pid);
  return (void*)&pid->numbers[0] + level * bpf_core_type_size(struct upid);
}

SEC("raw_tp/sched_process_fork")
int BPF_PROG(follow_child, struct task_struct* parent, struct task_struct* child) {
  const __u32 parent_id = BPF_CORE_READ(parent, tgid);
  const __u32 child_id = BPF_CORE_READ(child, tgid);
  if (child_id == parent_id) return 0;
  struct Process process = {};
  const struct Process* followed = bpf_map_lookup_elem(&processes, &parent_id);
  if (followed) {
    process.level = followed->level;
  } else {
    const __u32 only = 0;
    const struct TracedRunner* wanted = bpf_map_lookup_elem(&runner, &only);
    struct task_struct* leader = BPF_CORE_READ(parent, group_leader);
    process.level = BPF_CORE_READ(leader, thread_pid, level);
    struct upid* own = pid_at_level(leader, process.level);
    if (!wanted || BPF_CORE_READ(own, nr) != wanted->pid ||
        BPF_CORE_READ(own, ns, ns.inum) != wanted->pid_namespace)
      return 0;
  }
  struct upid* number = pid_at_level(child, process.level);
  process.pid = BPF_CORE_READ(number, nr);
  bpf_map_update_elem(&processes, &child_id, &process, BPF_ANY);
  return 0;
}

SEC("raw_tp/sched_process_exit")
int BPF_PROG(forget_process, struct task_struct* task) {
  const __u32 id = BPF_CORE_READ(task, tgid);
  if (this_process() && BPF_CORE_READ(task, signal, live.counter) == 0) bpf_map_delete_elem(&processes, &id);
  return 0;
}

// Outcomes

static __always_inline void read_limits(struct TracedFailure* failure) {
  struct task_struct* task = (void*)bpf_get_current_task();
  const struct cred* cred = BPF_CORE_READ(task, cred);
  struct mm_struct* memory = BPF_CORE_READ(task, mm);
  __u64 capabilities = 0;
  bpf_core_read(&capabilities, sizeof capabilities, &cred->cap_effective);
  failure->exempt_from_memlock =
      ((capabilities >> CAP_IPC_LOCK) & 1) && BPF_CORE_READ(cred, user_ns, level) == 0;
  failure->memlock_bytes = BPF_CORE_READ(task, signal, rlim[kMemlockLimit].rlim_cur);
  if (bpf_core_field_exists(memory->pinned_vm))
    bpf_core_read(&failure->pinned_pages, sizeof failure->pinned_pages, &memory->pinned_vm);
}

static __always_inline void note_outcome(struct TracedAttempt* attempt, struct TracedFailure* failure) {
  const struct Process* process = this_process();
  if (!process) return;
  attempt->thread = this_thread();
  struct TracedFailure* earlier = bpf_map_lookup_elem(&failures, attempt);
  if (failure->error == 0) {
    if (earlier && failure->bytes >= earlier->bytes) earlier->overcome = 1;
    return;
  }
  failure->last_ns = bpf_ktime_get_ns();
  if (earlier && !earlier->overcome) {
    earlier->last_ns = failure->last_ns;
    earlier->count++;
    // What follows a refusal, as a library tries other ways, says less than it did.
    if (earlier->refusal != kRefusalNone) return;
    failure->count = earlier->count;
    failure->first_ns = earlier->first_ns;
  } else {
    failure->count = 1;
    failure->first_ns = failure->last_ns;
  }
  failure->pid = process->pid;
  bpf_get_current_comm(failure->command, sizeof failure->command - 1);
  read_limits(failure);
  bpf_map_update_elem(&failures, attempt, failure, BPF_ANY);
}

static __always_inline int begin_call(struct file* file, const void* request) {
  if (!this_process()) return 0;
  const __u32 thread = this_thread();
  const struct Call call = {.request = request, .device_node = BPF_CORE_READ(file, f_inode, i_rdev)};
  bpf_map_update_elem(&calls, &thread, &call, BPF_ANY);
  return 0;
}

static __always_inline int end_call(struct Call* call) {
  const __u32 thread = this_thread();
  const struct Call* begun = this_call();
  if (!begun) return 0;
  *call = *begun;
  bpf_map_delete_elem(&calls, &thread);
  return 1;
}

// Verbs

static __always_inline __u32 call_of_method(__u16 object, __u16 method) {
  switch (object) {
    case UVERBS_OBJECT_DEVICE: return method == UVERBS_METHOD_GET_CONTEXT ? kCallOpenDevice : kCallOther;
    case UVERBS_OBJECT_MR:
      return method == kMethodRegDmabufMr || method == kMethodRegMr ? kCallRegMr : kCallOther;
    case UVERBS_OBJECT_CQ: return method == UVERBS_METHOD_CQ_CREATE ? kCallCreateCq : kCallOther;
    case UVERBS_OBJECT_QP: return method == UVERBS_METHOD_QP_CREATE ? kCallCreateQp : kCallOther;
    case UVERBS_OBJECT_SRQ: return method == UVERBS_METHOD_SRQ_CREATE ? kCallCreateSrq : kCallOther;
    default: return kCallOther;
  }
}

// An extended command has the number of the one that it extends, and its request begins as that one's does.
static __always_inline __u32 call_of_command(__u64 command) {
  switch (command & IB_USER_VERBS_CMD_COMMAND_MASK) {
    case IB_USER_VERBS_CMD_GET_CONTEXT: return kCallOpenDevice;
    case IB_USER_VERBS_CMD_ALLOC_PD: return kCallAllocPd;
    case IB_USER_VERBS_CMD_REG_MR: return kCallRegMr;
    case IB_USER_VERBS_CMD_CREATE_CQ: return kCallCreateCq;
    case IB_USER_VERBS_CMD_CREATE_QP: return kCallCreateQp;
    case IB_USER_VERBS_CMD_CREATE_SRQ: return kCallCreateSrq;
    case IB_USER_VERBS_CMD_CREATE_AH: return kCallCreateAh;
    case IB_USER_VERBS_CMD_MODIFY_QP: return kCallModifyQp;
    default: return kCallOther;
  }
}

#define READ_USER(to, from) bpf_probe_read_user(&(to), sizeof(to), &(from))

static __always_inline void decode_command(const struct ib_uverbs_ioctl_hdr* request, __u16 count,
                                           struct TracedAttempt* attempt, struct TracedFailure* failure) {
  const void* body = 0;
#pragma unroll
  for (int i = 0; i < 5; ++i) {
    struct ib_uverbs_attr attribute = {};
    if (i >= count || READ_USER(attribute, request->attrs[i]) != 0) continue;
    if (attribute.attr_id == UVERBS_ATTR_WRITE_CMD) attempt->call = call_of_command(attribute.data);
    if (attribute.attr_id == UVERBS_ATTR_CORE_IN) body = (const void*)attribute.data;
  }
  if (attempt->call == kCallRegMr) {
    READ_USER(failure->bytes, ((const struct ib_uverbs_reg_mr*)body)->length);
  } else if (attempt->call == kCallModifyQp) {
    const struct ib_uverbs_modify_qp* change = body;
    READ_USER(attempt->peer, change->dest.dgid);
    READ_USER(failure->has_peer, change->dest.is_global);
    READ_USER(failure->gid_index, change->dest.sgid_index);
    READ_USER(failure->port, change->dest.port_num);
  } else if (attempt->call == kCallCreateAh) {
    const struct ib_uverbs_create_ah* handle = body;
    READ_USER(attempt->peer, handle->attr.grh.dgid);
    READ_USER(failure->has_peer, handle->attr.is_global);
    READ_USER(failure->gid_index, handle->attr.grh.sgid_index);
    READ_USER(failure->port, handle->attr.port_num);
  }
}

SEC("kprobe")
int BPF_KPROBE(begin_verb, struct file* file, unsigned int number, const void* request) {
  return begin_call(file, request);
}

SEC("kretprobe")
int BPF_KRETPROBE(end_verb, int result) {
  struct Call call;
  struct ib_uverbs_ioctl_hdr header = {};
  if (!end_call(&call) || bpf_probe_read_user(&header, sizeof header, call.request) != 0) return 0;
  struct TracedAttempt attempt = {.device_node = call.device_node};
  struct TracedFailure failure = {};
  failure.error = -result;
  failure.bytes = call.bytes;
  failure.refusal = call.refusal;
  if (header.object_id == UVERBS_OBJECT_DEVICE && header.method_id == UVERBS_METHOD_INVOKE_WRITE) {
    decode_command(call.request, header.num_attrs, &attempt, &failure);
  } else {
    attempt.call = call_of_method(header.object_id, header.method_id);
  }
  // Only the look-up of a GID gives this errno. That function has no hook, since Soft-RoCE calls it for each
  // packet.
  if (failure.has_peer && failure.error == kNoData) failure.refusal = kRefusalGid;
  // Libraries learn what a device can do, and which GIDs it has, from calls that fail.
  if (attempt.call == kCallOther && result != 0 && call.refusal != kRefusalPin &&
      call.refusal != kRefusalCgroup)
    return 0;
  note_outcome(&attempt, &failure);
  return 0;
}

// The steps that refuse

static __always_inline int error_of_pointer(long pointer) {
  return pointer < 0 && pointer >= -kMostErrno ? (int)pointer : 0;
}

static __always_inline int note_step(enum TracedRefusal refusal, int result) {
  if (result >= 0) return 0;
  struct Call* call = this_call();
  if (call) {
    call->refusal = refusal;
  } else if (refusal == kRefusalPin || refusal == kRefusalCgroup) {
    // The call came by write(), as from an old libibverbs, or its hook is missing.
    struct TracedAttempt attempt = {};
    struct TracedFailure failure = {};
    failure.error = -result;
    failure.refusal = refusal;
    note_outcome(&attempt, &failure);
  }
  return 0;
}

SEC("kprobe")
int BPF_KPROBE(begin_pin, void* device, unsigned long address, unsigned long bytes) {
  struct Call* call = this_call();
  if (call) call->bytes = bytes;
  return 0;
}

SEC("kretprobe")
int BPF_KRETPROBE(end_pin, long memory) { return note_step(kRefusalPin, error_of_pointer(memory)); }

SEC("kretprobe")
int BPF_KRETPROBE(end_charge, int result) { return note_step(kRefusalCgroup, result); }

SEC("kretprobe")
int BPF_KRETPROBE(end_route, int result) { return note_step(kRefusalRoute, result); }

// rdma_cm

static __always_inline void read_address(const void* from, __u8* to) {
  struct sockaddr_in6 address = {};
  bpf_probe_read_user(&address, sizeof address, from);
  if (address.sin6_family == kInet) {
    to[10] = to[11] = 0xFF;
    __builtin_memcpy(to + 12, &address.sin6_flowinfo, 4);  // where sockaddr_in has its address
  } else {
    __builtin_memcpy(to, &address.sin6_addr, 16);
  }
}

static __always_inline __u32 call_of_event(__u32 event) {
  switch (event) {
    case kAddrResolved:
    case kAddrError: return kCallResolveAddr;
    case kRouteResolved:
    case kRouteError: return kCallResolveRoute;
    case kConnectResponse:
    case kConnectError:
    case kUnreachable:
    case kRejected:
    case kEstablished: return kCallConnect;
    default: return kCallOther;
  }
}

SEC("kprobe")
int BPF_KPROBE(begin_cm, struct file* file, const void* request) { return begin_call(file, request); }

// A failure comes either at once or as a later event, which names the connection but not its peer.
SEC("kretprobe")
int BPF_KRETPROBE(end_cm, int result) {
  struct Call call;
  struct rdma_ucm_cmd_hdr header = {};
  if (!end_call(&call) || bpf_probe_read_user(&header, sizeof header, call.request) != 0) return 0;
  const void* body = call.request + sizeof header;
  struct Connection connection = {.process = bpf_get_current_pid_tgid() >> 32};
  struct TracedAttempt attempt = {};
  struct TracedFailure failure = {};
  failure.has_peer = 1;
  if (header.cmd == RDMA_USER_CM_CMD_RESOLVE_IP || header.cmd == RDMA_USER_CM_CMD_RESOLVE_ADDR) {
    if (header.cmd == RDMA_USER_CM_CMD_RESOLVE_IP) {
      const struct rdma_ucm_resolve_ip* wanted = body;
      READ_USER(connection.id, wanted->id);
      read_address(&wanted->dst_addr, attempt.peer);
    } else {
      const struct rdma_ucm_resolve_addr* wanted = body;
      READ_USER(connection.id, wanted->id);
      read_address(&wanted->dst_addr, attempt.peer);
    }
    bpf_map_update_elem(&peers, &connection, attempt.peer, BPF_ANY);
    if (result >= 0) return 0;
    attempt.call = kCallResolveAddr;
    failure.error = -result;
  } else if (header.cmd == RDMA_USER_CM_CMD_GET_EVENT && result >= 0) {
    const struct rdma_ucm_event_resp* answer = 0;
    __u32 event = 0;
    __s32 status = 0;
    READ_USER(answer, ((const struct rdma_ucm_get_event*)body)->response);
    if (READ_USER(event, answer->event) != 0) return 0;
    READ_USER(status, answer->status);
    READ_USER(connection.id, answer->id);
    const struct Address* peer = bpf_map_lookup_elem(&peers, &connection);
    attempt.call = call_of_event(event);
    if (!peer || attempt.call == kCallOther) return 0;
    __builtin_memcpy(attempt.peer, peer->bytes, sizeof attempt.peer);
    failure.rejected = event == kRejected;
    failure.error = status < 0 ? -status : status;
  } else {
    return 0;
  }
  note_outcome(&attempt, &failure);
  return 0;
}
