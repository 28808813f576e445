"""`verbena check --pid` on trees of files, and on this host's processes."""

import os

import pytest

from support import sysfs
from support.preflight import amiss, with_status
from support.processes import unprivileged


def process(memlock="unlimited", cgroup="/", **variables):
    return {
        "limits": f"Limit  Soft Limit  Hard Limit  Units\nMax locked memory  {memlock}  {memlock}  bytes",
        "status": "Uid:\t1000\t1000\nCapEff:\t0",
        "cgroup": f"0::{cgroup}",
        "environ": "".join(f"{name}={value}\0" for name, value in variables.items()),
    }


@pytest.fixture
def host(make_root):
    """Process 40 is well. 41 is in a container that was given one of the two devices that it asks for."""
    files = {
        "proc/self": process(memlock=0),
        "proc/40": process(),
        "proc/41": process(65536, "/a/b", NCCL_IB_HCA="mlx5_0,mlx5_1"),
        "proc/41/root": {"dev/infiniband": {"uverbs0": "", "rdma_cm": ""}, "etc/nccl.conf": "NCCL_IB_GID_INDEX=1"},
        "sys/fs/cgroup/a/rdma.max": "mlx5_0 hca_handle=2 hca_object=max",
        "sys/fs/cgroup/a/rdma.current": "mlx5_0 hca_handle=2 hca_object=9",
        "sys/class/infiniband_verbs": {"uverbs0/ibdev": "mlx5_0", "uverbs1/ibdev": "mlx5_1"},
        "dev/infiniband": {"uverbs0": "", "uverbs1": "", "rdma_cm": ""},
    }
    return make_root(sysfs.node(2, roce=True) | files)


def test_the_limits_devices_and_settings_are_those_of_the_process(verbena, host):
    found = amiss(verbena.json("check", "--root", host, "--pid", 41, status=1))
    assert set(found) >= {
        ("limits.memlock", "caller"),
        ("limits.cgroup", "mlx5_0"),
        ("verbs.device_node", "mlx5_1"),
        ("gid.index", "mlx5_0/1"),
    }
    assert found["limits.memlock", "caller"]["observed"] == "64 KiB"


def test_our_own_limits_and_variables_play_no_part(verbena, host):
    assert amiss(verbena.json("check", "--root", host, "--pid", 40, env={"NCCL_IB_HCA": "mlx5_9"})) == {}


@pytest.mark.parametrize("pid, said", [(42, "no such process"), (0, "not a whole number"), ("self", "not a whole number")])
def test_a_wrong_pid_is_no_verdict_on_the_node(verbena, host, pid, said):
    done = verbena("check", "--root", host, "--pid", pid, status=2)
    assert said in done.stderr and done.stdout == ""


def test_a_snapshot_has_no_process(verbena, tmp_path):
    assert "--pid" in verbena("check", "--from", tmp_path / "snapshot", "--pid", 1, status=2).stderr


def test_a_user_may_name_their_own_process_and_no_other(verbena, spawn):
    own = spawn(*unprivileged(), "sh", "-c", "echo ready; exec sleep 600")
    own.wait_for_output("ready")
    words = ("check", "--only", "limits.memlock", "--pid")
    assert with_status(verbena.unprivileged().json(*words, own.pid, status=(0, 1)), "unknown") == {}
    if os.geteuid() == 0:
        assert "only root" in verbena.unprivileged()(*words, os.getpid(), status=2).stderr
