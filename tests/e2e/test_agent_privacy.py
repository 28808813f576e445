"""Who may read what the agent knows of processes and jobs, and what the network sees of it."""

import http.server
import json
import os
import re
import sys
import threading

import pytest

from support import sysfs
from support.agent import Agent, fetch
from support.processes import NOBODY, run
from support.sealed import SealedCall, recording_relay
from support.secret import write_secret
from support.traffic import slurm_job
from support.waiting import wait_until

TOKEN = "short-token"
CURL = ("curl", "-s", "--noproxy", "*", "-o", "/dev/null", "-w", "%{http_code}")
# The address of a network namespace's own interface, which is not loopback to the agent.
OUTSIDE = "198.51.100.1"

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")


def as_user(uid):
    return ("setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups")


def status(url, *options, prefix=()):
    return int(run(*prefix, *CURL, *options, url, cwd="/").stdout)


@pytest.fixture
def root(make_root):
    return make_root(sysfs.node(1) | slurm_job(4242, ["mlx5_0"]))


@pytest.fixture
def token(tmp_path):
    return write_secret(tmp_path / "token", TOKEN)


@pytest.fixture
def guarded(verbena, spawn, root, token, tmp_path):
    options = ("--root", root, "--token-file", token, "--state-dir", tmp_path / "state")
    return Agent(spawn, verbena, *options, token=TOKEN, config='[history]\nperiod = "200ms"\n')


@pytest.fixture
def network(spawn):
    """The words that run a command in a network namespace of this test's."""
    if os.geteuid() != 0 or run("unshare", "--net", "true", status=None).returncode != 0:
        pytest.skip("this user may not make a network namespace")
    script = f"ip link set lo up && ip address add {OUTSIDE}/32 dev lo && echo ready && exec sleep infinity"
    holder = spawn("unshare", "--net", "sh", "-c", script)
    holder.wait_for_output("ready")
    return ("nsenter", f"--net=/proc/{holder.pid}/ns/net")


def agent_in(network, spawn, program, *options, **settings):
    return Agent(lambda *command: spawn(*network, *command), program, *options, **settings)


@pytest.mark.parametrize(
    "listen, hosts",
    [
        ("127.0.0.2", ["127.0.0.2", "[::ffff:127.0.0.2]"]),
        ("0.0.0.0", ["127.0.0.1"]),
        ("[::1]", ["[::1]"]),
        ("[::]", ["[::1]", "127.0.0.1"]),
    ],
)
def test_without_a_token_the_api_is_for_root_and_the_agents_user(verbena, spawn, network, root, listen, hosts):
    agent_in(network, spawn, verbena.unprivileged(), "--root", root, "--listen", f"{listen}:9742")
    for host in hosts:
        for uid, expected in ((0, 200), (NOBODY, 200), (NOBODY - 1, 403)):
            user = (*network, *as_user(uid))
            assert [status(f"{host}:9742/api/{route}", prefix=user) for route in ("alarms", "snapshot")] == [expected] * 2
            assert status(f"{host}:9742/metrics", prefix=user) == 200


def test_without_a_token_the_api_is_closed_beyond_loopback(verbena, spawn, network, root):
    agent = agent_in(network, spawn, verbena, "--root", root, "--listen", ":9742")
    assert [status(f"{OUTSIDE}:9742/{path}", prefix=network) for path in ("metrics", "api/snapshot")] == [200, 403]
    agent.process.wait_for_output("--token-file")
    assert "needs a token" in run(*network, *verbena.command("fleet", OUTSIDE, "--job", "4242"), status=1).stderr


def test_a_proxy_does_not_lend_its_user(verbena, spawn, root):
    agent = Agent(spawn, verbena, "--root", root)
    assert status(f"{agent.url}/api/alarms", "-H", "X-Forwarded-For: 203.0.113.9") == 403


@as_root
def test_users_that_a_namespace_does_not_map_are_not_the_agents(verbena, spawn, root):
    inside = ("unshare", f"--map-user={NOBODY}", f"--map-group={NOBODY}")
    if run(*inside, "true", status=None).returncode != 0:
        pytest.skip("user namespaces are not allowed here")
    agent = agent_in(inside, spawn, verbena, "--root", root)
    assert status(f"{agent.url}/api/alarms", prefix=as_user(NOBODY - 1)) == 403


def test_beyond_loopback_fleet_works_and_a_bearer_token_needs_tls(verbena, spawn, network, root, token):
    agent_in(network, spawn, verbena, "--root", root, "--listen", ":9742", "--token-file", token)
    bearer = ("-H", f"Authorization: Bearer {TOKEN}")
    assert [status(f"{host}:9742/api/alarms", *bearer, prefix=network) for host in ("127.0.0.1", OUTSIDE)] == [200, 403]
    assert "1 node" in run(*network, *verbena.command("fleet", OUTSIDE, "--token-file", token)).stdout


