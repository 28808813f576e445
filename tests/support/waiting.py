"""Waiting for conditions. Deadlines are generous because they only bound a failure."""

import socket
import time

DEADLINE_S = 60


def wait_until(probe, what="the condition", timeout=DEADLINE_S, interval=0.1):
    """Returns probe()'s first true value. An OSError, such as a refused connection, means not yet."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            last = probe()
            if last:
                return last
        except OSError as error:
            last = error
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}; last saw {last!r}"
        time.sleep(interval)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for_port(port, host="127.0.0.1", timeout=DEADLINE_S):
    def accepts():
        socket.create_connection((host, port), timeout=5).close()
        return True

    wait_until(accepts, f"{host}:{port} to listen", timeout)
