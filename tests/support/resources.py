"""What the kernel says of RDMA resources according to iproute2, and things that hold them."""

import collections
import contextlib
import json
import os
import re
import signal
import socket
from pathlib import Path

from support.processes import run
from support.waiting import wait_until

KINDS = ("pd", "cq", "qp", "cm_id", "mr", "ctx", "srq")
ADDRESS = "198.51.100.1"
CGROUPS = Path("/sys/fs/cgroup")


def counts_bytes():
    """Soft-RoCE has a `counters` folder, with bytes, on Linux 7.2 but not on 6.12."""
    return Path("/sys/class/infiniband/rxe0/ports/1/counters/port_xmit_data").exists()


def kernel_counts():
    return {d["ifname"]: {k: d.get(k) for k in KINDS} for d in json.loads(run("rdma", "-j", "res").stdout)}


def kernel_objects(kind):
    # It writes control characters in a process's name as they are.
    printed = json.loads(run("rdma", "-j", "res", "show", kind).stdout, strict=False)
    # Some versions nest a list for each reply, and print an empty object for a device that has none.
    entries = [entry for item in printed for entry in (item if isinstance(item, list) else [item])]
    return [entry for entry in entries if entry]


def kernel_lists(kind):
    """Whether it lists a kind of which something is held. Linux 5.10 lists neither contexts nor SRQs."""
    return bool(run("rdma", "res", "show", kind, status=None).stdout.strip())


def kernel_owners(kinds=KINDS):
    """{"DEVICE PID-OR-MODULE KIND": count}, with each thread's objects under its process."""
    owners = collections.Counter()
    for kind in kinds:
        for (device, thread, name), count in collections.Counter(
            (entry["ifname"], entry.get("pid"), entry.get("comm")) for entry in kernel_objects(kind)
        ).items():
            owners[f"{device} {_process_of(thread) if thread else name and name.strip('[]')} {kind}"] += count
    return dict(owners)


def _process_of(thread):
    return int(re.search(rb"^Tgid:\s*(\d+)", Path(f"/proc/{thread}/status").read_bytes(), re.M)[1])


def counts_of(report):
    """`res --json` in the form of kernel_counts."""
    return {device["name"]: device["counts"] for device in report["devices"]}


def owners_of(report):
    """`res --json` in the form of kernel_owners."""
    return {
        f"{device['name']} {owner['pid'] or owner['module']} {kind}": count
        for device in report["devices"]
        for owner in device["owners"]
        for kind, count in owner["counts"].items()
        if count
    }


def in_cgroup(path):
    """The words that start a command in a cgroup, which is made if need be."""
    (CGROUPS / path).mkdir(parents=True, exist_ok=True)
    return ["sh", "-c", 'echo $$ >"$0" && exec "$@"', CGROUPS / path / "cgroup.procs"]


def remove_cgroup(folder):
    """Ends the processes in a cgroup that a test has made, and removes it."""

    def removed():
        for pid in (folder / "cgroup.procs").read_text().split():
            os.kill(int(pid), signal.SIGKILL)
        folder.rmdir()
        return True

    wait_until(removed, f"{folder} to empty")


@contextlib.contextmanager
def rds_pair(address=ADDRESS):
    """Two RDS sockets, on ports 4000 and 4001, that have passed a message over RDMA."""
    run("modprobe", "rds_rdma")
    with (
        socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET) as sender,
        socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET) as receiver,
    ):
        sender.bind((address, 4000))
        receiver.bind((address, 4001))
        receiver.settimeout(60)
        sender.sendto(b"hello", (address, 4001))
        assert receiver.recv(16) == b"hello"
        yield sender, receiver
