"""Pairwise link tests over TCP on loopback: under a real srun, and against running servers."""

import json
import os
import shutil

import pytest

from support.fleet import slow_path
from support.secret import write_secret
from support.slurm import slurm_cluster
from support.waiting import free_port, wait_until

# Loopback is hundreds of times faster than the slowed path, so a busy machine does not blur the two.
SLOW_BYTES_PER_SECOND = 2_000_000
# Just above the eager size, so that little is in flight and the slowed path drains soon.
QUICK = ["--transport", "tcp", "--size", "33KiB", "--duration", "50ms", "--timeout", "60s", "--threshold", "0.1"]
LOOPBACK = ["--listen", "127.0.0.1:0"]


def suspects(report):
    (links,) = report["links"]
    return [(each["scope"], *each["nodes"], each["direction"]) for each in links["suspects"]]


@pytest.fixture
def key(tmp_path):
    write_secret(tmp_path / "key", "0123456789abcdef0123456789abcdef")
    return tmp_path / "key"


@pytest.fixture
def servers(spawn, verbena, key):
    def start(count):
        started = [spawn(*verbena.command("serve", *LOOPBACK, "--key-file", key)) for _ in range(count)]
        return [server.wait_for_output(r"listening on (127\.0\.0\.1:\d+)")[1] for server in started]

    return start


def test_srun_runs_it_and_fleet_names_the_slowed_node(verbena, tmp_path):
    port = free_port()
    with slurm_cluster(nodes=4) as cluster, slow_path(port, SLOW_BYTES_PER_SECOND) as detour:
        slowed = f"--listen 127.0.0.1:{port} --advertise 127.0.0.1:{detour}"
        script = f'if [ "$SLURMD_NODENAME" = n3 ]; then exec "$@" {slowed}; else exec "$@" {" ".join(LOOPBACK)}; fi'
        task = verbena.command("pairwise", *QUICK, "-o", "links.json")
        done = cluster.run("srun", "-N4", "--ntasks-per-node=1", "sh", "-c", script, "sh", *task, cwd=tmp_path)
    assert done.stdout.count("4 nodes on 1 rail over tcp, 12 tests in 3 rounds") == 1
    assert [path.name for path in tmp_path.iterdir()] == ["links.json"]
    assert suspects(verbena.json("fleet", tmp_path / "links.json", "--threshold", "0.1")) == [("node", "n3", "receiving")]


def test_mpirun_runs_it(verbena, spawn, tmp_path):
    if not (mpirun := shutil.which("mpirun.openmpi")):
        pytest.skip("Open MPI is not installed")
    flags = ["--oversubscribe", "-n", "3", "--mca", "oob_tcp_if_include", "lo", *(["--allow-run-as-root"] if os.geteuid() == 0 else [])]
    launch = spawn(mpirun, *flags, *verbena.command("pairwise", *QUICK, *LOOPBACK), cwd=tmp_path)
    assert launch.wait(120) == 0
    assert "3 nodes on 1 rail over tcp, 6 tests in 3 rounds" in launch.output


def test_against_servers_of_which_one_is_absent(verbena, servers, key):
    present, absent = servers(3), f"127.0.0.1:{free_port()}"
    report = verbena.json("pairwise", ",".join(present), absent, "--key-file", key, *QUICK, "--strict", status=1)
    assert [(links["nodes"], links["tests"]) for links in report["links"]] == [(present, 6)]
    assert [each["subject"] for each in report["unreachable"]] == [absent]


def test_a_node_that_dies_is_listed_and_its_peers_are_not_blamed(spawn, verbena, servers, key):
    doomed = spawn(*verbena.command("serve", *LOOPBACK, "--key-file", key))
    address = doomed.wait_for_output(r"listening on (127\.0\.0\.1:\d+)")[1]
    options = ["--transport", "tcp", "--duration", "300ms", "--threshold", "0.01", "--json"]
    test = spawn(*verbena.command("pairwise", *servers(3), address, "--key-file", key, *options))
    doomed.wait_for_output("probed")
    doomed.kill()
    assert test.wait(120) == 0
    report = json.loads(test.output)
    assert suspects(report) == []
    assert [(each["subject"], "stopped answering" in each["message"]) for each in report["unreachable"]] == [(address, True)]


def test_a_sample_repeats_with_its_seed(verbena, servers, key):
    words = ["pairwise", *servers(6), "--key-file", key, *QUICK, "--sample", "2", "--seed", "7", "-o", "-"]
    first, second = (json.loads(verbena(*words).stdout) for _ in range(2))
    pairs = [[(result["from"], result["to"]) for result in test["results"]] for test in (first, second)]
    assert first["sampled"] and len(set(pairs[0])) == 12 and pairs[0] == pairs[1]


def task(spawn, verbena, folder, rank, *options):
    environment = {"PMI_RANK": rank, "PMI_SIZE": 3, "PMI_JOBID": "../7", "SLURM_JOB_ID": ""}
    return spawn(*verbena.command("pairwise", *QUICK, *LOOPBACK, "--rendezvous", folder, *options), env=environment)


def test_an_absent_task_is_listed_and_what_a_killed_launch_left_is_ignored(spawn, verbena, tmp_path):
    left = tmp_path / ".verbena-pairwise----7-"
    left.mkdir(mode=0o700)
    (left / "run").write_text("0123456789abcdef0123\n3\n")
    (left / "task-2").write_text(f"0123456789abcdef0123\n127.0.0.1:{free_port()}\nstale\n")
    follower = task(spawn, verbena, tmp_path, 1)
    wait_until((left / "task-1").exists, "task 1 to answer the dead launch")
    leader = task(spawn, verbena, tmp_path, 0, "--wait", "3s")
    assert (leader.wait(120), follower.wait(120)) == (0, 0)
    assert "2 nodes" in leader.output and "task2  it did not report" in leader.output
    assert not list(tmp_path.iterdir())


def test_a_task_gives_up_without_task_0_and_refuses_an_open_folder(spawn, verbena, tmp_path):
    lonely = task(spawn, verbena, tmp_path, 1, "--wait", "200ms")
    assert lonely.wait(60) == 1 and "--rendezvous" in lonely.output
    (tmp_path / ".verbena-pairwise----7-").mkdir()
    (tmp_path / ".verbena-pairwise----7-").chmod(0o755)
    exposed = task(spawn, verbena, tmp_path, 0)
    assert exposed.wait(60) == 2 and "not this user's alone" in exposed.output


def test_bad_usage_names_the_cause(verbena, servers, key, tmp_path):
    pair = servers(2)
    assert "srun or mpirun" in verbena("pairwise", status=2, env={"SLURM_PROCID": 0, "SLURM_NTASKS": 4}).stderr
    assert "two servers" in verbena("pairwise", pair[0], pair[0], "--key-file", key, status=2).stderr
    assert "--key-file" in verbena("pairwise", *pair, status=2).stderr
    assert "absent" in verbena("pairwise", *pair, "--key-file", key, "-o", tmp_path / "absent/x", status=2).stderr
    write_secret(tmp_path / "other", "another key of sixteen bytes")
    assert "key" in verbena("pairwise", *pair, "--key-file", tmp_path / "other", status=1).stderr
