"""Who is sending and who is stuck, with real programs on the real kernel's Soft-RoCE."""

import itertools
import signal
import sys
from pathlib import Path

import pytest

from support.agent import Agent
from support.processes import run
from support.resources import ADDRESS, CGROUPS, in_cgroup, remove_cgroup
from support.waiting import wait_until

JOB = "system.slice/slurmstepd.scope/job_5151"
SENT = Path("/sys/class/infiniband/rxe0/ports/1/hw_counters/sent_pkts")
PATIENT = ["--timeout", "60s"]
TCP_SINK = """import socket
listener = socket.create_server(("192.0.2.2", 40000))
print("ready", flush=True)
peer = listener.accept()[0]
while peer.recv(1 << 20): pass"""
TCP_SOURCE = """import socket
peer = socket.create_connection(("192.0.2.2", 40000))
while True: peer.sendall(bytes(1 << 20))"""


@pytest.fixture
def in_job():
    yield in_cgroup(JOB)
    remove_cgroup(CGROUPS / JOB)


def wait_for_listener(port):
    wait_until(lambda: f":{port:04X} " in "".join(path.read_text() for path in Path("/proc/net").glob("tcp*")))


def test_tells_who_sends_and_who_has_stopped(verbena, spawn, in_job, open_tmp):
    def start_pair(port):
        command = [*in_job, "nice", "ibv_rc_pingpong", *"-d rxe0 -g 1 -s 64 -e -n 1000000000 -p".split(), port]
        server = spawn(*command)
        wait_for_listener(port)
        return server, spawn(*command, ADDRESS)

    def report(test, *options):
        return wait_until(lambda: test(found := verbena.unprivileged().json("res", "--job", "5151", *PATIENT, *options)) and found)

    config = '[agent]\nowners_interval = "1s"\n[history]\nperiod = "1s"\n'
    agent = Agent(spawn, verbena, "--state-dir", open_tmp, "--interval", "1s", *PATIENT, config=config)
    start_pair(18601)
    server, client = start_pair(18602)
    (job,) = report(lambda found: [job for job in found["jobs"] if job["activity"]["moving_qps"] == 4])["jobs"]
    assert job["activity"]["state"] == "sending"
    for _ in range(3):
        agent.wait_for_samples(1)
        agent.wait_for_metrics(lambda found: found.value("verbena_job_queue_pairs", job_id="slurm:5151", activity="moving") == 4)

    client.send_signal(signal.SIGSTOP)
    named = report(lambda found: found["troubled_queue_pairs"], "--window", "1s")["troubled_queue_pairs"]
    peers = {qp["pid"]: qp["local_peer"] for qp in named}
    assert peers == {client.pid: f"ibv_rc_pingpong ({server.pid})", server.pid: f"ibv_rc_pingpong ({client.pid})"}
    agent.wait_for_metrics(lambda found: found.value("verbena_job_queue_pairs", job_id="slurm:5151", activity="stuck") == 2)

    def stuck_in_history():
        history = agent.json("/api/history?job=5151")
        return history if sum(event["state"] == "stuck" for event in history["events"]) == 2 else None

    assert wait_until(stuck_in_history, interval=0.5)["ports"][0]["senders"] == ["slurm:5151"]
    client.stop(signal.SIGKILL)


def test_names_a_queue_pair_in_error_with_its_peer(verbena, spawn):
    """The client is stopped with many writes under way, so that it outlasts the failure when its server dies."""

    def queue_pairs():
        return verbena.json("res", "--list", "qp", "--pid", client.pid, *PATIENT)["objects"]

    def start_pair():
        """Gives none if the client came before the server listened for the second time."""
        # Soft-RoCE takes the usual retry count of 7 to mean for ever.
        command = ["nice", "ib_write_bw", *"-d rxe0 -R --retry_count=6 -u 18 -s 8M -t 256 -F -D 600 -p".split(), port := next(ports)]
        server = spawn(*command)
        wait_until(lambda: f":{port} " in run("rdma", "res", "show", "cm_id").stdout)
        enough = int(SENT.read_text()) + 1000
        client = spawn(*command, ADDRESS)
        wait_until(lambda: client.poll() is not None or int(SENT.read_text()) > enough)
        return (server, client) if client.poll() is None else None

    ports = itertools.count(18603)
    server, client = wait_until(start_pair, "a pair that connects")
    client.send_signal(signal.SIGSTOP)
    server.stop(signal.SIGKILL)
    (listed,) = wait_until(lambda: [qp for qp in queue_pairs() if qp["state"] == "err"])

    (named,) = verbena.json("res", "--pid", client.pid, *PATIENT)["troubled_queue_pairs"]
    assert (named["trouble"], named["qp_number"], named["peer_address"]) == ("error", listed["qp_number"], ADDRESS)
    assert f"its peer is QP {listed['remote_qp_number']} at {ADDRESS}" in verbena("top", "--once", *PATIENT, env={"COLUMNS": 200}).stdout
    client.stop(signal.SIGKILL)


def test_notices_a_job_that_sends_over_tcp_and_loads_no_module_for_it(verbena, spawn, in_job):
    run("modprobe", "-r", "tcp_diag")
    assert verbena.json("res", *PATIENT)["tcp_jobs"] is None and not Path("/sys/module/tcp_diag").exists()
    run("modprobe", "tcp_diag")
    run("ip", "netns", "add", "far")
    try:
        setup = "link add near type veth peer name far netns far\naddress add 192.0.2.1/24 dev near\nlink set near up\n"
        run("ip", "-batch", "-", input=setup)
        run("ip", "-n", "far", "-batch", "-", input="address add 192.0.2.2/24 dev far\nlink set far up\n")
        sink = spawn("ip", "netns", "exec", "far", sys.executable, "-c", TCP_SINK)
        sink.wait_for_output("ready")
        source = spawn(*in_job, sys.executable, "-c", TCP_SOURCE)
        (job,) = wait_until(lambda: verbena.unprivileged().json("res", *PATIENT)["tcp_jobs"])
        assert (job["job"], job["busiest_peer"], job["connections"]) == ("slurm:5151", "192.0.2.2", 1)

        # With version 1 of cgroups, only the process's open files tell whose socket it is.
        hide = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /sys/fs/cgroup && exec "$@"', "-"]
        wait_until(lambda: "slurm:5151  sends" in run(*hide, verbena, "res", *PATIENT).stdout)
        source.stop()
        sink.stop()
    finally:
        run("ip", "link", "delete", "near", status=None)
        run("ip", "netns", "delete", "far")
