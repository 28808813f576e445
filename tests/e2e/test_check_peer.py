"""`verbena check --peer` on loopback, with every device excluded. RDMA paths are tested in the lab."""

import os

import pytest

from support.preflight import failed, with_status
from support.waiting import free_port


@pytest.fixture
def check(verbena):
    return lambda *options, program=verbena, status=0: program.json(
        "check", "--exclude", "*", "--only", "peer", *options, status=status
    )


def test_a_plain_peer_is_pinged(check):
    assert set(with_status(check("--peer", "127.0.0.1"), "pass")) == {("peer.reach", "127.0.0.1")}


def test_an_ordinary_user_pings_or_is_told_how(check, verbena):
    document = check("--peer", "127.0.0.1", program=verbena.unprivileged(), status=(0, 3))
    finding = with_status(document, "pass", "unknown")["peer.reach", "127.0.0.1"]
    assert "answered" in finding["observed"] or "ping_group_range" in finding["remedy"]


def test_a_port_with_no_server_fails(check):
    peer = f"127.0.0.1:{free_port()}"
    assert "verbena serve" in failed(check("--peer", peer, status=1))["peer.reach", peer]["remedy"]


def test_tcp_alone_fails_and_so_does_another_key(check, verbena, spawn, tmp_path):
    for name in ("key", "other"):
        (tmp_path / name).touch(mode=0o600)
        (tmp_path / name).write_text(os.urandom(16).hex())
    server = spawn(verbena, "serve", "--listen", "127.0.0.1:0", "--key-file", tmp_path / "key")
    peer = server.wait_for_output(r"listening on (\S+:\d+)")[1]
    document = check("--peer", peer, "--key-file", tmp_path / "key", status=1)
    assert set(with_status(document, "pass")) == {("peer.reach", peer)}
    assert set(failed(document)) == {("peer.rdma", peer)}
    document = check("--peer", peer, "--key-file", tmp_path / "other", status=1)
    assert "--key-file" in failed(document)["peer.reach", peer]["remedy"]
