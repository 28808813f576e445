"""Boots a guest with two NUMA nodes for tests/lab/numa/headroom.py."""

from support import REPO
from support.processes import run


def test_headroom_with_real_numa_nodes_and_cpusets(verbena):
    done = run(REPO / "lab/test", "--numa", "tests/lab/numa/headroom.py", timeout=900)
    assert "3 passed" in done.stdout
