"""A vendor tool in uninterruptible sleep, which SIGKILL does not end: here, one that writes to a frozen disk."""

from pathlib import Path

import pytest

from support.agent import Agent
from support.ascend import Ascend
from support.processes import run
from support.waiting import wait_until


@pytest.fixture
def frozen(tmp_path):
    image, folder = tmp_path / "disk", tmp_path / "frozen"
    folder.mkdir()
    run("modprobe", "-a", "loop", "ext4")
    run("mkfs.ext2", "-q", image, "1M")
    run("mount", "-o", "loop", "-t", "ext4", image, folder)
    run("fsfreeze", "--freeze", folder)
    yield folder
    run("fsfreeze", "--unfreeze", folder, status=None)
    run("umount", "--lazy", folder)


def test_calls_do_not_pile_up_behind_it_and_it_is_reaped_when_it_ends(verbena, frozen, spawn, tmp_path):
    npus = Ascend(tmp_path / "npu", cards=[1])
    npus.fault(1, f"echo >{frozen}/file")
    agent = Agent(spawn, verbena, "--root", tmp_path, *npus.options, "--timeout", "2s", "--interval", "500ms")

    def call_that_outlived_its_kill():
        calls = [call for call in npus.calls() if call.chip == 1]
        asleep = calls and ") D " in Path(f"/proc/{calls[-1].pid}/stat").read_text()
        return asleep and f"process {calls[-1].pid} was killed" in agent.get("/api/snapshot") and calls[-1]

    stuck = wait_until(call_that_outlived_its_kill, "a later cycle to find it", interval=0.5)
    agent.wait_for_samples(2)
    assert [call for call in npus.calls() if call.chip == 1][-1] == stuck

    npus.fault(1, None)
    run("fsfreeze", "--unfreeze", frozen)
    agent.wait_for_metrics(lambda metrics: metrics.value("verbena_port_up", device="npu1") == 1)
    assert not Path(f"/proc/{stuck.pid}").exists()
