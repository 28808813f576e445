"""Counters that rise, and jobs that hold devices, in a tree for --root."""

import contextlib
import threading
import time

from support.sysfs import port_path, write_tree

TRANSMIT_WORDS = "counters/port_xmit_data"  # of four bytes
RECEIVE_WORDS = "counters/port_rcv_data"
TRANSMIT_WAIT = "counters/port_xmit_wait"
RETRANSMITS = "hw_counters/roce_adp_retrans"
SYMBOL_ERRORS = "counters/symbol_error"


@contextlib.contextmanager
def rising(rates):
    """rates maps (root, device, counter) to its rise a second."""
    stop = threading.Event()
    start = time.monotonic()

    def advance():
        while not stop.wait(0.05):
            elapsed = time.monotonic() - start
            for (root, device, counter), rate in rates.items():
                # A fixed width, so that a reader never sees the end of a longer number.
                write_tree(root, {port_path(device, counter): f"{int(rate * elapsed):020}"})

    thread = threading.Thread(target=advance)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def slurm_job(number, devices):
    """The cgroup of a job that has these devices open."""
    usage = "\n".join(f"{device} hca_handle=1 hca_object=4" for device in devices)
    return {
        "sys/fs/cgroup/cgroup.controllers": "cpu memory rdma",
        f"sys/fs/cgroup/system.slice/slurmstepd.scope/job_{number}/rdma.current": usage,
    }
