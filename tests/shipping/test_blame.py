"""`fleet --job` on two guests with real agents, where the far end of a real transfer fails."""

import json

import pytest

from support import LAB_RUN, REPO
from support.processes import run
from support.secret import write_secret

NEAR, FAR = ({"node": node, "device": "rxe0", "port": 1} for node in ("gpu1", "gpu2"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blame")
    write_secret(folder / "token", "0123456789abcdef0123\n")
    script = ["tests/support/failing-job", str(folder)]
    guests = ["--kernel", "6.12", "--share", folder, "--read-only", "--peer", " ".join(script), "--wait-peer"]
    print(run(LAB_RUN, "--timeout", 900, *guests, *script, cwd=REPO, timeout=1500).stderr)
    return folder


def job_of(folder, name):
    print((folder / f"{name}.txt").read_text())
    return json.loads((folder / f"{name}.json").read_text())["job"]


def test_a_healthy_job_blames_nobody(folder):
    job = job_of(folder, "healthy")
    assert (job["nodes"], job["blame"], job["victims"]) == (["gpu1", "gpu2"], [], [])


def test_silent_loss_does_not_blame_the_node_that_timed_out(folder):
    job = job_of(folder, "job1")
    (culprit,) = job["blame"]
    assert (culprit["cause"], culprit["ends"], job["victims"]) == ("path_loss", [FAR, NEAR], [NEAR])
    assert [(event["node"], event["peer"]) for event in job["events"] if event["kind"] == "qp"] == [("gpu1", FAR)]
    assert not any(rail["suspect"] for rail in job["rails"] if rail["node"] == "gpu1")


def test_a_link_that_is_down_at_the_far_end_comes_first(folder):
    job = job_of(folder, "job2")
    (culprit,) = job["blame"]
    assert (culprit["cause"], culprit["certainty"], culprit["ends"]) == ("link_down", "shown", [FAR])
    assert [(rail["node"], rail["suspect"]) for rail in job["rails"]] == [("gpu2", True), ("gpu1", False)]
    assert (folder / "job2.txt").read_text().startswith("Job 2: gpu2 rxe0/1: the link went down (shown)\n")
