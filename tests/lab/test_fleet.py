"""History and pairwise tests on the real kernel's Soft-RoCE."""

import json
from pathlib import Path

import pytest

from support.agent import Agent
from support.processes import run
from support.resources import counts_bytes
from support.secret import write_secret
from support.waiting import wait_until

QUICK = '[history]\nperiod = "500ms"\n'
PATIENT = ["--interval", "500ms", "--timeout", "60s"]
JOB = Path("/sys/fs/cgroup/system.slice/slurmstepd.scope/job_9191")


@pytest.mark.sets_link_down(order=2)
def test_history_names_the_job_on_a_link_that_went_down(verbena, spawn, hold, open_tmp):
    holder = hold("rxe1", qps=1)
    JOB.mkdir(parents=True, exist_ok=True)
    try:
        (JOB / "cgroup.procs").write_text(str(holder.pid))
        agent = Agent(spawn, verbena, "--state-dir", open_tmp, "--boot-grace", "0", *PATIENT, config=QUICK)

        def recorded(part, test):
            return wait_until(lambda: [each for each in agent.json("/api/history?job=9191")[part] if test(each)], part, interval=0.5)[0]

        wait_until((open_tmp / "history.db").exists)
        recorded("ports", lambda port: port["state"] == "active" and port["retransmits_per_second"] is not None)
        run("ip", "link", "set", "eth1", "carrier", "off")
        alarm = recorded("events", lambda event: event["name"] == "link_down")
        assert (alarm["device"], alarm["state"], alarm["jobs"]) == ("rxe1", "firing", ["slurm:9191"])

        (rail,) = verbena.json("fleet", agent.url, "--job", "9191", "--timeout", "60s")["job"]["rails"]
        idle = 0 if counts_bytes() else None
        assert (rail["device"], rail["throughput"]["value"], rail["retransmits"]["value"]) == ("rxe1", idle, 0)
    finally:
        run("ip", "link", "set", "eth1", "carrier", "on")
        holder.stop()
        JOB.rmdir()
        wait_until(lambda: "ACTIVE" in Path("/sys/class/infiniband/rxe1/ports/1/state").read_text(), "rxe1")


def test_a_full_disk_costs_only_history(verbena, spawn, open_tmp):
    run("mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", open_tmp)
    try:
        run("dd", "if=/dev/zero", f"of={open_tmp}/filler", "bs=4k", status=1)
        agent = Agent(spawn, verbena, "--state-dir", open_tmp, *PATIENT, config=QUICK)
        agent.process.wait_for_output("history: not recording.*full")
        agent.wait_for_metrics(lambda found: found.value("verbena_history_up") == 0)
        agent.wait_for_metrics(lambda found: found.value("verbena_port_up", device="rxe0") == 1)
        (open_tmp / "filler").unlink()
        agent.process.wait_for_output("history: recording again")
        assert agent.json("/api/history")["events"][0]["state"] == "started"
        assert agent.process.stop() == 0
    finally:
        run("umount", "--lazy", open_tmp)


def test_pairwise_measures_each_rail_over_verbs(verbena, spawn, open_tmp):
    key = write_secret(open_tmp / "key", "0123456789abcdef0123456789abcdef")
    servers = [spawn(*verbena.command("serve", "--listen", "198.51.100.1:0", "--key-file", key)) for _ in range(2)]
    addresses = [server.wait_for_output(r"listening on (\S+:\d+)")[1] for server in servers]
    sent = Path("/sys/class/infiniband/rxe1/ports/1/hw_counters/sent_pkts")
    before = int(sent.read_text())
    options = ["--key-file", key, "--size", "64KiB", "--duration", "50ms", "--timeout", "60s", "-o", "-"]
    test = json.loads(verbena("pairwise", *addresses, *options).stdout)
    assert (test["transport"], test["rails"]) == ("verbs", ["rxe0/1", "rxe1/1"])
    assert [(result["note"], result["bytes_per_second"] > 0) for result in test["results"]] == [("", True)] * 4
    assert int(sent.read_text()) > before


def test_pairwise_leaves_out_a_management_port(verbena, spawn, open_tmp):
    """The servers see rxe1 as the slower port, and it has the default route."""
    key = write_secret(open_tmp / "key", "0123456789abcdef0123456789abcdef")
    (open_tmp / "rate").write_text("1 Gb/sec (1X SDR)\n")
    script = f'mount --bind {open_tmp}/rate /sys/class/infiniband/rxe1/ports/1/rate; exec "$@"'
    serve = verbena.command("serve", "--listen", "198.51.100.1:0", "--key-file", key)
    run("ip", "route", "add", "default", "dev", "eth1")
    try:
        servers = [spawn("unshare", "-m", "sh", "-ec", script, "-", *serve) for _ in range(2)]
        addresses = [server.wait_for_output(r"listening on (\S+:\d+)")[1] for server in servers]
    finally:
        run("ip", "route", "del", "default", "dev", "eth1")
    options = ["--key-file", key, "--size", "64KiB", "--duration", "10ms", "--timeout", "60s", "-o", "-"]
    assert json.loads(verbena("pairwise", *addresses, *options).stdout)["rails"] == ["rxe0/1"]
    assert json.loads(verbena("pairwise", *addresses, *options, "--device", "rxe1").stdout)["rails"] == ["rxe1/1"]
