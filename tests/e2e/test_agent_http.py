"""The agent's HTTP server: access, TLS, and clients that misbehave."""

import contextlib
import http.client
import json
import os
import select
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import sysfs
from support.agent import Agent, fetch
from support.secret import write_secret
from support.tls import make_certificate
from support.waiting import DEADLINE_S, wait_until

API = ("/api/alarms", "/api/snapshot", "/api/history")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return sysfs.write_tree(tmp_path_factory.mktemp("root"), sysfs.node(2))


@pytest.fixture(scope="module")
def agent(verbena, module_spawn, root):
    return Agent(module_spawn, verbena, "--root", root)


@pytest.fixture(scope="module", autouse=True)
def dripping(agent):
    """A client that never ends its request. It starts before the other tests, so that its wait costs little."""
    with connect(agent) as client:
        client.sendall(b"GET /metrics HTTP/1.1\r\nX-Slow: ")
        yield client


def connect(agent):
    return socket.create_connection(("127.0.0.1", agent.port), timeout=DEADLINE_S)


def status_of(agent, request):
    """The status that a raw request gets, or None if the connection is just closed."""
    with connect(agent) as client, contextlib.suppress(ConnectionError):
        client.sendall(request)
        answer = client.recv(64)
        return int(answer.split()[1]) if answer else None
    return None


def test_routes(agent):
    assert agent.get("/healthz") == "ok\n"
    assert agent.json("/api/alarms")["alarms"] == []
    assert len(agent.json("/api/snapshot")["devices"]) == 2
    for path in ("/", "/api/nothing", "/metrics/../api/snapshot", "/api/history"):
        status, text = fetch(agent.url + path)
        assert (status, json.loads(text)["format"]) == (404, 1)
    assert "--state-dir" in text


def test_one_connection_serves_many_requests(agent):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", agent.port, timeout=DEADLINE_S)) as client:
        for method, path in (("GET", "/api/snapshot"), ("HEAD", "/metrics"), ("GET", "/metrics")):
            client.request(method, path)
            reply = client.getresponse()
            assert (reply.status, reply.will_close, bool(reply.read())) == (200, False, method == "GET")
        assert reply.headers["Content-Type"].startswith("text/plain; version=0.0.4")


BAD_REQUESTS = {
    "post": (b"POST /metrics HTTP/1.1\r\nHost: x\r\nContent-Length: 0\r\n\r\n", {405}),
    "huge-body": (b"GET /metrics HTTP/1.1\r\nHost: x\r\nContent-Length: 99999999999\r\n\r\n", {413}),
    "chunked": (b"GET /metrics HTTP/1.1\r\nHost: x\r\nTransfer-Encoding: chunked\r\n\r\n", {413}),
    "long-path": (b"GET /" + b"a" * 100_000 + b" HTTP/1.1\r\n\r\n", {414, None}),
    "long-header": (b"GET /metrics HTTP/1.1\r\nX: " + b"a" * 100_000 + b"\r\n\r\n", {431, None}),
    "many-headers": (b"GET /metrics HTTP/1.1\r\n" + b"X: y\r\n" * 10_000 + b"\r\n", {431, None}),
    "no-colon": (b"GET /metrics HTTP/1.1\r\nnonsense\r\n\r\n", {400, None}),
    "version": (b"GET /metrics HTTP/9.9\r\n\r\n", {400, 505, None}),
    "binary": (b"\x16\x03\x01\xff\xfe\r\n\r\n", {400, None}),
}


@pytest.mark.parametrize("name", BAD_REQUESTS)
def test_a_bad_request_is_refused(agent, name):
    request, statuses = BAD_REQUESTS[name]
    assert status_of(agent, request) in statuses
    assert agent.metrics().value("verbena_port_up", device="mlx5_0") == 1


def test_a_crowd_of_stalled_clients_costs_no_scrape_and_no_thread(verbena, spawn, root):
    agent = Agent(spawn, verbena, "--root", root)
    with contextlib.ExitStack() as stack:
        for index in range(400):
            client = stack.enter_context(connect(agent))
            client.sendall(b"GET /metr" if index % 2 else b"GET /api/snapshot HTTP/1.1\r\nHost: x\r\n\r\n")
        assert agent.metrics().value("verbena_port_up", device="mlx5_0") == 1
        assert len(os.listdir(f"/proc/{agent.process.pid}/task")) < 20
        assert agent.process.stop() == 0


def test_parallel_api_requests_are_all_answered(agent):
    with ThreadPoolExecutor(8) as pool:
        snapshots = list(pool.map(agent.json, ["/api/snapshot"] * 24))
    assert {len(snapshot["devices"]) for snapshot in snapshots} == {2}


def test_a_token_guards_the_api_and_can_be_rotated(verbena, spawn, root, tmp_path):
    write_secret(tmp_path / "token", b"\xef\xbb\xbffirst\r\n")
    config = f'[agent]\ntoken_file = "{tmp_path}/token"\n'
    agent = Agent(spawn, verbena, "--root", root, "--state-dir", tmp_path, config=config, token="first")
    for path in API:
        assert [fetch(agent.url + path, token)[0] for token in (None, "firs", "firstfirst")] == [401] * 3
    assert fetch(agent.url + "/api/alarms", "first")[0] == 200
    assert [fetch(agent.url + path)[0] for path in ("/metrics", "/healthz")] == [200, 200]

    write_secret(tmp_path / "token", "second")
    agent.reload(config + "metrics_need_token = true\n")
    wait_until(lambda: fetch(agent.url + "/api/alarms", "first")[0] == 401, "the old token to lapse")
    assert [fetch(agent.url + "/metrics", token)[0] for token in (None, "second")] == [401, 200]
    assert fetch(agent.url + "/healthz")[0] == 200


def test_tls_and_a_new_certificate(verbena, spawn, root, tmp_path):
    certificate, key = make_certificate(tmp_path)
    options = ("--root", root, "--tls-cert-file", certificate, "--tls-key-file", key)
    agent = Agent(spawn, verbena, *options, tls=ssl.create_default_context(cafile=certificate))
    assert agent.url.startswith("https://")
    assert agent.json("/api/snapshot")["format"] == 1

    key.write_bytes(make_certificate(tmp_path, "other")[1].read_bytes())
    assert "not a matching pair" in agent.reload()
    assert agent.get("/healthz") == "ok\n"

    make_certificate(tmp_path)
    assert agent.reload() == "settings reloaded"
    renewed = ssl.create_default_context(cafile=certificate)
    wait_until(lambda: fetch(agent.url + "/healthz", tls=renewed)[0] == 200, "the new certificate")


def test_a_request_that_drips_is_cut_off(dripping):
    def is_cut_off():
        with contextlib.suppress(ConnectionError):
            dripping.send(b"a")
            return select.select([dripping], [], [], 0)[0] and dripping.recv(64) == b""
        return True

    wait_until(is_cut_off, "the server to hang up")
