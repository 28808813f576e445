"""Tests here change devices, links and cgroups, and so run only inside a lab guest."""

import pytest

from support import in_guest


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    if not in_guest():
        pytest.exit("tests/lab runs only inside a lab guest: use lab/test", returncode=2)


def pytest_collection_modifyitems(items):
    """Tests that take a link down, as joining a VRF does too, go last, in the order that their marks give.

    On Linux 6.12 rdma_cm may never connect through that device again. Nor can the device be made anew:
    deleting one oopses the kernel once a cgroup that limited it has been removed.
    """

    def place(item):
        mark = item.get_closest_marker("sets_link_down")
        return mark.kwargs["order"] if mark else 0

    items.sort(key=place)


@pytest.fixture
def hold(spawn, tool):
    """hold("rxe0", mrs=5, name="train") returns a process that holds them; see tests/tools/hold.cpp."""

    def start(device, **options):
        words = [word for name, value in options.items() for word in (f"--{name}", value)]
        process = spawn(tool("hold"), device, *words)
        process.wait_for_output("^ready")
        return process

    return start
