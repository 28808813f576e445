"""`verbena check --pid` on Soft-RoCE: root takes the place of processes that have less than it has."""

import json
import os
from pathlib import Path

import pytest

from support.preflight import amiss, failed, with_status
from support.processes import changed, run, unprivileged
from support.resources import CGROUPS, in_cgroup, remove_cgroup


@pytest.fixture
def check_as(verbena, spawn):
    """Starts a process under the words given, and checks as it."""

    def check(*prefix, status, env=None, program=verbena):
        process = spawn(*prefix, "sh", "-c", "echo ready; exec sleep 600", env=env)
        process.wait_for_output("^ready")
        return program.json("check", "--timeout", "60s", "--window", "0", "--pid", process.pid, status=status)

    return check


def test_a_healthy_process_passes(check_as):
    pingers = Path("/proc/sys/net/ipv4/ping_group_range")
    with changed(f"echo 0 65534 >{pingers}", f"echo '{pingers.read_text().strip()}' >{pingers}"):
        document = check_as(*unprivileged(), status=0)
    assert amiss(document) == {}
    assert ("verbs.loopback", "rxe0/1") in with_status(document, "pass")


@pytest.mark.parametrize("as_root", [True, False])
def test_its_memlock_limit_binds_the_trials(check_as, verbena, as_root):
    found = failed(check_as(*unprivileged(memlock=0), status=1, program=verbena if as_root else verbena.unprivileged()))
    assert ("limits.memlock", "caller") in found
    assert "ibv_reg_mr" in found["verbs.open", "rxe0"]["observed"]


def test_its_cgroup_and_variables(check_as):
    (CGROUPS / "cgroup.subtree_control").write_text("+rdma")
    enter = in_cgroup("checked")
    (CGROUPS / "checked/rdma.max").write_text("rxe0 hca_object=2")
    try:
        found = failed(check_as(*enter, status=1, env={"NCCL_IB_GID_INDEX": 9}))
    finally:
        remove_cgroup(CGROUPS / "checked")
    assert {("limits.cgroup", "rxe0"), ("gid.index", "rxe0/1")} <= set(found)


def test_the_devices_that_its_container_was_given(check_as):
    nodes = Path("/sys/class/infiniband_verbs").glob("uverbs*")
    node = next(f"/dev/infiniband/{path.name}" for path in nodes if (path / "ibdev").read_text() == "rxe1\n")
    number = os.stat(node).st_rdev
    script = f'mount -t tmpfs none /dev/infiniband; mknod {node} c {os.major(number)} {os.minor(number)}; exec "$@"'
    document = check_as("unshare", "-m", "sh", "-ec", script, "-", status=1, env={"NCCL_IB_HCA": "rxe0,rxe1"})
    assert ("verbs.device_node", "rxe0") in failed(document)
    assert ("verbs.device_node", "rxe1") in with_status(document, "pass")


def test_its_network_namespace(check_as, verbena):
    """There it sees the devices, but none of their GIDs. The verdict is the one that it would get itself."""
    words = ("check", "--timeout", "60s", "--window", "0", "--json")
    mounts = Path("/proc/self/mounts").read_text()
    inside = run("unshare", "-nm", "sh", "-ec", 'mount -t sysfs none /sys; exec "$@"', "-", verbena, *words, status=1)
    assert set(failed(check_as("unshare", "-n", status=1))) == set(failed(json.loads(inside.stdout))) != set()
    assert Path("/proc/self/mounts").read_text() == mounts
