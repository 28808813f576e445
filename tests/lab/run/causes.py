"""`verbena run` names each fault of one node, made for real, as root with eBPF and as an ordinary user without."""

import itertools
import json

import pytest

from support.processes import changed, run, unprivileged
from support.resources import CGROUPS, in_cgroup, remove_cgroup
from support.waiting import wait_until

PORTS = itertools.count(18600)
FIRM = ("shown", "likely")


class Runner:
    """Runs a command under `verbena run`, and gives the report with the text for people beside it."""

    def __init__(self, verbena, folder, as_root):
        self.as_root = as_root
        self._verbena = verbena if as_root else verbena.unprivileged()
        self._report = folder / "report.json"

    def __call__(self, *command, status, within=()):
        done = run(*within, *self._verbena.command("run", "--report", self._report, "--", *command), status=status)
        print(done.stdout, done.stderr)
        report = json.loads(self._report.read_text())
        assert ("kernel view" not in [problem["subject"] for problem in report["problems"]]) == self.as_root, report
        return report | {"stdout": done.stdout, "stderr": done.stderr}

    def blames(self, report, cause, *words):
        verdict = report["verdict"] or {}
        assert (verdict.get("cause"), verdict.get("node")) == (cause, "lab1"), report
        assert verdict["certainty"] in FIRM
        for word in words:
            assert word in " ".join(report["stderr"].split())

    def saw_in_kernel(self, report, *words):
        if self.as_root:
            seen = " ".join(each["text"] for each in report["evidence"] if each["source"] == "kernel")
            assert report["verdict"]["certainty"] == "shown" and all(word in seen for word in words), report


@pytest.fixture(params=["root", "user"])
def runner(request, verbena, open_tmp):
    return Runner(verbena, open_tmp, request.param == "root")


@pytest.fixture
def root(verbena, open_tmp):
    return Runner(verbena, open_tmp, True)


def await_port(port, within=()):
    wait_until(lambda: run(*within, "ss", "-Hltn", f"sport = {port}").stdout, f"port {port}")


@pytest.fixture
def perftest(spawn):
    """Starts a server, and gives the words of its client."""

    def start(server="-d rxe0 -x 1", client="-d rxe0 -x 1"):
        common = ["ib_write_bw", "-F", "-s", "1M", "-n", 5, "-p", port := next(PORTS)]
        spawn(*common, *server.split())
        await_port(port)
        return [*common, *client.split(), "127.0.0.1"]

    return start


def test_a_healthy_run_has_no_verdict(runner, perftest):
    report = runner(*perftest(), status=0)
    assert (report["verdict"], report["others"], report["stderr"]) == (None, [], "")
    assert "BW average" in report["stdout"]


def test_nor_has_one_through_rdma_cm(root, spawn):
    words = ["rping", "-a", "198.51.100.1", "-p", port := next(PORTS), "-C", 3]
    spawn(*words, "-s")
    wait_until(lambda: f":{port} " in run("rdma", "res", "show", "cm_id", "state", "LISTEN").stdout, "rping to listen")
    assert root(*words, "-c", status=0)["verdict"] is None


def test_a_failure_after_healthy_rdma_is_not_blamed_on_it(runner, perftest):
    assert runner("sh", "-c", '"$@"; exit 3', "-", *perftest(), status=3)["verdict"] is None


def test_memlock(runner, perftest):
    limited = unprivileged(memlock=65536) if runner.as_root else ["prlimit", "--memlock=65536"]
    report = runner(*limited, *perftest(), status=1)
    runner.blames(report, "memlock", "64 KiB", "ulimit -l")
    runner.saw_in_kernel(report, "ibv_reg_mr on rxe0", "pinning 2 MiB")


@pytest.mark.parametrize("cap, call", [("hca_object=1", "ibv_reg_mr"), ("hca_handle=0", "ibv_open_device")])
def test_the_cgroup_limit(runner, perftest, cap, call):
    (CGROUPS / "cgroup.subtree_control").write_text("+rdma")
    enter = in_cgroup("watched")
    (CGROUPS / "watched/rdma.max").write_text(f"rxe0 {cap}")
    try:
        report = runner(*perftest(), status=1, within=enter)
    finally:
        remove_cgroup(CGROUPS / "watched")
    runner.blames(report, "cgroup_limit", cap, "/watched")
    runner.saw_in_kernel(report, call, cap)


