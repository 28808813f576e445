"""Tests here change devices, links and cgroups, and so run only inside a lab guest."""

import platform
from pathlib import Path

import pytest

from support import in_guest
from support.processes import run

NETDEVS = {"rxe0": "eth0", "rxe1": "eth1"}


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    if not in_guest():
        pytest.exit("tests/lab runs only inside a lab guest: use lab/test", returncode=2)


def _times_downed():
    counters = Path("/sys/class/infiniband").glob("*/ports/1/hw_counters/link_downed")
    return sum(int(counter.read_text()) for counter in counters)


@pytest.fixture(autouse=True)
def _working_connection_manager():
    """On Linux 6.12 a management packet sent on a dead link leaves QP 1 in error for good, and nothing
    connects through that device again. So such a device is made anew after the test that took its link down.
    """
    before = _times_downed()
    yield
    if _times_downed() == before:
        return
    queue_pairs = run("rdma", "resource", "show", "qp").stdout
    for device, netdev in NETDEVS.items():
        if f"{device}/1 lqpn 1 type GSI state ERR" in queue_pairs:
            run("rdma", "link", "delete", device)
            run("rdma", "link", "add", device, "type", "rxe", "netdev", netdev)
            for node in Path("/dev/infiniband").iterdir():
                node.chmod(0o666)


@pytest.fixture(scope="session")
def kernel():
    """The running kernel's series: "6.1" or "6.12"."""
    return ".".join(platform.release().split(".")[:2])


@pytest.fixture
def hold(spawn, tool):
    """hold("rxe0", mrs=5, name="train") returns a process that holds them; see tests/tools/hold.cpp."""

    def start(device, **options):
        words = [word for name, value in options.items() for word in (f"--{name}", value)]
        process = spawn(tool("hold"), device, *words)
        process.wait_for_output("^ready")
        return process

    return start
