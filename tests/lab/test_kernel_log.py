"""What watching a node costs the kernel's log."""

import contextlib
import os

import pytest

from support.agent import Agent
from support.processes import run
from support.waiting import wait_until

CONFIG = """
[source]
timeout = "1m"
[agent]
interval = "200ms"
configuration_interval = "400ms"
firmware_interval = "1h"
"""


@pytest.fixture
def new_lines():
    """A function that gives what the kernel has logged about the netdev since it was last called."""
    log = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
    os.lseek(log, 0, os.SEEK_END)

    def take():
        lines = []
        with contextlib.suppress(BlockingIOError):
            while True:
                lines.append(os.read(log, 8192).decode())
        return [line for line in lines if "mute0 speed is unknown" in line]

    yield take
    os.close(log)


@pytest.fixture
def mute_port():
    """Soft-RoCE on a netdev that reports no speed, as an unplugged NIC does."""
    run("ip", "link", "add", "mute0", "up", "type", "dummy")
    run("rdma", "link", "add", "mute", "type", "rxe", "netdev", "mute0")
    yield
    run("rdma", "link", "delete", "mute")
    run("ip", "link", "delete", "mute0")


def test_a_port_without_a_speed_does_not_fill_the_log(verbena, spawn, mute_port, new_lines):
    run("cat", "/sys/class/infiniband/mute/ports/1/state")
    assert new_lines(), "this kernel logs each read"
    agent = Agent(spawn, verbena, "--device", "mute", config=CONFIG)

    def is_quiet():
        new_lines()
        agent.wait_for_samples(8)
        return not new_lines()

    for carrier, up in (("off", 0), ("on", 1)):
        run("ip", "link", "set", "mute0", "carrier", carrier)
        agent.wait_for_metrics(lambda seen: seen.value("verbena_port_up") == up, f"the carrier to show {carrier}")
        wait_until(is_quiet, "samples that log nothing")
    run("ip", "link", "set", "mute0", "mtu", 4200)
    agent.wait_for_metrics(lambda seen: seen.value("verbena_port_mtu_bytes") == 4096, "the new MTU")
    agent.process.stop()
