"""`verbena check` on Soft-RoCE, with each fault made for real."""

import json
import os
from pathlib import Path

import pytest

from support.preflight import amiss, failed, with_status
from support.processes import changed, run
from support.waiting import wait_until

QUICK = ("check", "--timeout", "60s", "--window", "0")


def node_of(device):
    names = Path("/sys/class/infiniband_verbs").glob("uverbs*/ibdev")
    return next(f"/dev/infiniband/{path.parent.name}" for path in names if path.read_text().strip() == device)


def wait_for_state(state, device="rxe0"):
    wait_until(lambda: state in Path(f"/sys/class/infiniband/{device}/ports/1/state").read_text(), state)


def assert_named(document, check, subject, remedy, status="fail"):
    assert remedy in with_status(document, status)[check, subject]["remedy"], document


@pytest.fixture
def server(verbena, spawn, tmp_path):
    key = tmp_path / "key"
    key.touch(mode=0o600)
    key.write_text(os.urandom(16).hex())
    process = spawn(verbena, "serve", "--listen", "198.51.100.1:0", "--key-file", key)
    return "--peer", process.wait_for_output(r"listening on (\S+:\d+)")[1], "--key-file", key


def test_the_healthy_lab_passes_as_root(verbena, server, tmp_path):
    inventory = tmp_path / "good.json"
    verbena("inventory", "--timeout", "60s", "-o", inventory)
    options = ("--expect", inventory, "--window", "100ms", *server, "--peer", "198.51.100.1")
    document = verbena.json("check", "--timeout", "60s", *options)
    assert amiss(document) == {}
    passed = with_status(document, "pass")
    for check in ("port.errors", "port.mtu", "verbs.loopback", "net.self", "net.subnets", "peer.rdma"):
        assert {(check, "rxe0/1"), (check, "rxe1/1")} <= set(passed)
    assert {("verbs.open", "rxe0"), ("limits.objects", "rxe1"), ("peer.reach", "rxe0/1")} <= set(passed)
    assert ("peer.reach", "rxe1/1") not in passed


def test_a_user_who_is_granted_one_device_passes(verbena):
    user, node = verbena.unprivileged(), node_of("rxe0")
    with changed(f"chmod 600 {node}", f"chmod 666 {node}"):
        document = user.json(*QUICK)
        assert user.json("env", "--timeout", "60s")["variables"]["HCA_ID"] == "rxe1"
        named = user.json(*QUICK, "--only", "verbs.device_node", env={"NCCL_IB_HCA": "rxe0"}, status=1)
    assert ("verbs.loopback", "rxe1/1") in with_status(document, "pass")
    assert [f["status"] for f in document["checks"] if f["subject"].startswith("rxe0")] == ["skip"]
    assert_named(named, "verbs.device_node", "rxe0", "chmod 666")


def test_a_container_with_one_device_passes(verbena):
    node = node_of("rxe1")
    number = os.stat(node).st_rdev
    script = f'mount -t tmpfs none /dev/infiniband; mknod {node} c {os.major(number)} {os.minor(number)}; exec "$@"'
    document = json.loads(run("unshare", "-m", "sh", "-ec", script, "-", *verbena.command(*QUICK, "--json")).stdout)
    assert set(amiss(document)) == {("verbs.device_node", "rdma_cm")}
    assert ("verbs.loopback", "rxe1/1") in with_status(document, "pass")


