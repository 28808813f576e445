// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// What verbs.bpf.c shares with the program. It is compiled both as C and as C++.
#pragma once

#include <linux/types.h>

enum TracedCall {
  kCallOther,
  kCallOpenDevice,
  kCallAllocPd,
  kCallRegMr,
  kCallCreateCq,
  kCallCreateQp,
  kCallCreateSrq,
  kCallCreateAh,
  kCallModifyQp,
  kCallResolveAddr,
  kCallResolveRoute,
  kCallConnect,
};

// The step inside the kernel that made a call fail.
enum TracedRefusal { kRefusalNone, kRefusalPin, kRefusalCgroup, kRefusalGid, kRefusalRoute };

// The process whose descendants are followed, as it knows itself.
struct TracedRunner {
  __u32 pid;
  __u32 pid_namespace;  // the inode
};

// Tries with one key are tries at the same thing.
struct TracedAttempt {
  __u32 thread;
  __u32 device_node;  // the kernel's dev_t
  __u32 call;
  __u8 peer[16];  // a GID, or an address in that form
};

struct TracedFailure {
  __u64 first_ns;  // CLOCK_MONOTONIC
  __u64 last_ns;
  __u64 bytes;  // that were to be pinned
  __u64 pinned_pages;
  __u64 memlock_bytes;
  __u32 pid;  // in the runner's namespace
  __u32 count;
  __s32 error;  // an errno, or for a rejected connection the reason
  __u8 refusal;
  __u8 exempt_from_memlock;
  __u8 overcome;  // a later try succeeded
  __u8 has_peer;
  __u8 port;
  __u8 gid_index;
  __u8 rejected;
  char command[17];
};
