"""`status`, `check` and the agent name the same faults on a real kernel."""

import pytest

from support.agent import Agent
from support.processes import run
from support.verdicts import NO_GRACE, problems
from support.waiting import wait_until


@pytest.mark.sets_link_down(order=2)
def test_a_lost_link_and_then_its_flapping(verbena, spawn, tmp_path):
    options = ("--timeout", "60s", "--state-dir", tmp_path)
    agent = Agent(spawn, verbena, *options, "--interval", "300ms", config=NO_GRACE)
    agent.wait_for_samples()

    def named():
        status = verbena.json("status", *options, "--window", "0")
        check = verbena.json("check", *options, "--window", "0", "--no-traffic", status=(0, 1))
        assert status["result"] == check["result"] and problems(status["findings"]) == problems(check["checks"])
        return {(f["alarm"], f["subject"]) for f in status["findings"] if f["problem"]}

    def alarms():
        return {(alarm["rule"], f"{alarm['device']}/{alarm['port']}") for alarm in agent.alarms()}

    assert named() == alarms() == set()
    for fall in range(3):
        run("ip", "link", "set", "eth1", "carrier", "off")
        try:
            agent.wait_for_alarm("link_down")
            assert fall > 0 or named() == alarms() == {("link_down", "rxe1/1")}
        finally:
            run("ip", "link", "set", "eth1", "carrier", "on")
        agent.wait_for_no_alarm("link_down")
    wait_until(lambda: named() == alarms() == {("link_flapping", "rxe1/1")}, "the flaps to show everywhere")
    assert "port.errors rxe1/1" in verbena("check", *options, "--format", "slurm", status=1).stdout
