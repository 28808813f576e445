"""The agent on Ascend chips: its schedule, its alarms and --barad-output, against stand-in tools."""

import json
import os
import re
import time
from datetime import datetime

import pytest

from support import sysfs
from support.agent import Agent
from support.ascend import HANG, SAMPLE_OPTIONS, Ascend, link_history, pci_files, say, statistics
from support.waiting import wait_until

RATES = """
    rdma_outtraffic tx_prio5_bytes rdma_intraffic rx_prio5_bytes rdma_outpkg tx_prio5_packets rdma_inpkg
    rx_prio5_packets tx_prio5_pause rx_prio5_pause rp_cnp_handled out_of_sequence rx_crc_errors_phy
""".split()
DOWN = "link status: DOWN\n"
UP = "link status: UP\n"


class Host:
    def __init__(self, verbena, spawn, folder):
        self._start = lambda *options, config: Agent(spawn, verbena, *options, config=config)
        self.root = sysfs.write_tree(folder / "root", sysfs.node(nics=0) | pci_files(1) | pci_files(2, b""))
        self.npus = Ascend(folder / "npu", cards=[1, 2])
        self.output = folder / "barad.jsonl"
        self.config = '[barad]\nuuid = "ins-example"\nvmip = "192.0.2.7"\n'

    def start(self, timeout="60s"):
        sources = ["--root", self.root, *self.npus.options, "--timeout", timeout]
        self.agent = self._start(*sources, "--barad-output", self.output, config=self.config)
        return self

    def wait_for_metric(self, line):
        wait_until(lambda: line in self.agent.get("/metrics").splitlines(), line)

    def firing(self):
        return {(alarm["rule"], alarm["device"]) for alarm in self.agent.alarms()}

    def lines(self):
        return [json.loads(line) for line in self.output.read_text().split("\n")[:-1]]

    def batches(self, chip):
        lines = [line for line in self.lines() if line.get("dimension", {}).get("name") == f"bond{chip}"]
        return [{item["name"]: item["value"] for item in line["batch"]} for line in lines]

    def wait_for_batches(self, chip, more):
        wanted = len(self.batches(chip)) + more
        wait_until(lambda: len(self.batches(chip)) >= wanted, f"{more} more batches of chip {chip}")

    def wait_for_rate(self, chip):
        return wait_until(lambda: [batch for batch in self.batches(chip) if "rdma_inpkg" in batch], "a rate")[0]

    def alarms(self):
        return [line for line in self.lines() if "AlarmId" in line]


@pytest.fixture
def host(verbena, spawn, tmp_path):
    return Host(verbena, spawn, tmp_path)


def test_barad_has_its_26_names_in_their_units(host):
    sysfs.write_tree(host.root, {"proc/4242/environ": b"HOME=/\0HCCL_RDMA_TC=132\0"})
    host.npus.set_cards([1, 2], pids=[4242])
    host.npus.answer(1, "-link_stat", link_history(1, 3))
    host.npus.answer(1, "-net_health", "net health status: Unreachable\n")
    host.start()
    batch = wait_until(lambda: [batch for batch in host.batches(1) if len(batch) == 26], "a full batch")[0]
    samples_per_second = batch["rdma_outpkg"] / 1000
    steps = [32e6, 32e6, 24e6, 24e6, 1000, 1000, 1500, 1500, 2, 5, 7, 3, 0]
    assert [batch.pop(name) / samples_per_second for name in RATES] == pytest.approx(steps)
    assert batch == {
        **{"qp_num": 101, "cq_num": 4, "mr_num": 31, "pd_num": 2, "link_events_down_phy": 3},
        **{"link_state": 1, "active_mtu": 8192, "dcqcn_enable": 1, "traffic_class": 132, "fw_ver": 7701231},
        **{"bonding_mode": 50123, "bond_dev_order": 3, "bond_duplicate_ip_dect": 1},
    }
    line = next(line for line in host.lines() if line["dimension"]["name"] == "bond1")
    assert (line["format"], line["namespace"], type(line["timestamp"])) == (1, "qce/cvm", int)
    assert line["dimension"] == {
        **{"name": "bond1", "vmip": "192.0.2.7", "uuid": "ins-example", "rdma_ip": "198.51.100.2"},
        **{"serial": "08-07-06-05-04-03-02-01", "rdma_bdf": "A1:00.0"},
    }


