"""`verbena status` on recordings from real hosts, against the files themselves."""

import json
import re

import pytest

from support.verdicts import agreed_problems, wait_for_same_alarms

HOSTS = {"procfs": 4, "node-exporter": 3, "gpud-h100": 9, "gcm-a100-stuck": 8}


def read(path):
    return path.read_text().strip() if path.exists() else None


@pytest.mark.parametrize("host", HOSTS)
def test_every_value_is_the_files(verbena, public_data, host):
    root = public_data / "sysfs" / host
    devices = verbena.json("status", "--root", root)["devices"]
    assert sum(len(device["ports"]) for device in devices) == HOSTS[host]
    for device in devices:
        folder = root / "sys/class/infiniband" / device["name"]
        assert (device["firmware"], device["model"]) == (read(folder / "fw_ver"), read(folder / "hca_type"))
        for port in device["ports"]:
            files = folder / "ports" / str(port["port"])
            assert port["state"] == read(files / "state").split()[1].lower()
            assert port["rate_gbps"] == float(read(files / "rate").split()[0])
            assert port["link_layer"] == read(files / "link_layer").lower()
            texts = {f"{f.parent.name}/{f.name}": read(f) for f in files.glob("*counters*/*") if f.name != "lifespan"}
            raw = {name: int(text) if text.isdigit() else None for name, text in texts.items()}
            assert port["raw_counters"] == raw
            words = raw.get("counters_ext/port_xmit_data_64", raw.get("counters/port_xmit_data"))
            assert port["counters"]["transmit_bytes"] == (None if words is None else 4 * words)


@pytest.mark.parametrize("host", HOSTS)
def test_status_check_and_the_agent_name_the_same_faults(spawn, verbena, public_data, host):
    root = public_data / "sysfs" / host
    stuck = {("port.state", f"mlx5_{index}/1"): "fail" for index in (6, 8) if host == "gcm-a100-stuck"}
    assert agreed_problems(verbena, "--root", root) == stuck
    assert wait_for_same_alarms(spawn, verbena, "--root", root) == ({"link_down"} if stuck else set())


def test_stuck_ports_come_first(verbena, public_data):
    text = verbena("status", "--root", public_data / "sysfs/gcm-a100-stuck").stdout
    assert re.search(r"Problems\n  mlx5_6/1, mlx5_8/1 +stuck in init", text)


def test_saturated_counters_are_flagged(verbena, public_data):
    devices = verbena.json("status", "--root", public_data / "sysfs/node-exporter")["devices"]
    assert devices[1]["ports"][0]["saturated"] == ["transmit_wait"]


def test_ionics_counters_take_common_names(verbena, public_data, make_root):
    recorded = json.loads((public_data / "tool-output/amd-ionic/rdma_statistic_j.json").read_text())[0]
    files = {name: 1 for name in recorded if name not in ("ifname", "port")}
    root = make_root({"sys/class/infiniband/ionic_0/ports/1/hw_counters": files})
    counters = verbena.json("status", "--root", root)["devices"][0]["ports"][0]["counters"]
    expected = {"transmit_bytes": 2, "receive_packets": 2, "cnp_handled": 1, "out_of_sequence": 1, "ack_timeouts": 1}
    assert counters.items() >= expected.items()