def test_a_wrong_gid(runner, perftest):
    """Against a server with an IPv4 GID, perftest would stop before it asked the kernel."""
    report = runner(*perftest(server="-d rxe0 -x 0", client="-d rxe0 -x 9"), status=1)
    runner.blames(report, "gid")
    runner.saw_in_kernel(report, "ibv_modify_qp on rxe0/1", "GID index 9 is empty")
    assert report["verdict"]["device"] == "rxe0"


def test_no_route(runner, perftest):
    """rxe1 plays a peer in another subnet. Without its local route, this node takes that address for a stranger's."""
    local = "local 203.0.113.1 dev eth1 table local"
    words = perftest(server="-d rxe1 -x 1")
    with changed(f"ip link set eth0 arp on; ip route del {local}", f"ip link set eth0 arp off; ip route add {local}"):
        report = runner(*words, status=1)
    if not runner.as_root:
        # perftest has not yet printed its peer's address.
        assert (report["verdict"]["cause"], report["verdict"]["certainty"]) == ("routing", "possible")
        return
    runner.blames(report, "routing", "no route leads from 198.51.100.1 on eth0 to 203.0.113.1")
    runner.saw_in_kernel(report, "ibv_modify_qp on rxe0/1 to 203.0.113.1")


def test_no_route_for_rdma_cm(root):
    report = root("rping", "-c", "-a", "192.0.2.9", status=None)
    root.blames(report, "routing")
    root.saw_in_kernel(report, "rdma_resolve_addr to 192.0.2.9")


def test_nobody_listens(root):
    root.blames(root("rping", "-c", "-a", "198.51.100.1", "-p", next(PORTS), status=None), "peer_exited", "nothing listens")


def test_a_silent_grandchild_in_a_pid_namespace_is_seen(root, tool):
    script = '"$@" >/dev/null 2>&1; exit 1'
    hold = tool("hold").unprivileged(memlock=65536).command("rxe0", "--mrs", 20, "--threads", 1)
    report = root("unshare", "--pid", "--fork", "sh", "-c", script, "-", *hold, status=1)
    root.saw_in_kernel(report, "on top of 64 KiB")


def test_another_process_is_not_seen(verbena, spawn, tool, open_tmp):
    report = open_tmp / "report.json"
    waiting = spawn(verbena, "run", "--report", report, "--", "sh", "-c", "echo ready; exec sleep 600")
    waiting.wait_for_output("^ready")
    tool("hold").unprivileged(memlock=4096)("rxe0", "--mrs", 20, status=1)
    waiting.stop()
    assert json.loads(report.read_text())["verdict"] is None


@pytest.fixture
def ucx(spawn):
    """Starts ucx_perftest as on another host that has only TCP, and gives the words of its client."""
    link = """ip netns add far; ip link add near type veth peer name far netns far
        ip address add 192.0.2.1/24 dev near; ip link set near up
        ip -n far address add 192.0.2.2/24 dev far; ip -n far link set far up"""
    far, port = ["ip", "netns", "exec", "far"], next(PORTS)
    with changed(link, "ip link del near; ip netns del far"):
        spawn(*far, "ucx_perftest", "-p", port, env={"UCX_TLS": "tcp"})
        await_port(port, far)
        yield ["ucx_perftest", "192.0.2.2", "-p", port, "-t", "tag_bw", "-s", 1 << 20, "-n", 200, "-w", 1]


def without_devices():
    """As in a container that was given none, and whose only netdev leads to the peer."""
    script = 'mount -t tmpfs none /dev/infiniband; UCX_NET_DEVICES=near exec "$@"'
    return ["unshare", "-m", "sh", "-ec", script, "-"]


def test_a_fall_back_to_tcp(runner, ucx):
    report = runner(*ucx, status=0, within=without_devices())
    runner.blames(report, "tcp_fallback", "/dev/infiniband")
    assert report["verdict"]["peer"] == "192.0.2.2"


def test_tcp_that_was_asked_for_is_no_fault(root, ucx):
    assert root("env", "UCX_TLS=tcp", "UCX_NET_DEVICES=near", *ucx, status=0)["verdict"] is None
