"""CPU headroom with two NUMA nodes, CPUs 0-3 and 4-7. tests/e2e/test_headroom_numa.py boots the guest."""

from pathlib import Path

import pytest

from support import REPO
from support.borrowing import BUSY, Cgroups, inside
from support.processes import Spawner, run
from support.waiting import wait_until


@pytest.fixture
def settled(verbena):
    """Waits for a report with about these figures. On an idle node it is 4 CPUs less a reserve of 2."""

    def wait(*wanted):
        seen = []

        def probe():
            seen.append(verbena.json("headroom", "--exclude", "*", "--window", "500ms")["cpu"])
            figures = [node["headroom"] for node in seen[-1]["nodes"]]
            print(figures)
            return figures == pytest.approx(wanted, abs=0.4)

        wait_until(probe, f"a headroom of {wanted}", timeout=120)
        return seen[-1]

    return wait


def borrow(spawn):
    """Runs the recipe of docs/headroom.md. A guest on a loaded host can look too busy to lend."""
    script = 'echo on $(grep _allowed_list /proc/self/status | cut -f2) $BORROWED_DEVICE; exec "$@"'
    borrower = spawn(REPO / "examples/borrow", "cpus=0.25,qps=10", "sh", "-c", script, "sh", *BUSY)
    place = borrower.wait_for_output(r"^on (.*) (.*) (.*)$|^no room", timeout=120).groups()
    return place[0] and (borrower, place)


def test_a_busy_job_lowers_its_own_node_and_a_borrower_does_not(settled):
    with Cgroups(controllers=["cpuset", "cpu"]) as cgroups, Spawner() as spawn:
        job = cgroups.make("system.slice/slurmstepd.scope/job_7", {"cpuset.cpus": "4-7"})
        settled(2, 2)
        spawn(*inside(job), "taskset", "-c", "7", *BUSY)
        cpu = settled(2, 0.75)
        assert [node["role"] for node in cpu["nodes"]] == ["empty", "dedicated"]
        assert (cpu["workloads"][0]["name"], cpu["busy_cpus"]) == ("slurm:7", "6-7")

        borrower, place = wait_until(lambda: borrow(spawn), "room for a borrower", timeout=180)
        assert place in [(str(cpu), "0", "rxe0") for cpu in range(4)]
        classes = {one["class"]: one for one in settled(2, 0.75)["workloads"]}
        assert classes["best_effort"]["usage"] > 0.5
        borrower.stop()
        assert not list(Path("/sys/fs/cgroup").glob("borrower-*"))


def test_a_job_in_no_cgroup_counts_and_an_offline_cpu_does_not(settled):
    with Spawner() as spawn:
        spawn("taskset", "-c", "0", *BUSY)
        Path("/sys/devices/system/cpu/cpu5/online").write_text("0")
        try:
            assert settled(0.75, 1)["workloads"] == []
        finally:
            Path("/sys/devices/system/cpu/cpu5/online").write_text("1")


def test_cgroup_v1(settled):
    """It comes last, since a controller that was mounted as version 1 is slow to return to version 2."""
    run("mount", "-t", "tmpfs", "tmpfs", "/sys/fs/cgroup")
    for name in ("cpuset", "cpuacct"):
        Path("/sys/fs/cgroup", name).mkdir()
        mount = ["mount", "-t", "cgroup", "-o", name, name, f"/sys/fs/cgroup/{name}"]
        wait_until(lambda: run(*mount, status=None).returncode == 0, f"the {name} controller")
    with Cgroups("/sys/fs/cgroup/cpuset") as sets, Cgroups("/sys/fs/cgroup/cpuacct") as use, Spawner() as spawn:
        sets.make("docker", {"cpuset.cpus": "0-7", "cpuset.mems": "0-1"})
        container = sets.make("docker/abc123", {"cpuset.cpus": "0-3", "cpuset.mems": "0"})
        spawn(*inside(container, use.make("docker/abc123", {})), *BUSY)
        (found,) = settled(0.75, 2)["workloads"]
        assert (found["name"], found["class"], found["estimate_from"]) == ("container:abc123", "dedicated", "usage")
