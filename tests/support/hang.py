"""Makes a file hang, as a sysfs attribute does when a NIC's firmware stops answering."""

import contextlib
import fcntl
import os
import signal

from support.waiting import wait_until


def _take_lease(descriptor):
    fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_WRLCK)
    return True


@contextlib.contextmanager
def hung(*paths):
    """Inside the block, a blocking open() of these files waits, for up to 45 s.

    The kernel grants the write lease behind this only while nobody else has the file open.
    """
    signal.signal(signal.SIGIO, signal.SIG_IGN)  # The kernel's request to give the lease up.
    with contextlib.ExitStack() as leases:
        for path in paths:
            descriptor = os.open(path, os.O_RDWR)
            leases.callback(os.close, descriptor)
            wait_until(lambda: _take_lease(descriptor), f"a lease on {path}")
        yield
