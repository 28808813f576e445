"""The epilog finds what a job left behind on a real kernel."""

from support import REPO
from support.processes import run


def test_the_epilog_names_a_job_that_still_holds_resources(verbena, tool, spawn, tmp_path):
    (tmp_path / "settings").write_text(f"VERBENA={verbena}\nJOB_DIR={tmp_path}\n")
    env = {"VERBENA_SLURM_SETTINGS": tmp_path / "settings", "SLURM_JOB_ID": 77, "SLURMD_NODENAME": "n1"}
    verbena("snapshot", "--window", "0", "-o", tmp_path / "77.n1.before")
    group = "/sys/fs/cgroup/epilog.slice/slurmstepd.scope/job_77"
    enter = f'mkdir -p {group} && echo $$ >{group}/cgroup.procs && exec "$@"'
    leftover = spawn("sh", "-c", enter, "sh", tool("hold"), "rxe0", "--mrs", 3, "--name", "leftover")
    try:
        leftover.wait_for_output("^ready")
        assert (
            "job 77 has ended but still holds" in run(REPO / "packaging/slurm/verbena-epilog", env=env).stderr
        )
        assert "leftover" in (tmp_path / "77.n1.txt").read_text()
    finally:
        leftover.stop()
        run("find", "/sys/fs/cgroup/epilog.slice", "-type", "d", "-delete")
