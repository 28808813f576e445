"""Trees of NUMA nodes and cgroups for `verbena --root`, and a clock that makes their counters run."""

import os
import threading
import time

from support import sysfs

POD = "0b5e7c1a-1111-4222-8333-444455556666"
CONTAINER = "c0ffee" + "0" * 58


def cgroup_v2(path, cpus="0-15", **files):
    """Further files are named with _ for their dot: cpu_idle=1."""
    named = {name.replace("_", ".", 1): text for name, text in files.items()}
    own = {"cpuset.cpus.effective": cpus, "cpu.stat": "usage_usec 5\nuser_usec 5", "cpu.max": "max 100000"}
    own |= {"cgroup.events": "populated 1\nfrozen 0"} | named
    return {f"sys/fs/cgroup/{path}/{name}": text for name, text in own.items()}


def cgroup_v1(path, cpus="0-15", procs="77"):
    return {
        f"sys/fs/cgroup/cpuset/{path}/cpuset.cpus": cpus,
        f"sys/fs/cgroup/cpuset/{path}/cgroup.procs": procs,
        f"sys/fs/cgroup/cpu,cpuacct/{path}/cgroup.procs": procs,
        f"sys/fs/cgroup/cpu,cpuacct/{path}/cpuacct.usage": 5000,
        f"sys/fs/cgroup/cpu,cpuacct/{path}/cpu.cfs_quota_us": -1,
    }


def machine(nics=2):
    """CPUs 0-7 and 8-15 in cores of two, with cgroup v2 and no workload."""
    files = sysfs.node(nics) | {"sys/fs/cgroup/cgroup.controllers": "cpuset cpu rdma"}
    for cpu in range(16):
        files[f"sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"] = f"{cpu & ~1}-{cpu | 1}"
    return files


class Ticker:
    """Runs /proc/stat under a root while it is entered. The CPUs in `busy` are fully so, the rest idle."""

    def __init__(self, root, busy=()):
        self.busy = set(busy)
        self._path = root / "proc/stat"
        self._ticks = [[0, 0] for _ in range(16)]
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._run)

    def _tick(self):
        busy = self.busy
        for cpu, ticks in enumerate(self._ticks):
            ticks[cpu not in busy] += 1
        lines = [f"cpu{cpu} {used} 0 0 {idle} 0 0 0 0 0 0\n" for cpu, (used, idle) in enumerate(self._ticks)]
        spare = self._path.with_suffix(".new")
        spare.write_text("cpu  1 0 0 1 0 0 0 0 0 0\n" + "".join(lines) + f"btime {int(time.time())}\n")
        os.replace(spare, self._path)

    def _run(self):
        while not self._ended.wait(0.01):
            self._tick()

    def __enter__(self):
        self._tick()
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._ended.set()
        self._thread.join()
