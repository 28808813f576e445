"""`explain` and `fleet --job` between two guests, with real programs and real agents."""

import json
import os
import shutil

import pytest

from support import LAB_RUN, REPO
from support.optics import qsfp_receiving
from support.processes import run

HERE, THERE = "lab1", "lab2"
# In the order in which they are made. After a link has been down, Linux 6.12 may not connect by rdma_cm again.
WANTED = {
    "healthy": None,
    "loss_there": ("path_loss", THERE),
    "loss_here": ("path_loss", HERE),
    "killed_peer": ("peer_exited", THERE),
    "mtu": ("mtu", THERE),
    "gid": ("gid", HERE),
    "memlock": ("memlock", HERE),
    "tcp_fallback": ("tcp_fallback", HERE),
    "flap": ("link_flapping", THERE),
    "cgroup_limit": ("cgroup_limit", HERE),
    "link_down": ("link_down", THERE),
}


def harm_jobs(folder, kernel, faults):
    folder.chmod(0o777)
    (folder / "token").write_text("a-token-that-is-long-enough\n")
    script = ["tests/support/job-faults", str(folder)]
    guests = ["--kernel", kernel, "--share", folder, "--read-only", "--peer", " ".join(script)]
    print(run(LAB_RUN, "--timeout", 1500, *guests, *script, *faults, cwd=REPO, timeout=2000).stderr)


@pytest.fixture(scope="module")
def folder_of(tmp_path_factory):
    first, second = (tmp_path_factory.mktemp("faults") for _ in range(2))
    harm_jobs(first, "6.12", [fault for fault in WANTED if fault != "link_down"])
    harm_jobs(second, "6.12", ["link_down"])
    return lambda name: second if name.startswith("link_down") else first


@pytest.fixture
def verdict(folder_of):
    """verdict("flap.log") is the cause and the node that `explain` gave for that fault, from that source."""

    def read(answer):
        folder = folder_of(answer)
        text = (folder / f"{answer}.json").read_text()
        print((folder / f"{answer.split('.')[0]}.log").read_text(), text)
        found = json.loads(text)["verdict"]
        assert not found or found["certainty"] != "possible"
        return found and (found["cause"], found["node"])

    return read


@pytest.mark.parametrize("fault", [fault for fault in WANTED if fault not in ("memlock", "cgroup_limit", "tcp_fallback")])
def test_the_log_and_the_agents_name_the_cause_and_the_node(verdict, fault):
    assert verdict(f"{fault}.log") == WANTED[fault]


@pytest.mark.parametrize("fault", ["healthy", "loss_there", "loss_here", "killed_peer", "tcp_fallback", "flap", "link_down"])
def test_the_histories_alone_do(verdict, fault):
    assert verdict(f"{fault}.job") == WANTED[fault]


@pytest.mark.parametrize("fault", ["gid", "memlock", "cgroup_limit"])
def test_an_ordinary_user_needs_no_agent_for_a_fault_of_one_node(verdict, fault):
    assert verdict(f"{fault}.alone") == WANTED[fault]


@pytest.mark.parametrize(
    "fault, blamed, victims",
    [
        ("healthy", [], []),
        ("loss_there", [("path_loss", THERE)], [HERE]),
        ("link_down", [("link_down", THERE)], [HERE]),
    ],
)
def test_fleet_does_not_blame_the_node_that_timed_out(folder_of, fault, blamed, victims):
    job = json.loads((folder_of(fault) / f"{fault}.fleet").read_text())["job"]
    assert [(one["cause"], one["ends"][0]["node"]) for one in job["blame"]] == blamed, job
    assert [one["node"] for one in job["victims"]] == victims
    assert not any(rail["suspect"] for rail in job["rails"] if rail["node"] == HERE)


def test_a_failed_request_leads_to_the_lane_and_the_switch_port(tmp_path, public_data):
    """The README's example, and tests/data/docs/dim-lane, come from this."""
    if not os.environ.get("VERBENA_STAND_IN_NIC"):
        pytest.skip("VERBENA_STAND_IN_NIC is not set")
    shutil.copy(REPO / "build/stand-in-nic/stand_in_nic.ko", tmp_path)
    for name, dbm in (("bright", 0), ("dim", -11)):
        (tmp_path / f"{name}.bin").write_bytes(qsfp_receiving(public_data, dbm))
    harm_jobs(tmp_path, "6.1", ["dim_lane"])
    report = json.loads((tmp_path / "dim_lane.log.json").read_text())
    assert [report["verdict"][member] for member in ("cause", "node", "device")] == ["link_down", THERE, "rxe0"]
    for text in (" ".join(line["text"] for line in report["evidence"]), (tmp_path / "ticket.txt").read_text()):
        assert "lane 3 receives -11.0 dBm" in text and "leaf07 port Ethernet12" in text
