"""The agent on a real kernel."""

import contextlib
import signal
import time
from pathlib import Path

import pytest

from support.agent import Agent, Webhook
from support.processes import run
from support.resources import remove_cgroup
from support.waiting import wait_until

# Emulation on a busy host can starve a read for longer than the default timeout.
CONFIG = """
[source]
timeout = "1m"
[agent]
interval = "500ms"
owners_interval = "500ms"
[alarms]
boot_grace = "0"
[alarms.resource_leak]
objects = 10
window = "2s"
"""


@pytest.fixture(scope="module")
def webhook():
    with Webhook() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def agent(verbena, module_spawn, webhook):
    return Agent(module_spawn, verbena, "--webhook", webhook.url, config=CONFIG)


@contextlib.contextmanager
def slurm_job(number):
    """Yields the job's cgroup, and the words that start a command in it."""
    job = Path(f"/sys/fs/cgroup/agent-test.slice/slurmstepd.scope/job_{number}")
    job.mkdir(parents=True)
    for parent in (job.parents[2], job.parents[1], job.parent):
        (parent / "cgroup.subtree_control").write_text("+rdma")
    try:
        yield job, ("sh", "-c", f'echo $$ > {job}/cgroup.procs && exec "$@"', "sh")
    finally:
        for folder in (job, job.parent, job.parents[1]):
            remove_cgroup(folder)


def test_traffic_shows_in_the_rates(agent, spawn):
    def sent_rate(metrics, device):
        return metrics.value("verbena_port_transmit_packets_per_second", device=device)

    before = agent.wait_for_metrics(lambda metrics: sent_rate(metrics, "rxe0") == 0, "an idle port")
    server = spawn("rping", "-s", "-a", "198.51.100.1", "-p", "7501")
    wait_until(lambda: "LISTEN" in run("rdma", "resource", "show", "cm_id").stdout, "rping to listen")
    client = spawn("rping", "-c", "-a", "198.51.100.1", "-p", "7501")
    busy = agent.wait_for_metrics(lambda metrics: (sent_rate(metrics, "rxe0") or 0) > 20, "traffic")
    client.stop()
    server.stop()
    assert sent_rate(busy, "rxe1") == 0
    counted = int(Path("/sys/class/infiniband/rxe0/ports/1/hw_counters/sent_pkts").read_text())
    totals = [metrics.value("verbena_port_transmit_packets_total", device="rxe0") for metrics in (before, busy)]
    assert totals[0] < totals[1] <= counted


def test_a_leaking_process_is_named_and_a_steady_one_is_not(agent, spawn, tool, hold):
    with slurm_job(777) as (job, in_job):
        hold("rxe1", mrs=40, name="steady")
        leaker = spawn(*in_job, tool("hold"), "rxe1", "--leak", 10, "--name", "leaky")
        alarm = agent.wait_for_alarm("resource_leak", device="rxe1")
        assert alarm["owner"] == {"pid": leaker.pid, "command": "leaky", "job": "slurm:777", "module": None}
        assert len(agent.alarms()) == 1

        def held_by_job(metrics):
            return metrics.value("verbena_job_resources", device="rxe1", job_id="slurm:777", kind="mr")

        def adds_up(metrics):
            return held_by_job(metrics) == metrics.value("verbena_resources", device="rxe1", kind="mr") - 40

        # Counts and owners are read one after the other, so they agree only while nothing changes.
        leaker.send_signal(signal.SIGSTOP)
        metrics = agent.wait_for_metrics(adds_up, "the job's and the device's counts to agree")
        held = held_by_job(metrics)
        assert held >= 10 and "leaky" not in metrics.text

        (job / "rdma.max").write_text(f"rxe1 hca_object={int(held)}")
        assert agent.wait_for_alarm("resource_limit", device="rxe1")["owner"]["job"] == "slurm:777"
    agent.wait_for_no_alarm()
    # The kernel frees a context some time after its objects.
    agent.wait_for_metrics(lambda it: not it.series("verbena_job_resources", job_id="slurm:777"), "the job to go")


def test_a_renamed_device_keeps_its_identity(agent, webhook):
    events = len(webhook.accepted)
    run("rdma", "dev", "set", "rxe1", "name", "rail1")
    try:
        metrics = agent.wait_for_metrics(lambda seen: seen.value("verbena_port_up", device="rail1") == 1)
        assert not metrics.series("verbena_port_up", device="rxe1")
    finally:
        run("rdma", "dev", "set", "rail1", "name", "rxe1")
    agent.wait_for_metrics(lambda seen: seen.value("verbena_port_up", device="rxe1") == 1)
    assert [event for event in webhook.accepted[events:] if event["state"] == "firing"] == []


@pytest.mark.sets_link_down(order=3)
def test_a_link_taken_down_alarms_at_the_next_sample(agent, webhook):
    def down(metrics):
        return metrics.value("verbena_port_up", device="rxe0") == 0

    events = len(webhook.accepted)
    run("lab-link", "down")
    try:
        metrics = agent.wait_for_metrics(down, "the link to show down")
        assert metrics.value("verbena_alarms_firing", rule="link_down", device="rxe0") == 1
    finally:
        run("lab-link", "up")

    def told():
        return [(e["device"], e["state"]) for e in webhook.accepted[events:] if e["rule"] == "link_down"]

    wait_until(lambda: len(told()) >= 2, "both events")
    assert told() == [("rxe0", "firing"), ("rxe0", "resolved")]


def test_the_agent_samples_on_after_the_clock_is_set_back(spawn, verbena):
    watching = Agent(spawn, verbena, config=CONFIG)
    watching.wait_for_samples(1)
    time.clock_settime(time.CLOCK_REALTIME, time.time() - 3600)
    try:
        before = watching.metrics().value("verbena_agent_samples_total")
        assert watching.wait_for_samples(3).value("verbena_agent_samples_total") >= before + 3
    finally:
        time.clock_settime(time.CLOCK_REALTIME, time.time() + 3600)
