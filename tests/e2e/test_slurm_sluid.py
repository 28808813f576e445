"""From Slurm 26.05 a job's cgroup is named by its SLUID. Users still see, and may type, its number."""

import pytest

from support.agent import Agent
from support.placement import cgroup_v2, machine
from support.waiting import wait_until

SLUID = "sEKNKTV3WPV500"
JOB = f"system.slice/slurmstepd.scope/{SLUID}"


@pytest.fixture
def root(make_root):
    files = machine() | cgroup_v2("system.slice") | cgroup_v2("system.slice/slurmstepd.scope") | cgroup_v2(JOB, "0-7")
    files[f"sys/fs/cgroup/{JOB}/rdma.current"] = "mlx5_0 hca_handle=1 hca_object=9"
    files[f"sys/fs/cgroup/{JOB}/step_batch/slurm/cgroup.procs"] = 500
    return make_root(files | {"proc/500/cmdline": b"slurmstepd: [77.batch]\0"})


@pytest.mark.parametrize("wanted", ["77", "slurm:77", SLUID])
def test_headroom_shows_the_number_and_a_rule_takes_either_name(verbena, root, tmp_path, wanted):
    (tmp_path / "verbena.toml").write_text(f'[[headroom.workload]]\nmatch = "{wanted}"\nlendable = false\n')
    verbena("snapshot", "--root", root, "-o", tmp_path / "snapshot")
    for source in (["--root", root], ["--from", tmp_path / "snapshot"]):
        (job,) = verbena.json("headroom", *source, "--config", tmp_path / "verbena.toml")["cpu"]["workloads"]
        assert (job["name"], job["lendable"]) == ("slurm:77", False)


def test_history_and_fleet_find_the_job_by_either_name(verbena, spawn, root, tmp_path):
    def history(*options):
        return verbena.json("history", "--state-dir", tmp_path / "state", *options)

    def arrivals(report):
        return [event["name"] for event in report["events"] if event["state"] == "arrived"]

    agent = Agent(spawn, verbena, "--root", root, "--state-dir", tmp_path / "state", config='[history]\nperiod = "1s"\n')
    wait_until(lambda: "slurm:77" in agent.get("/api/history?job=77"), "the job in the history")
    wait_until(lambda: history("--job", "77")["ports"], "a period of the job")
    for wanted in ("77", SLUID):
        report = history("--job", wanted)
        assert arrivals(report) == [f"slurm:{wanted}"]
        assert [(port["device"], port["jobs"]) for port in report["ports"]] == [("mlx5_0", [f"slurm:{wanted}"])]
        assert len(verbena.json("fleet", agent.url, "--job", wanted)["job"]["nodes"]) == 1
    assert arrivals(history()) == ["slurm:77"] and SLUID not in str(history())
    assert history("--job", "78")["ports"] == []
