"""packaging/slurm/verbena-healthcheck, and the drains of verbena-prolog, against a real Slurm on loopback."""

import time

import pytest

from support import REPO, sysfs
from support.preflight import lost_link
from support.slurm import slurm_cluster
from support.waiting import wait_until

SCRIPT = REPO / "packaging/slurm/verbena-healthcheck"
PROLOG = REPO / "packaging/slurm/verbena-prolog"
HEALTHY = sysfs.node(2, roce=True)
REASON = "verbena: port.state mlx5_1/1: down"


class Node:
    """n1, whose RDMA devices are a tree of files."""

    def __init__(self, folder, verbena):
        self.folder, self.verbena = folder, verbena
        self.root = sysfs.write_tree(folder / "root", HEALTHY)
        self.settings = folder / "settings"
        self.stamp = folder / "state/n1.healthy-since"
        self.cluster = None

    def attach(self, cluster, hold_down, options=""):
        self.cluster = cluster
        settings = {"VERBENA": self.verbena, "CHECK_OPTIONS": f"--root {self.root} {options}"}
        settings |= {"HOLD_DOWN_SECONDS": hold_down, "STATE_DIR": self.stamp.parent, "SLURM_CONF": cluster.conf}
        draft = self.folder / "draft"
        draft.write_text("".join(f"{name}='{value}'\n" for name, value in settings.items()))
        draft.replace(self.settings)

    def link(self, up):
        sysfs.write_tree(self.root, {path: HEALTHY[path] if up else down for path, down in lost_link("mlx5_1").items()})

    def check(self, status, script=SCRIPT):
        """Runs the script as slurmd does, with next to no environment."""
        environment = ["SLURMD_NODENAME=n1", "SLURM_JOB_ID=1", f"VERBENA_SLURM_SETTINGS={self.settings}"]
        return self.cluster.run("env", "-i", *environment, script, status=status)

    def refuse_job(self):
        """Submits a job, and waits until Slurm has heard that its prolog failed."""
        job = self.cluster.run("sbatch", "--parsable", "--output=/dev/null", "--wrap", "true").stdout.strip()
        wait_until(lambda: "Restarts=1" in self.cluster.run("scontrol", "show", "job", job).stdout, "the requeue")
        self.cluster.run("scancel", job)
        wait_until(self.drained, "the drain")

    def drained(self):
        return "DRAIN" in self.cluster.state("n1")


@pytest.fixture
def node(tmp_path, verbena):
    node = Node(tmp_path, verbena)
    with slurm_cluster() as cluster:
        node.attach(cluster, hold_down=3600)
        yield node


def test_slurmd_drains_and_resumes_its_node(tmp_path, verbena):
    node, program = Node(tmp_path, verbena), tmp_path / "healthcheck"
    wrapper = f"[ -e {node.settings} ] || exit 0\nVERBENA_SLURM_SETTINGS={node.settings} exec {SCRIPT}"
    program.write_text(f"#!/bin/sh\n{wrapper}\n")
    program.chmod(0o755)
    with slurm_cluster(HealthCheckProgram=program, HealthCheckInterval=1) as cluster:
        node.attach(cluster, hold_down=1)
        node.link(up=False)
        wait_until(lambda: node.drained() and cluster.reason("n1") == REASON, "the drain")
        node.link(up=True)
        wait_until(lambda: cluster.state("n1") == "IDLE", "the resume")
        assert cluster.run("srun", "echo", "ran").stdout == "ran\n"


def test_a_flapping_node_stays_out_for_a_whole_hold_down(node):
    def an_hour_passes():
        node.stamp.write_text(f"{int(time.time()) - 3601}\n")

    for _ in range(2):
        node.link(up=False)
        node.check(1)
        node.link(up=True)
        node.check(0)
        assert node.drained()
        an_hour_passes()
    node.check(0)
    assert not node.drained()


@pytest.mark.parametrize("state", ["DRAIN", "DOWN"])
def test_an_operators_reason_is_kept(node, state):
    node.attach(node.cluster, hold_down=0)
    node.cluster.run("scontrol", "update", "NodeName=n1", f"State={state}", "Reason=new fans [ticket 7]")
    for up in (False, True):
        node.link(up)
        node.check(0 if up else 1)
        assert state in node.cluster.state("n1") and node.cluster.reason("n1") == "new fans [ticket 7]"


def test_neither_a_warning_nor_a_mistake_in_the_settings_drains(node):
    sysfs.write_tree(node.root, {sysfs.port_path("mlx5_1", "rate"): "200 Gb/sec (4X HDR)"})
    node.check(0)
    node.attach(node.cluster, hold_down=0, options="--expect /nonexistent.json")
    assert "/nonexistent.json" in node.check(2).stderr
    assert not node.drained()


def test_a_node_that_cannot_be_judged_is_drained(node):
    sysfs.write_tree(node.root, {sysfs.port_path("mlx5_1", "state"): '$(false) "x"'})
    node.check(1)
    assert node.cluster.reason("n1").startswith("verbena: port.state mlx5_1/1: unknown")


@pytest.fixture
def gated(tmp_path, verbena):
    """A node with verbena's prolog. Another prolog fails while the file "other" exists."""
    node, prolog = Node(tmp_path, verbena), tmp_path / "prolog"
    wrapper = f"[ ! -e {tmp_path}/other ] || exit 1\nVERBENA_SLURM_SETTINGS={node.settings} exec {PROLOG}"
    prolog.write_text(f"#!/bin/sh\n{wrapper}\n")
    prolog.chmod(0o755)
    with slurm_cluster(Prolog=prolog) as cluster:
        node.attach(cluster, hold_down=0)
        yield node


def test_a_node_that_the_prolog_drained_is_resumed_once_it_is_well(gated):
    gated.link(up=False)
    gated.refuse_job()
    assert gated.cluster.reason("n1") == REASON
    gated.link(up=True)
    gated.check(0)
    assert not gated.drained()


def test_so_is_one_whose_prolog_could_not_reach_slurm(gated):
    gated.link(up=False)
    with gated.settings.open("a") as settings:
        settings.write('timeout() { [ "$2" != scontrol ] && command timeout "$@"; }\n')
    gated.refuse_job()
    assert gated.cluster.reason("n1") == "Prolog error"
    gated.attach(gated.cluster, hold_down=0)
    gated.link(up=True)
    gated.check(0)
    assert not gated.drained()


def test_a_node_that_another_prolog_drained_stays_out(gated):
    (gated.folder / "other").touch()
    gated.refuse_job()
    gated.check(0)
    assert gated.drained() and gated.cluster.reason("n1") == "Prolog error"


def test_the_prolog_keeps_an_operators_reason(node):
    node.attach(node.cluster, hold_down=0)
    node.cluster.run("scontrol", "update", "NodeName=n1", "State=DRAIN", "Reason=new fans")
    node.link(up=False)
    node.check(1, PROLOG)
    node.link(up=True)
    node.check(0)
    assert node.drained() and node.cluster.reason("n1") == "new fans"
