"""Pods' names, and devices of another network namespace, on a real kernel.

Soft-RoCE cannot leave the first network namespace. So the roles are swapped: the pod stays there with the devices,
and the node that verbena runs on is a new network and pid namespace.
"""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from support.agent import Metrics
from support.processes import Spawner, run
from support.resources import CGROUPS, in_cgroup
from support.waiting import wait_until

UID = "0b5e7c1a-1111-4222-8333-444455556666"
POD = f"kubepods/pod{UID}"
NAME = {"namespace": "ml", "name": "trainer-0"}
LOGS = Path("/var/log/pods")
NODE = "mount -t sysfs sysfs /sys && ip link set lo up && echo ready && exec sleep infinity"


@pytest.fixture(scope="module")
def node(tool):
    """The words that start a command on the node, beside a pod that holds five queue pairs."""
    (LOGS / f"ml_trainer-0_{UID}").mkdir(parents=True)
    wait_until(lambda: run("rdma", "system", "set", "netns", "exclusive", status=None).returncode == 0)
    with Spawner() as spawn:
        first = spawn("unshare", "--net", "--pid", "--mount-proc", "--kill-child", "sh", "-c", NODE)
        first.wait_for_output("^ready")
        init = Path(f"/proc/{first.pid}/task/{first.pid}/children").read_text().strip()
        spawn(*in_cgroup(f"{POD}/main"), "nsenter", "-t", init, "--pid", tool("hold"), "rxe0", "--qps", 5).wait_for_output("^ready")
        yield ["nsenter", "-t", init, "--net", "--pid", "--mount"]
        first.kill()
    run("rdma", "system", "set", "netns", "shared")
    shutil.rmtree(LOGS)
    wait_until(lambda: run("find", CGROUPS / "kubepods", "-type", "d", "-delete", status=None).returncode == 0)


def test_owners_go_by_their_pods_name(node, verbena, tmp_path):
    verbena("snapshot", "--window", "0", "-o", tmp_path / "snapshot")
    for wanted in ("ml/trainer-0", "trainer-0"):
        report = verbena.json("res", "--job", wanted, "--from", tmp_path / "snapshot")
        assert [(each["job"], each["pod"], each["counts"]["qp"]) for each in report["owners"]] == [(f"pod:{UID}", NAME, 5)]
    for command in (["status"], ["res", "--list", "qp"]):
        assert "pod:ml/trainer-0" in verbena(*command, "--from", tmp_path / "snapshot").stdout
    LOGS.chmod(0o750)
    report = verbena.unprivileged().json("res")
    assert [job["pod"] for job in report["jobs"] if job["job"] == f"pod:{UID}"] == [None]
    assert {"subject": "pod names", "message": "/var/log/pods: Permission denied"} in report["problems"]


def test_root_reads_the_devices_in_the_pods_namespace(node, verbena, tmp_path):
    run(*node, verbena, "snapshot", "--window", "100ms", "-o", tmp_path / "snapshot")
    source = ("--from", tmp_path / "snapshot")
    status = verbena.json("status", *source)
    assert (status["result"], status["problems"], status["unseen_devices"]["count"]) == ("pass", [], 0)
    device = status["devices"][0]
    assert (device["name"], device["network_namespace"]["pod"]) == ("rxe0", NAME)
    (port,) = device["ports"]
    assert (port["state"], port["netdev"]["name"]) == ("active", "eth0")
    assert "198.51.100.1/24" in port["netdev"]["addresses"] and port["rates"]["transmit_packets"] is not None
    assert re.search(r"rxe0/1 +pod:ml/trainer-0", verbena("status", *source).stdout)
    metrics = Metrics(verbena("metrics", *source).stdout)
    assert metrics.value("verbena_device_namespace_info", device="rxe0", namespace="ml", pod="trainer-0") == 1
    assert metrics.value("verbena_job_resources", job_id=f"pod:{UID}", kind="qp") == 5


def test_others_count_them(node, verbena):
    report = json.loads(run(*node, *verbena.unprivileged().command("res", "--json")).stdout)
    assert (report["devices"], report["incomplete"]) == ([], True)
    assert [device["name"] for device in report["unseen_devices"]["devices"]] == ["rxe0", "rxe1"]
    assert "CAP_SYS_ADMIN" in report["unseen_devices"]["reason"]


def test_between_readings_nothing_is_held_of_the_namespace(node, verbena, spawn):
    init = node[2]
    mounts = Path(f"/proc/{init}/mountinfo").read_text()
    watcher = spawn(*node, verbena, "res", "--watch", "--interval", "1h")
    watcher.wait_for_output("pod:ml/trainer-0")
    process = Path("/proc", Path(f"/proc/{watcher.pid}/task/{watcher.pid}/children").read_text().strip())
    assert {os.readlink(path) for path in process.glob("task/*/ns/net")} == {os.readlink(f"/proc/{init}/ns/net")}
    assert not [it for path in process.glob("fd/*") if (it := os.readlink(path)).startswith(("net:", "socket:"))]
    assert Path(f"/proc/{init}/mountinfo").read_text() == mounts