@pytest.mark.sets_link_down(order=2)
def test_three_vlans_and_a_port_that_is_down_on_purpose(verbena, tmp_path):
    (tmp_path / "one.json").write_text('{"hcas": [{"devices": [{"hca_id": "rxe0"}]}]}')
    lines = ["link set eth1 down"]
    for vlan in (43, 45, 50):
        lines += [f"link add eth0.{vlan} link eth0 up type vlan id {vlan}"]
        lines += [f"address add 192.0.2.{4 * vlan + 1}/30 dev eth0.{vlan}"]
    undo = "for vlan in 43 45 50; do ip link del eth0.$vlan; done; ip link set eth1 up"
    port = Path("/sys/class/infiniband/rxe0/ports/1")
    with changed("ip -batch - <<E\n" + "\n".join(lines) + "\nE", undo):
        wait_for_state("DOWN", "rxe1")
        wait_until(lambda: any("c000:02c9" in (port / f"gids/{n}").read_text() for n in range(12)), "the GIDs")
        document = verbena.json(*QUICK, "--no-traffic", "--expect", tmp_path / "one.json")
        variables = verbena.json("env", "--timeout", "60s", "--network", "roce.45")["variables"]
        assert (port / "gids" / variables["RDMA_GID_INDEX"]).read_text().endswith(":ffff:c000:02b5\n")
    wait_for_state("ACTIVE", "rxe1")
    assert set(amiss(document)) <= {("port.state", "rxe1/1")}  # A warning, if it has carried traffic.
    assert (variables["DEVICE_ID"], variables["RDMA_IPV4"]) == ("eth0.45", "192.0.2.181")


@pytest.mark.sets_link_down(order=2)
def test_link_down(verbena):
    with changed("ip link set eth0 carrier off", "ip link set eth0 carrier on"):
        wait_for_state("DOWN")
        document = verbena.json(*QUICK, "--no-traffic", status=1)
    wait_for_state("ACTIVE")
    assert set(failed(document)) == {("port.state", "rxe0/1")}
    assert_named(document, "port.state", "rxe0/1", "cable")


def test_small_mtu(verbena, tmp_path):
    inventory = tmp_path / "good.json"
    inventory.write_text('{"hcas": [{"devices": [{"hca_id": "rxe0", "mtu": 4096}]}]}')
    with changed("ip link set eth0 mtu 1500", "ip link set eth0 mtu 4200"):
        alone = verbena.json(*QUICK, "--only", "port")
        against = verbena.json(*QUICK, "--only", "port", "--expect", inventory, status=1)
    assert_named(alone, "port.mtu", "rxe0/1", "ip link set eth0 mtu 4200", "warn")
    assert_named(against, "port.mtu", "rxe0/1", "ip link set eth0 mtu 4200")


def test_low_memlock(verbena):
    document = verbena.unprivileged(memlock=0).json(*QUICK, status=1)
    assert_named(document, "limits.memlock", "caller", "ulimit -l unlimited")
    assert_named(document, "verbs.open", "rxe0", "ulimit -l unlimited")
    assert "ibv_reg_mr" in failed(document)["verbs.open", "rxe0"]["observed"]
    run("prlimit", "--memlock=0", *verbena.command(*QUICK, "--only", "limits.memlock,verbs.open"))


def test_rdma_max_of_an_ancestor(verbena):
    parent = "/sys/fs/cgroup/preflight"
    make = f"echo +rdma >/sys/fs/cgroup/cgroup.subtree_control; mkdir -p {parent}/job"
    make += f"; echo rxe0 hca_object=2 >{parent}/rdma.max; echo rxe1 hca_handle=1 >{parent}/rdma.max"
    with changed(make, f"rmdir {parent}/job {parent}"):
        script = f'echo $$ >{parent}/job/cgroup.procs; exec "$@"'
        document = json.loads(run("sh", "-ec", script, "-", *verbena.command(*QUICK, "--json"), status=1).stdout)
    assert set(failed(document)) == {("limits.cgroup", "rxe0"), ("verbs.open", "rxe0")}
    assert_named(document, "limits.cgroup", "rxe0", "`rxe0 hca_object=max` to rdma.max of cgroup /preflight")
    assert_named(document, "verbs.open", "rxe0", "rdma.max")


def test_missing_device_node(verbena):
    node = node_of("rxe0")
    with changed(f"mv {node} /dev/hidden", f"mv /dev/hidden {node}"):
        document = verbena.json(*QUICK, "--no-traffic", status=1)
    assert set(failed(document)) == {("verbs.device_node", "rxe0"), ("verbs.open", "rxe0")}
    assert_named(document, "verbs.device_node", "rxe0", "modprobe ib_uverbs")


