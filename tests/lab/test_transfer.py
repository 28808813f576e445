"""Transfers on Soft-RoCE or software iWARP, as an ordinary user under real limits."""

import json
import os
import re
from pathlib import Path

import pytest

from support import VERBENA
from support.processes import run
from support.resources import remove_cgroup
from support.transfer import Serve, make_file
from support.waiting import wait_until

ADDRESS = "198.51.100.1"
TRANSPORT = os.environ.get("VERBENA_LAB_TRANSPORT", "rxe")
FIRST, SECOND = f"{TRANSPORT}0", f"{TRANSPORT}1"
KIB, MIB = 1 << 10, 1 << 20
SIZE = 2 * MIB + 200 * KIB
CGROUPS = Path("/sys/fs/cgroup")

# The limit, and where the bytes go and why. A rail needs four objects before any fragment, and librdmacm one more.
OBJECTS = 4 if TRANSPORT == "rxe" else 5
LIMITS = {
    "memlock=0": ("tcp_bytes", "memlock"),
    f"memlock={64 * KIB}": ("copied_bytes", "memlock"),
    f"memlock={MIB}": ("rdma_bytes", "memlock"),
    "hca_handle=0": ("tcp_bytes", "cgroup"),
    f"hca_object={OBJECTS - 1}": ("tcp_bytes", "cgroup"),
    f"hca_object={OBJECTS}": ("copied_bytes", "cgroup"),
}


@pytest.fixture
def under():
    """under("hca_object=5") is the words that start a command under that limit, in a cgroup of its own."""
    control = CGROUPS / "cgroup.subtree_control"
    had_rdma = "rdma" in control.read_text()
    control.write_text("+rdma")
    groups = []

    def words(limit, devices=(FIRST, SECOND)):
        if limit is None or limit.startswith("memlock"):
            return ["prlimit", f"--{limit or 'memlock=unlimited'}"]
        groups.append(CGROUPS / f"transfer{len(groups)}")
        groups[-1].mkdir()
        for device in devices:
            (groups[-1] / "rdma.max").write_text(f"{device} {limit}")
        return ["sh", "-c", f'echo $$ >{groups[-1]}/cgroup.procs && exec "$@"', "sh"]

    yield words
    for group in groups:
        remove_cgroup(group)
    if not had_rdma:
        control.write_text("-rdma")


def counts(verbena):
    return verbena.json("res", "--device", FIRST)["devices"][0]["counts"]


@pytest.fixture(scope="module")
def at_rest(verbena):
    return counts(verbena)


@pytest.mark.skipif("portable" in VERBENA.parent.name, reason="the portable build has no unit tests")
def test_the_suite_passes_over_verbs(tool):
    done = tool("transfer_test")("--gtest_filter=*/verbs", env={"VERBENA_RDMA_ADDRESS": ADDRESS}, timeout=300)
    assert int(re.search(r"PASSED +\] (\d+)", done.stdout)[1]) >= 15 and "SKIPPED" not in done.stdout


@pytest.mark.parametrize("limited", ["sender", "receiver", "sender receiver"])
@pytest.mark.parametrize("limit", LIMITS)
def test_a_file_arrives_under_a_limit(under, spawn, verbena, open_tmp, at_rest, limit, limited):
    user = verbena.unprivileged()
    serve = Serve(spawn, user, open_tmp, host=ADDRESS, prefix=under(limit if "receiver" in limited else None))
    path = make_file(open_tmp / "file", SIZE)
    command = user.command("send", path, *serve.target, "--json")
    report = json.loads(run(*under(limit if "sender" in limited else None), *command).stdout)

    assert (serve.folder / "file").read_bytes() == path.read_bytes()
    way, reason = LIMITS[limit]
    assert report[way] == report["bytes"] == SIZE, report
    sides = {downgrade["side"] for downgrade in report["downgrades"]}
    assert sides and sides <= set(limited.split()), report
    for downgrade in report["downgrades"]:
        assert downgrade["reason"] == reason
        assert {"memlock": "ulimit -l", "cgroup": "rdma.max"}[reason] in downgrade["message"]
    # On iWARP, librdmacm keeps a device open for as long as the server runs.
    kept = {} if TRANSPORT == "rxe" else {"ctx": at_rest["ctx"]}
    wait_until(lambda: counts(verbena) | kept == at_rest, "all to be given back")
    assert serve.process.stop() == 0


def test_nothing_is_left_once_the_servers_have_ended(verbena, at_rest):
    wait_until(lambda: counts(verbena) == at_rest, "all to be given back")


def test_a_limit_on_one_device_leaves_the_other_rail(under, spawn, verbena, open_tmp):
    serve = Serve(spawn, verbena, open_tmp, host=ADDRESS, prefix=under("hca_handle=0", [FIRST]))
    report = verbena.json("probe", *serve.target, "--test", "bandwidth", "--size", "256KiB", "--count", "2")
    assert [(rail["device"], rail["bytes"]) for rail in report["rails"]] == [(SECOND, 512 * KIB)]
    assert [(each["side"], each["reason"], each["to"]) for each in report["downgrades"]] == [("receiver", "cgroup", "fewer_rails")]


def test_transport_verbs_fails_with_the_limit_rather_than_use_tcp(spawn, verbena, open_tmp):
    serve = Serve(spawn, verbena.unprivileged(memlock=0), open_tmp, host=ADDRESS)
    failed = verbena("probe", *serve.target, status=1)
    assert "At the peer (memlock)" in failed.stderr and "ulimit -l" in failed.stderr


def test_probe_takes_the_rail_that_is_chosen(spawn, verbena, open_tmp):
    serve = Serve(spawn, verbena, open_tmp, host=ADDRESS)
    gid_type = "roce_v2" if TRANSPORT == "rxe" else None
    for choice, device, address in [
        ((), FIRST, ADDRESS),
        (("--device", SECOND, "--port", "1", "--traffic-class", "104"), SECOND, "203.0.113.1"),
        (("--source", "203.0.113.1"), SECOND, "203.0.113.1"),
    ]:
        report = verbena.json("probe", *serve.target, "--size", "128KiB", "--count", "4", *choice)
        assert (report["rdma_bytes"], report["downgrades"]) == (512 * KIB, [])
        assert report["latency_us"]["p50"] > 0
        assert [rail["device"] for rail in report["rails"] if rail["bytes"] > 0] == ([device] if choice else [FIRST, SECOND])
        for rail in (report["path"]["sender"], report["path"]["receiver"]):
            assert (rail["device"], rail["address"], rail["gid_type"]) == (device, address, gid_type)
    assert f"there are {FIRST}, {SECOND}" in verbena("probe", *serve.target, "--device", "mlx5_0", status=1).stderr
    assert "no port 2" in verbena("probe", *serve.target, "--device", FIRST, "--port", "2", status=1).stderr


def test_a_full_disk_leaves_no_partial_file(spawn, verbena, open_tmp):
    (open_tmp / "store").mkdir()
    run("mount", "-t", "tmpfs", "-o", "size=1M", "tmpfs", open_tmp / "store")
    try:
        serve = Serve(spawn, verbena, open_tmp, host=ADDRESS)
        path = make_file(open_tmp / "file", 6 * MIB)
        for source, options in [(path, {}), ("-", {"input": "x" * 6 * MIB})]:
            failed = verbena("send", source, *serve.target, "--name", "file", status=1, **options)
            assert "No space left on device" in failed.stderr
            assert serve.names() == [] and serve.open_files() == []
    finally:
        run("umount", "--lazy", open_tmp / "store")
