"""`status`, `snapshot` and `diff` on the real kernel, against its own tools."""

import contextlib
import re
from pathlib import Path

import pytest

from support.hang import hung
from support.processes import run
from support.resources import counts_bytes
from support.waiting import wait_until

PATIENT = ("--timeout", "60s")
NOW = ("--window", "0", *PATIENT)


def ip(*commands):
    run("ip", "-batch", "-", input="\n".join(commands))


def device_of(document, name):
    return next(device for device in document["devices"] if device["name"] == name)


@contextlib.contextmanager
def rxe_on(netdev, *setup, remove=()):
    ip(*setup)
    run("rdma", "link", "add", "extra", "type", "rxe", "netdev", netdev)
    try:
        yield
    finally:
        run("rdma", "link", "delete", "extra")
        ip(*(f"link delete {name}" for name in (netdev, *remove)))


@pytest.fixture
def renamed():
    run("rdma", "dev", "set", "rxe1", "name", "rocep1s0")
    yield "rocep1s0"
    run("rdma", "dev", "set", "rocep1s0", "name", "rxe1")


def test_inventory_agrees_with_ibv_devinfo(verbena, renamed, hold):
    hold("rxe0", mrs=2)
    document = verbena.json("status", *NOW)
    assert document["problems"] == []
    for name in ("rxe0", renamed):
        text = run("ibv_devinfo", "-v", "-d", name).stdout
        theirs = dict(re.findall(r"^\s*(\w+):[ \t]+(\S+)", text, re.MULTILINE))
        device = device_of(document, name)
        (port,) = device["ports"]
        ours = device["attributes"] | port["attributes"]
        numbers = {key for key in ours.keys() & theirs.keys() if theirs[key][0].isdigit()}
        assert len(numbers) > 35
        assert {key: int(ours[key], 0) for key in numbers} == {key: int(theirs[key], 0) for key in numbers}
        assert all(int(theirs[key], 0) == limit for key, limit in device["limits"].items())
        assert all(flag in text for flag in ours["capabilities"].split())
        assert (device["driver"], device["firmware"]) == ("rxe", theirs["fw_ver"])
        assert (device["node_guid"], device["system_image_guid"]) == (theirs["node_guid"], theirs["sys_image_guid"])
        assert (f"PORT_{port['state']}".upper(), port["physical_state"].upper()) == (theirs["state"], theirs["phys_state"])
        assert port["link_layer"] == theirs["link_layer"].lower()
        for key, their_key in {"active_mtu": "active_mtu", "max_mtu": "max_mtu", "lid": "port_lid"}.items():
            assert port[key] == int(theirs[their_key])
        gids = re.findall(r"GID\[ *(\d+)\]:\s+(?:::ffff:)?(\S+), RoCE v2", text)
        assert [(str(gid["index"]), gid["address"]) for gid in port["gids"]] == gids


def test_a_bond_with_a_vlan_and_ethtool_counters(verbena):
    setup = ["link add m0 type veth peer name m1", "link add bond7 type bond mode balance-xor miimon 50"]
    setup += ["link set m0 master bond7", "link set m1 master bond7", "link set bond7 up"]
    setup += ["link add link bond7 name storage up type vlan id 43", "addr add 192.0.2.7/25 dev storage"]
    with rxe_on("bond7", *setup, remove=["m0"]):
        (port,) = verbena.json("status", "--device", "extra", *NOW)["devices"][0]["ports"]
    assert [(member["name"], member["active"]) for member in port["bond"]["members"]] == [("m0", True), ("m1", True)]
    assert (port["bond"]["mode"], port["capacity_gbps"]) == ("balance-xor", 20)
    (vlan,) = port["vlans"]
    assert (vlan["name"], vlan["vlan_id"], vlan["addresses"][0]) == ("storage", 43, "192.0.2.7/25")
    # Newer kernels add the counters of the page pool.
    names = [name for name in port["raw_counters"] if name.startswith("ethtool/") and "_pp_" not in name]
    assert names == ["ethtool/peer_ifindex"]


def test_without_privilege_only_verbs_is_unknown(verbena):
    node = Path("/dev/infiniband/uverbs0")
    mode = node.stat().st_mode
    node.chmod(0o600)
    try:
        document = verbena.unprivileged().json("status", *NOW)
    finally:
        node.chmod(mode)
    device = next(device for device in document["devices"] if device["verbs_node"] == "uverbs0")
    assert (device["limits"], device["ports"][0]["active_mtu"], device["ports"][0]["state"]) == (None, None, "active")
    assert any("uverbs0: Permission denied" in problem["message"] for problem in document["problems"])


def test_a_hung_device_leaves_the_other_complete(verbena, tmp_path):
    name = "counters/port_rcv_packets" if counts_bytes() else "hw_counters/rcvd_pkts"
    counter, stand_in = f"/sys/class/infiniband/rxe0/ports/1/{name}", tmp_path / "counter"
    stand_in.write_text("0\n")
    run("mount", "--bind", stand_in, counter)
    try:
        with hung(stand_in):
            document = verbena.json("status", "--timeout", "8s", "--window", "50ms", timeout=40)
    finally:
        run("umount", "--lazy", counter)
    assert device_of(document, "rxe0")["ports"][0]["counters"]["receive_packets"] is None
    assert device_of(document, "rxe1")["ports"][0]["rates"]["receive_packets"] is not None
    assert [problem["subject"] for problem in document["problems"]] == ["rxe0"]


@pytest.mark.sets_link_down(order=2)
def test_rates_and_diff_around_a_job(verbena, spawn, hold, tmp_path):
    before, after = tmp_path / "before", tmp_path / "after"
    verbena("snapshot", "-o", before, *NOW)
    benchmark = ["ib_write_bw", "-d", "rxe0", "-x", "1", "-F", "-s", "4096", "-t", "1", "--run_infinitely"]
    server = spawn(*benchmark)
    wait_until(lambda: ":4853 00000000:0000 0A" in Path("/proc/net/tcp").read_text(), "its port, 18515")
    client = spawn(*benchmark, "127.0.0.1")
    rate = 0
    while not rate and client.poll() is None:
        port = verbena.json("status", "--device", "rxe0", "--window", "200ms", *PATIENT)["devices"][0]["ports"][0]
        rate = port["rates"]["transmit_packets"]
    client.stop()
    server.stop()
    assert rate > 0 and (port["counters"]["transmit_bytes"] is not None) == counts_bytes()

    hold("rxe0", mrs=3, name="leaky")
    ip("link set eth1 carrier off")
    try:
        verbena("snapshot", "-o", after, *NOW)
    finally:
        ip("link set eth1 carrier on")
    diff = verbena.json("diff", before, after)
    assert {"subject": "rxe1/1", "field": "state", "before": "active", "after": "down"} in diff["changes"]
    assert device_of(diff, "rxe0")["ports"][0]["counters"]["transmit_packets"] > 0
    assert device_of(diff, "rxe1")["ports"][0]["counters"]["link_downed"] == 1
    assert re.search(r"Left behind.*leaky", verbena("diff", before, after).stdout, re.DOTALL)
    assert re.search(r"leaky.*Problems\n  rxe1/1 +the link is down", verbena("status", "--from", after).stdout, re.DOTALL)