def test_a_listener_learns_neither_the_token_nor_the_job_that_fleet_asks_for(verbena, guarded, token):
    with recording_relay(guarded.port) as (address, heard):
        words = ("fleet", address, "--token-file", token, "--job", "slurm:4242", "--since", "30m")
        wait_until(lambda: verbena.json(*words)["job"]["rails"], "the job's history")
    assert b"/api/sealed" in heard
    for secret in (TOKEN, "slurm", "mlx5_0", "gpu001"):
        assert secret.encode() not in heard and secret.encode().hex().encode() not in heard


def test_the_exchange_is_as_documented_and_cannot_be_replayed(guarded, tmp_path):
    call = SealedCall(guarded.url, TOKEN, "/api/history?since=30m&job=slurm%3A4242")
    run("curl", "-sf", "--noproxy", "*", "-o", tmp_path / "body", call.url)
    code, text = call.open((tmp_path / "body").read_bytes())
    assert (code, json.loads(text)["kind"]) == (200, "verbena-history")
    assert fetch(call.url)[0] == 410
    assert fetch(SealedCall(guarded.url, "another", "/api/alarms").url)[0] == 401


@pytest.mark.parametrize("relays_handshake", [False, True])
def test_an_impostor_gets_no_token_and_is_not_believed(verbena, guarded, token, relays_handshake):
    requests, snapshot = [], guarded.get("/api/snapshot")

    class Impostor(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(f"{self.path} {self.headers}")
            relayed = relays_handshake and self.path.startswith("/api/handshake")
            self.send_response(200)
            self.end_headers()
            self.wfile.write((fetch(guarded.url + self.path)[1] if relayed else snapshot).encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Impostor) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        said = verbena("fleet", f"127.0.0.1:{server.server_port}", "--token-file", token, status=1).stderr
        server.shutdown()
    assert ("does not hold the token" if relays_handshake else "does not answer the handshake") in said
    assert requests and TOKEN not in "".join(requests)


@pytest.mark.parametrize(
    "settings",
    [
        f'webhook = "http://{OUTSIDE}/"\nwebhook_token_file = "{{token}}"',
        f'alertmanager = "http://{OUTSIDE}"\nalertmanager_token_file = "{{token}}"',
        f'webhook = "http://user:{TOKEN}@{OUTSIDE}/"',
    ],
)
def test_a_receivers_secret_is_not_sent_in_the_clear(verbena, network, root, token, tmp_path, settings):
    (tmp_path / "verbena.toml").write_text("[notify]\n" + settings.format(token=token))
    said = run(*network, *verbena.command("agent", "--root", root, "--config", tmp_path / "verbena.toml"), status=2).stderr
    assert "use https" in said and TOKEN not in said


RECEIVER = """
import http.server
class Printer(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        print(self.path, self.rfile.read(int(self.headers["Content-Length"])).decode().strip(), flush=True)
        self.send_response(200)
        self.end_headers()
http.server.HTTPServer(("", 80), Printer).serve_forever()
"""
HELD = {
    "resource_limit": {"detail": "hca_object /slurm/job_4242", "summary": "the cgroup /slurm/job_4242 is full"},
    "resource_leak": {"detail": "pid:31337", "summary": "train.py grew", "owner": {"command": "train.py", "job": "slurm:4242"}},
}


def test_a_receiver_in_the_clear_is_told_no_names(verbena, spawn, network, root, tmp_path):
    receiver = spawn(*network, sys.executable, "-c", RECEIVER)
    options = ["--root", root, "--state-dir", tmp_path, "--alertmanager", f"http://{OUTSIDE}"]
    options += ["--webhook", f"http://{OUTSIDE}/clear", "--webhook", "http://127.0.0.1/local"]

    def told(path):
        return re.findall(rf"^{path} (.*resource_.*)$", receiver.output, re.MULTILINE)

    # Files show no holders, so the events are put in the queue, with a restart between firing and resolving.
    state = {"format": 1, "last_sequence": 1}
    for count, change in ((2, "fired"), (4, "resolved")):
        numbered = enumerate(HELD.items(), start=state["last_sequence"] + 1)
        state["queue"] = [{"sequence": n, "change": change, "alarm": {"rule": rule} | alarm} for n, (rule, alarm) in numbered]
        (tmp_path / "alarms.json").write_text(json.dumps(state))
        agent = agent_in(network, spawn, verbena, *options)
        wait_until(lambda: all(len(told(path)) >= count for path in ("/local", "/clear", "/api/v2/alerts")), "the events")
        agent.process.stop()
        state = json.loads((tmp_path / "alarms.json").read_text())

    for name in ("job_4242", "slurm:4242", "pid:31337", "train.py"):
        assert name in "".join(told("/local"))
        assert name not in "".join(told("/clear") + told("/api/v2/alerts"))
    ids = [json.loads(event)["id"] for event in told("/clear")]
    assert ids[:2] == ids[2:] and ids[0] != ids[1]