def test_a_chip_without_serial_or_address_is_reported_and_the_unreadable_left_out(host):
    host.npus.answer(2, "-ip", "Get ipconf failed, because no ip was preset there!\n", 13, stderr=True)
    host.npus.answer(2, "-mtu", "Command execute failed!\n", 1, stderr=True)
    host.npus.fault("npu-smi_info_-t_board_-i_2", say("NPU ID : 2\nSerial Number : NA\nFirmware Version : 1.2\n"))
    batch = host.start().wait_for_rate(2)
    assert "active_mtu" not in batch and "traffic_class" not in batch
    assert (batch["link_state"], batch["fw_ver"]) == (1, 12)
    dimension = next(line["dimension"] for line in host.lines() if line["dimension"]["name"] == "bond2")
    assert (dimension["serial"], dimension["rdma_ip"]) == ("0", "0")


@pytest.mark.parametrize(
    "script",
    [
        pytest.param(f"count=$((count % 4)); {statistics(start=0)}", id="reset"),
        pytest.param(f'[ $((count % 4)) -ne 0 ] || {{ {say("Failed!", 1, stderr=True)}; }}', id="failed read"),
    ],
)
def test_no_rate_is_negative_or_huge(host, script):
    def rates():
        return [batch.get("rdma_outpkg") for batch in host.batches(1)]

    def a_gap_has_closed():
        return re.search(r"r-+r", "".join("-" if rate is None else "r" for rate in rates()))

    host.npus.fault((1, "-stat"), script)
    host.start()
    wait_until(a_gap_has_closed, "rates on both sides of a sample without one")
    # A step is 1000 packets and takes four calls, so over a millisecond. The counter stands at 10^9.
    assert all(0 < rate < 1e6 for rate in rates() if rate is not None)


def test_the_link_alarm_follows_the_latest_sample_fires_once_and_rearms(host, monkeypatch):
    monkeypatch.setenv("TZ", "NST3:30")
    began = int(time.time())
    host.start().wait_for_rate(1)
    host.npus.answer(1, "-link", DOWN)
    (alarm,) = wait_until(host.alarms, "the alarm")
    before = host.lines()[: host.lines().index(alarm)]
    assert sum({"name": "link_state", "value": 0} in line["batch"] for line in before) <= 2
    assert ("link_down", "npu1") in host.firing()
    host.wait_for_metric('verbena_port_up{device="npu1",port="1"} 0')
    serial = "08-07-06-05-04-03-02-01"
    assert re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d-0330", alarm["AlarmTime"])
    assert began <= datetime.strptime(alarm.pop("AlarmTime"), "%Y-%m-%d %H:%M:%S%z").timestamp() <= time.time()
    labels = {"Uuid": "ins-example", "BondMac": "0", "EthMac": "0", "RdmaIp": "198.51.100.2"}
    labels |= {"Bdf": "A1:00.0", "Sn": serial}
    assert alarm == {
        **{"format": 1, "AlarmId": 1118, "EventName": "link_state", "FaultType": "Hardware"},
        **{"DeviceName": "bond1", "Slot": "A1:00.0", "DeviceId": "", "FaultDesc": "rdma bond link_state", "SN": serial},
        "Dimensions": [{"Key": key, "Value": value} for key, value in labels.items()],
    }
    host.wait_for_batches(1, 3)
    assert len(host.alarms()) == 1
    host.npus.answer(1, "-link", UP)
    wait_until(lambda: not host.firing(), "the alarm to resolve")
    host.npus.answer(1, "-link", DOWN)
    wait_until(lambda: len(host.alarms()) == 2, "the second alarm")


@pytest.mark.parametrize("uptime_s, alarms", [(60, 0), (86400, 1)])
def test_a_link_that_is_down_at_the_start_alarms_but_not_soon_after_boot(host, uptime_s, alarms):
    sysfs.write_tree(host.root, {"proc/uptime": f"{uptime_s}.00 0.00"})
    host.npus.answer(1, "-link", DOWN)
    host.start().wait_for_batches(1, 4)
    assert [alarm["Slot"] for alarm in host.alarms()] == ["A1:00.0"] * alarms


