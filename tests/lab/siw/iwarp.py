"""The program on software iWARP. Run it with `scripts/test siw`, or `lab/test --transport siw` and this file."""

import contextlib
import json
import re
from pathlib import Path

from support import resources
from support.agent import Agent
from support.preflight import amiss, failed, with_status
from support.processes import run
from support.resources import ADDRESS, counts_of, owners_of
from support.transfer import Serve
from support.waiting import wait_until

PATIENT = ("--timeout", "60s")
NOW = ("--window", "0", *PATIENT)
PORTS = {"siw0/1", "siw1/1"}


def ports_of(status):
    return {f"{device['name']}/{port['port']}": port for device in status["devices"] for port in device["ports"]}


@contextlib.contextmanager
def link_down():
    state = Path("/sys/class/infiniband/siw1/ports/1/state")
    run("ip", "link", "set", "eth1", "down")
    try:
        wait_until(lambda: "ACTIVE" not in state.read_text(), "siw1 to go down")
        yield
    finally:
        run("ip", "link", "set", "eth1", "up")
        wait_until(lambda: "ACTIVE" in state.read_text(), "siw1 to come back")


def test_status_finds_the_netdev_that_sysfs_does_not_name(verbena):
    run("ip", "link", "add", "link", "eth0", "name", "blue", "up", "type", "vlan", "id", 43)
    try:
        status = verbena.json("status", *NOW)
    finally:
        run("ip", "link", "delete", "blue")
    assert (status["result"], status["problems"]) == ("pass", [])
    assert [device["driver"] for device in status["devices"]] == ["siw", "siw"]
    ports = ports_of(status)
    links = json.loads(run("rdma", "-j", "link").stdout)
    assert {name: port["netdev"]["name"] for name, port in ports.items()} == {
        f"{link['ifname']}/{link['port']}": link["netdev"] for link in links
    }
    assert f"{ADDRESS}/24" in ports["siw0/1"]["netdev"]["addresses"]
    assert [vlan["name"] for vlan in ports["siw0/1"]["vlans"]] == ["blue"]
    assert ports["siw0/1"]["counters"]["transmit_bytes"] is None
    assert re.search(r"siw0/1 .*iWARP", verbena("status", *NOW).stdout)


def test_res_equals_the_kernel_and_names_the_peers_of_a_connection(verbena, hold, spawn):
    holder = hold("siw1", qps=3, mrs=5, srqs=1)
    spawn("rping", "-s", "-a", ADDRESS, "-p", 7501)
    wait_until(lambda: "LISTEN" in run("rdma", "resource", "show", "cm_id").stdout, "rping to listen")
    client = spawn("rping", "-c", "-a", ADDRESS, "-p", 7501)
    wait_until(lambda: run("rdma", "resource", "show", "cm_id").stdout.count("CONNECT") == 2, "rping to connect")
    report = verbena.json("res", *PATIENT)
    assert (report["incomplete"], report["problems"]) == (False, [])
    assert (counts_of(report), owners_of(report)) == (resources.kernel_counts(), resources.kernel_owners())
    assert owners_of(report)[f"siw1 {holder.pid} mr"] == 5
    (qp,) = verbena.json("res", "--list", "qp", "--pid", client.pid, *PATIENT)["objects"]
    assert qp["peer_address"] == f"{ADDRESS}:7501"


def test_check_passes_with_loopback_and_a_peer(verbena, spawn, open_tmp):
    server = Serve(spawn, verbena, open_tmp, host=ADDRESS)
    verbena("inventory", *PATIENT, "-o", open_tmp / "good.json")
    options = ["--expect", open_tmp / "good.json", "--peer", *server.target, "--peer-timeout", "60s"]
    document = verbena.json("check", *NOW, *options, "--soak", "200ms")
    assert (document["result"], amiss(document)) == ("pass", {})
    passed = with_status(document, "pass")
    for check in ("port.state", "verbs.loopback", "net.self", "peer.rdma", "soak.bandwidth"):
        assert {(check, port) for port in PORTS} <= set(passed), document


def test_env_names_the_device_and_its_address_but_no_roce_gid(verbena):
    variables = verbena.json("env", *PATIENT, "--device", "siw1")["variables"]
    assert (variables["HCA_ID"], variables["DEVICE_ID"], variables["RDMA_IPV4"]) == ("siw1", "eth1", "203.0.113.1")
    assert "NCCL_IB_GID_INDEX" not in verbena.json("env", *PATIENT, "--for", "nccl")["variables"]


def test_a_link_that_goes_down_fails_check_and_alarms(verbena, spawn):
    agent = Agent(spawn, verbena, *PATIENT, "--interval", "500ms", "--boot-grace", "0")
    agent.wait_for_metrics(lambda metrics: metrics.value("verbena_port_up", device="siw1") == 1)
    assert agent.alarms() == []
    with link_down():
        agent.wait_for_alarm("link_down", device="siw1")
        document = verbena.json("check", *NOW, "--no-traffic", status=1, env={"NCCL_IB_HCA": "siw1"})
    assert ("port.state", "siw1/1") in failed(document)
    agent.wait_for_no_alarm("link_down")