def test_missing_provider(verbena):
    script = 'mount -t tmpfs none /etc/libibverbs.d; exec "$@"'
    done = run("unshare", "-m", "sh", "-ec", script, "-", *verbena.command(*QUICK, "--json"), status=1)
    assert_named(json.loads(done.stdout), "verbs.provider", "rxe0", "ibverbs-providers")


def test_wrong_gid_index(verbena):
    right = verbena.json("env", "--timeout", "60s", "--for", "nccl")["variables"]
    assert right["RDMA_IPV4"] == "198.51.100.1"
    wrong = {"NCCL_IB_HCA": right["NCCL_IB_HCA"], "NCCL_IB_GID_INDEX": 0, "UCX_IB_GID_INDEX": 99}
    document = verbena.json(*QUICK, "--only", "gid", env=wrong, status=1)
    first = next(f for f in document["checks"] if f["id"] == "gid.index")
    assert first["observed"] == "NCCL_IB_GID_INDEX=0 is link-local"
    assert f"NCCL_IB_GID_INDEX={right['RDMA_GID_INDEX']} (198.51.100.1)" in first["remedy"]
    assert failed(document)["gid.index", "rxe1/1"]["observed"] == "UCX_IB_GID_INDEX=99 is empty"


@pytest.mark.sets_link_down(order=2)
def test_two_nics_in_one_subnet(verbena):
    check = (*QUICK, "--only", "net.subnets")
    address, rule = "198.51.100.9/24 dev eth1", "from 198.51.100.9 table 9"
    sysctl = "/proc/sys/net/ipv4/conf/eth0/arp_ignore"
    with changed(f"ip address add {address}", f"ip address del {address}"):
        document = verbena.json(*check, status=1)
        with changed(f"echo 1 >{sysctl}; ip rule add {rule}", f"echo 0 >{sysctl}; ip rule del {rule}"):
            mended = [f["observed"].split(", ")[-1] for f in verbena.json(*check)["checks"]]
    enter = f"ip link add red up type vrf table 9; ip link set eth1 master red; ip address add {address}"
    leave = f"ip address del {address}; ip link del red; ip rule del pref 1000; ip -6 rule del pref 1000"
    with changed(enter, leave):
        wait_for_state("ACTIVE", "rxe1")
        assert len(with_status(verbena.json(*check), "pass")) == 2
    wait_for_state("ACTIVE", "rxe1")
    assert_named(document, "net.subnets", "rxe0/1", "arp_ignore=1")
    assert_named(document, "net.subnets", "rxe1/1", "ip rule add from 198.51.100.9")
    assert mended == ["with arp_ignore", "with source routing"]


def test_unreachable_peers(verbena):
    peers = ("--peer", "198.51.100.77", "--peer", "192.0.2.7", "--peer", "198.51.100.77:7471")
    with changed("ip route add 192.0.2.0/24 via 203.0.113.254", "ip route del 192.0.2.0/24"):
        document = verbena.json(*QUICK, "--only", "peer", "--peer-timeout", "500ms", *peers, status=1)
    assert set(failed(document)) == {("peer.reach", name) for name in ("rxe0/1", "rxe1/1", "198.51.100.77:7471")}
    assert "192.0.2.7" in failed(document)["peer.reach", "rxe1/1"]["observed"]
    assert_named(document, "peer.reach", "rxe0/1", "routes")
    assert_named(document, "peer.reach", "198.51.100.77:7471", "verbena serve")


def test_soak(verbena, server):
    soak = (*QUICK, "--only", "soak", "--soak", "300ms")
    passed = with_status(verbena.json(*soak, "--min-gbps", "0.0001"), "pass")
    assert len(passed) == 4 and "through loopback" in passed["soak.bandwidth", "rxe1/1"]["observed"]
    slow = failed(verbena.json(*soak, "--min-gbps", "400", "--device", "rxe0", *server, status=1))
    assert slow["soak.bandwidth", "rxe0/1"]["observed"].endswith(f"to {server[1]}")
