"""Jobs whose cgroups do not name them outright: Slurm's SLUIDs, and pods seen from another pod."""

import json

import pytest

from support import REPO
from support.processes import Spawner, run
from support.resources import CGROUPS, in_cgroup

SLUID = "sEKNKTV3WPV500"
JOB = f"jobs.slice/slurmstepd.scope/{SLUID}"
POD = "jobs.slice/kubepods/pod0b5e7c1a"
# As the DaemonSet has it: the host's /sys and /proc under a folder, and a cgroup namespace of its own.
AS_A_POD = """mkdir -p "$0/sys" "$0/proc" && mount --rbind /sys "$0/sys" && mount --rbind /proc "$0/proc" &&
    umount /sys/fs/cgroup && exec "$@" --host-root "$0" --json"""


@pytest.fixture(scope="module")
def stepd(tool):
    """The slurmstepd of job 77. A task of that job and a pod hold resources, each under a limit."""
    task, container = in_cgroup(f"{JOB}/step_0/user/task_0"), in_cgroup(f"{POD}/main")
    for parent in (".", "jobs.slice", "jobs.slice/slurmstepd.scope", "jobs.slice/kubepods"):
        (CGROUPS / parent / "cgroup.subtree_control").write_text("+rdma")
    (CGROUPS / JOB / "rdma.max").write_text("rxe0 hca_object=50")
    (CGROUPS / POD / "rdma.max").write_text("rxe0 hca_object=60")
    with Spawner() as spawn:
        title = "exec -a 'slurmstepd: [77.0]' bash -c 'echo ready; kill -STOP $$; :'"
        processes = [spawn(*in_cgroup(f"{JOB}/step_0/slurm"), "bash", "-c", title)]
        processes.append(spawn(*task, tool("hold"), "rxe0", "--qps", 3, env={"SLURM_JOB_ID": 77}))
        processes.append(spawn(*container, tool("hold"), "rxe0", "--qps", 5))
        for process in processes:
            process.wait_for_output("^ready")
        yield processes[0]
        processes[0].kill()
    run("find", CGROUPS / "jobs.slice", "-type", "d", "-delete")


def in_pod(verbena, folder, *words):
    own = in_cgroup(f"{POD}/agent")
    return json.loads(run(*own, "unshare", "--cgroup", "--mount", "sh", "-c", AS_A_POD, folder, verbena, *words).stdout)


def cgroup_limits(report):
    return {(use["subject"], use["job"], use["limit"]) for use in report["limits"] if use["scope"] == "cgroup"}


def test_anyone_sees_the_jobs_number_and_finds_it_by_either_name(stepd, verbena, tmp_path):
    verbena("snapshot", "--window", "0", "-o", tmp_path / "snapshot")
    for report in (
        verbena.unprivileged().json("res", "--job", "77"),
        verbena.json("res", "--job", SLUID, "--from", tmp_path / "snapshot"),
    ):
        assert [(owner["job"], owner["counts"]["qp"]) for owner in report["owners"]] == [("slurm:77", 3)]
        assert cgroup_limits(report) == {(f"/{JOB}", "slurm:77", 50)}
    assert "slurm:77" in verbena("status", "--window", "0").stdout
    assert 'verbena_job_resources{device="rxe0",job_id="slurm:77",kind="qp"} 3\n' in verbena("metrics").stdout


def test_a_pod_sees_the_jobs_and_limits_that_the_host_does(stepd, verbena, tmp_path):
    seen = in_pod(verbena, tmp_path / "host", "res")
    assert cgroup_limits(seen) == {(f"/{JOB}", "slurm:77", 50), (f"/{POD}", "pod:0b5e7c1a", 60)}
    assert (seen["jobs"], seen["problems"]) == (verbena.json("res")["jobs"], [])


def test_headroom_in_a_pod_is_bound_by_that_pods_limit(stepd, verbena, tmp_path):
    used = int((CGROUPS / POD / "rdma.current").read_text().split("rxe0 ")[1].split()[1].split("=")[1])
    device = in_pod(verbena, tmp_path / "host", "headroom", "--window", "0")["rdma"][0]
    assert device["objects"]["qp"]["headroom"] == 60 - used


def test_the_epilog_finds_what_the_job_left_after_its_slurmstepd_has_gone(stepd, verbena, tmp_path):
    stepd.kill()
    stepd.wait()
    (tmp_path / "settings").write_text(f"VERBENA={verbena}\nJOB_DIR={tmp_path}\n")
    env = {"VERBENA_SLURM_SETTINGS": tmp_path / "settings", "SLURM_JOB_ID": 77, "SLURMD_NODENAME": "n1"}
    verbena("snapshot", "--window", "0", "-o", tmp_path / "77.n1.before")
    assert "job 77 has ended but still holds" in run(REPO / "packaging/slurm/verbena-epilog", env=env).stderr