def test_flaps_between_two_samples_alarm(host):
    host.start().wait_for_rate(1)
    host.npus.answer(1, "-link_stat", link_history(1, 5))
    wait_until(lambda: ("link_flapping", "npu1") in host.firing(), "the alarm")


@pytest.mark.parametrize("still_listed", [False, True])
def test_a_vanished_chip_alarms_and_is_found_again(host, still_listed):
    host.start().wait_for_rate(1)
    if still_listed:
        host.npus.fault(1, say("Get invalid device id.\n", 4, stderr=True))
    else:
        host.npus.set_cards([2])
    alarm = wait_until(host.alarms, "the alarm")[0]
    assert (alarm["DeviceName"], alarm["Slot"]) == ("bond1", "A1:00.0")
    assert ("device_gone", "npu1") in host.firing()
    host.npus.fault(1, None)
    host.npus.set_cards([1, 2])
    wait_until(lambda: not host.firing(), "the alarm to resolve")
    host.wait_for_metric('verbena_port_up{device="npu1",port="1"} 1')


def test_an_agent_that_starts_before_the_driver_finds_the_chips_and_those_added_later(host):
    host.npus.fault("npu-smi", say("dcmi module initialize failed. ret is -8005\n", 187))
    host.start()
    wait_until(lambda: len(host.npus.calls()) > 3, "a second try")
    assert host.lines() == []
    host.npus.fault("npu-smi", None)
    host.wait_for_rate(1)
    host.npus.set_cards([1, 2, 5])
    sysfs.write_tree(host.root, {"dev/davinci5": ""})
    host.wait_for_metric('verbena_resources{device="npu5",kind="qp"} 105')


def test_a_steady_cycle_is_four_calls_a_chip(host):
    host.start().wait_for_rate(2)
    host.wait_for_rate(1)
    host.wait_for_batches(1, 3)
    host.agent.process.stop()
    steady = host.npus.asked(1)[13:]
    assert len(steady) >= 12 and steady == (SAMPLE_OPTIONS * len(steady))[: len(steady)]
    assert sum(call.chip is None for call in host.npus.calls()) == 4


def test_a_hung_chip_holds_up_neither_the_others_nor_the_exit(host):
    host.start(timeout="10m").wait_for_rate(1)
    host.npus.fault((1, "-link"), HANG)
    host.wait_for_batches(2, 5)
    assert host.agent.process.stop() == 0


def test_a_chip_that_keeps_hanging_is_unknown_and_alarms_until_it_recovers(host):
    host.start(timeout="1s").wait_for_rate(1)
    host.npus.fault(1, HANG)
    wait_until(lambda: ("source_stuck", "npu1") in host.firing(), "the alarm")
    assert 'verbena_port_up{device="npu1"' not in host.agent.get("/metrics")
    host.npus.fault(1, None)
    wait_until(lambda: not host.firing(), "the alarm to resolve")


def test_the_output_is_bounded_and_survives_a_cut_line_and_a_missing_folder(host, tmp_path):
    folder = tmp_path / "out"
    folder.mkdir()
    host.output = folder / "barad.jsonl"
    host.output.write_text('{"cut": ')
    host.config = '[barad]\nmax_size = "6KiB"\ntraffic_class = 100\n'
    host.start()
    old = wait_until(folder.joinpath("barad.jsonl.1").read_text, "the older file", interval=0.01).splitlines()
    assert all(json.loads(line) for line in old if line != '{"cut": ')
    folder.rename(tmp_path / "moved")
    host.agent.process.wait_for_output("barad output: .*No such file")
    folder.mkdir()
    assert wait_until(lambda: host.batches(1), "a batch")[0]["traffic_class"] == 100


def test_a_pipe_that_nobody_reads_stops_nothing(host):
    os.mkfifo(host.output)
    host.start().wait_for_metric('verbena_port_up{device="npu2",port="1"} 1')
    wait_until(lambda: host.npus.asked(1).count("-stat") > 3, "more samples")
    assert host.agent.process.stop() == 0


def test_an_output_that_cannot_be_written_refuses_the_start(verbena, tmp_path):
    path = tmp_path / "absent/barad.jsonl"
    done = verbena("agent", "--root", tmp_path, "--listen", "127.0.0.1:0", "--barad-output", path, status=2)
    assert f"{path}: No such file or directory" in done.stderr
