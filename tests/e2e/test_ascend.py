"""One-shot commands on Ascend chips, against stand-ins for the vendor's tools."""

import os
import shlex
from pathlib import Path

import pytest

from support import REPO, sysfs
from support.ascend import BUSY, HANG, OPTICS, SAMPLE_OPTIONS, STEPS, Ascend, driver_files, pci_address, pci_files, say
from support.hang import hung
from support.processes import NOBODY, run
from support.waiting import wait_until

SETTINGS = ["-net_health", "-speed", "-ip", "-mac", "-mtu", "-udp", "-dcqcn", "-pfc", "-optical"]
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


@pytest.fixture
def root(make_root):
    return make_root(sysfs.node(nics=1) | pci_files(1) | {"etc/hccn.conf": "address_1=198.51.100.2"})


@pytest.fixture
def npus(tmp_path):
    return Ascend(tmp_path / "npu", cards=[1, 2])


@pytest.fixture
def status(verbena, root):
    def read(npus, *options, timeout="60s"):
        return verbena.json("status", "--root", root, *npus.options, "--timeout", timeout, *options)

    return read


def chips(document):
    return {device["name"]: device for device in document["devices"] if device["name"].startswith("npu")}


def port(document, name):
    return chips(document)[name]["ports"][0]


def problems(document):
    return "\n".join(f"{problem['subject']} {problem['message']}" for problem in document["problems"])


def has_ended(pid):
    try:
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_a_chip_is_a_device_beside_the_nics(status, npus):
    document = status(npus, "--window", "10ms")
    assert [device["name"] for device in document["devices"]] == ["mlx5_0", "npu1", "npu2"]
    assert document["problems"] == []
    chip, its = chips(document)["npu1"], port(document, "npu1")
    assert (chip["firmware"], chip["serial"], chip["model"]) == ("7.7.0.1.231", "SN0001", "Ascend 910B3")
    assert (chip["pci"]["address"], chip["pci"]["width"]) == (pci_address(1), 16)
    assert (its["port"], its["state"], its["link_layer"], its["rate_gbps"]) == (1, "active", "ethernet", 200)
    netdev = its["netdev"]
    assert (netdev["addresses"], netdev["mac"], netdev["mtu"]) == (["198.51.100.2/24"], "02:00:5e:10:00:01", 8192)
    expected = {"net_health": "Success", "dcqcn": "enabled", "pfc_priorities": "4"}
    assert its["attributes"].items() >= (expected | {"configured_address": "198.51.100.2"}).items()
    assert {"name": "optical_receive_power_watts", "lane": 1, "value": 0.00075} in its["measurements"]
    assert its["counters"]["receive_pause_frames_priority_4"] == 5 * 1_000_002
    assert its["rates"]["transmit_bytes"] > 0


def test_received_packets_come_from_the_packet_counter(status, npus):
    its = port(status(npus, "--window", "10ms"), "npu1")
    assert its["counters"]["receive_packets"] == STEPS["mac_rx_total_pkt_num"] * 1_000_002
    assert its["rates"]["receive_bytes"] / its["rates"]["receive_packets"] == pytest.approx(2000)


def test_sparse_ids_are_not_list_positions(status, tmp_path):
    npus = Ascend(tmp_path, cards=[1, 2, 5, 6, 7])
    document = status(npus)
    assert list(chips(document)) == ["npu1", "npu2", "npu5", "npu6", "npu7"]
    assert port(document, "npu5")["netdev"]["addresses"] == ["198.51.100.6/24"]
    assert {call.chip for call in npus.calls()} == {None, 1, 2, 5, 6, 7}


def test_all_sixteen_chips_of_a_910c_are_read_and_each_board_once(status, tmp_path):
    npus = Ascend(tmp_path, cards=range(8), model="910C")
    document = status(npus)
    assert list(chips(document)) == [f"npu{chip}" for chip in range(16)]
    for chip, device in enumerate(chips(document).values()):
        assert (device["serial"], device["pci"]["address"]) == (f"SN{chip // 2:04}", pci_address(chip))
        assert device["resources"]["qp"] == 100 + chip
    assert sum("board" in call.name for call in npus.calls()) == 8


def test_chips_are_read_in_parallel_and_each_one_call_at_a_time(status, tmp_path):
    npus = Ascend(tmp_path, cards=range(8))
    meet = 'until [ "$(grep -c "start.*-link_-g" "$folder/log")" -ge 8 ]; do sleep 0.05; done'
    for chip in npus.chips:
        npus.fault((chip, "-link"), meet)
    assert status(npus, "--window", "10ms")["problems"] == []
    for chip in npus.chips:
        assert npus.asked(chip) == SAMPLE_OPTIONS + SETTINGS + SAMPLE_OPTIONS
        kinds = [kind for kind, _, _, name in npus.events() if name.startswith(f"hccn_tool_-i_{chip}_")]
        assert kinds == ["start", "end"] * 17


def brief_status(verbena, root, npus, *options):
    return verbena("status", "--root", root, *npus.options, "--window", "10ms", *options).stdout


def test_plain_status_asks_only_for_what_it_shows_and_says_what_it_left_out(verbena, root, npus):
    text = brief_status(verbena, root, npus, "--timeout", "60s")
    assert npus.asked(1) == ["-link", "-stat", "-net_health", "-speed", "-ip", "-stat"]
    assert not [call for call in npus.calls() if "board" in call.name]
    assert "Healthy" in text and "Problems" not in text and "?" not in text
    assert "198.51.100.3" in text and "--verbose adds them" in text


@pytest.mark.parametrize("nodes", [[], [1, 2]], ids=["after the listing", "ahead of the listing"])
@pytest.mark.parametrize(
    "option, answer, problem",
    [
        ("-link", "link status: DOWN\n", "the link is down"),
        ("-net_health", "net health status: Unreachable\n", "Unreachable"),
        ("-ip", "ipaddr:198.51.100.9\nnetmask:255.255.255.0\n", "as in /etc/hccn.conf"),
    ],
)
def test_plain_status_fails_a_sick_chip(verbena, root, npus, nodes, option, answer, problem):
    sysfs.write_tree(root, driver_files(nodes))
    npus.answer(1, option, answer)
    text = brief_status(verbena, root, npus, "--timeout", "60s")
    assert "Not healthy: 1 failure" in text and problem in text.split("Problems")[1]


def test_plain_status_asks_all_that_an_inventory_may_name(verbena, root, npus, tmp_path):
    inventory = tmp_path / "inventory.json"
    good = verbena("inventory", "--root", root, *npus.options, "--timeout", "60s").stdout
    inventory.write_text(good.replace("7.7.0.1.231", "7.8.*"))
    text = brief_status(verbena, root, npus, "--timeout", "60s", "--expect", inventory)
    assert "Not healthy" in text and "7.8.*" in text.split("Problems")[1] and "--verbose adds them" not in text


def test_plain_status_starts_on_the_device_nodes_but_shows_only_listed_chips(verbena, root, npus):
    sysfs.write_tree(root, driver_files([0, 1]))
    npus.fault("npu-smi", 'until grep -q "end.*-i_1_-ip" "$folder/log"; do sleep 0.05; done')
    text = brief_status(verbena, root, npus, "--timeout", "60s")
    assert npus.asked(1) == npus.asked(2) == ["-link", "-stat", "-net_health", "-speed", "-ip", "-stat"]
    assert "npu1/1" in text and "npu2/1" in text and "npu0" not in text and "Problems" not in text


def test_plain_status_waits_once_for_a_hung_chip_and_never_asks_an_excluded_one(verbena, root, npus):
    sysfs.write_tree(root, driver_files([1, 2]))
    npus.fault(1, HANG)
    text = brief_status(verbena, root, npus, "--timeout", "4s", "--exclude", "npu2")
    assert (npus.asked(1), npus.asked(2)) == (["-link"], [])
    assert "no answer within 4s" in text


def test_a_hung_chip_costs_one_call_and_leaves_no_process(status, npus, tmp_path):
    child = tmp_path / "child"
    npus.fault(1, f"trap '' TERM; sleep 600 & echo $! >{shlex.quote(str(child))}; wait")
    document = status(npus, "--window", "10ms", timeout="4s")
    assert npus.asked(1) == ["-link"]
    assert problems(document) == "npu1 hccn_tool -i 1 -link -g: no answer within 4s"
    assert (port(document, "npu1")["state"], port(document, "npu2")["state"]) == (None, "active")
    for pid in [int(child.read_text()), *(call.pid for call in npus.calls())]:
        wait_until(lambda: has_ended(pid), f"process {pid} to end")


def test_a_pci_function_that_hangs_costs_only_its_chip(status, root, npus):
    with hung(root / f"sys/bus/pci/devices/{pci_address(1)}/config"):
        document = status(npus, timeout="3s")
    assert problems(document) == "npu1 no answer from its PCI function"
    assert (port(document, "npu1")["state"], port(document, "npu2")["state"]) == (None, "active")


def test_a_killed_program_leaves_no_tool_running(verbena, spawn, root, npus):
    npus.fault(1, HANG)
    program = spawn(verbena, "status", "--root", root, *npus.options, "--timeout", "10m")
    (pid,) = wait_until(lambda: [call.pid for call in npus.calls() if call.chip == 1], "the call")
    program.kill()
    wait_until(lambda: has_ended(pid), "the tool to end")


def test_busy_is_retried_but_waited_for_only_once(status, npus):
    npus.fault((1, "-stat"), f'if [ "$count" -le 2 ]; then {say(BUSY, 11)}; fi')
    npus.fault(2, say(BUSY))
    document = status(npus)
    assert port(document, "npu1")["counters"]["transmit_packets"] == 1000 * 1_000_003
    assert npus.asked(2) == ["-link"] * 4 + SAMPLE_OPTIONS + SETTINGS
    assert problems(document) == f"npu2 hccn_tool -i 2 -link -g: {BUSY.strip()}"


def test_bad_output_costs_only_its_own_values(status, npus):
    npus.answer(1, "-mtu", "Command execute failed!\n", status=1, stderr=True)
    npus.answer(1, "-speed", "Control link unreachable.\n")
    npus.answer(1, "-stat", "packet statistics:\nmac_tx_total_oct_num:500\nmac_rx_total_oct_num:12")
    npus.fault((1, "-optical"), "exec yes")
    npus.fault((1, "-mac"), "kill -KILL $$")
    document = status(npus)
    its = port(document, "npu1")
    assert (its["netdev"]["mtu"], its["netdev"]["mac"], its["rate_gbps"]) == (None, None, None)
    assert (its["counters"]["transmit_bytes"], its["counters"]["receive_bytes"]) == (500, None)
    assert (its["state"], its["netdev"]["addresses"]) == ("active", ["198.51.100.2/24"])
    for reason in ("Command execute failed!", "Control link unreachable.", "cut short", "signal 9", "the limit"):
        assert reason in problems(document)
    assert "npu2" not in problems(document)


def test_without_hccn_tool_the_chips_are_still_named(status, npus):
    (npus.folder / "hccn_tool").unlink()
    document = status(npus)
    assert (chips(document)["npu1"]["firmware"], port(document, "npu1")["state"]) == ("7.7.0.1.231", None)
    assert "hccn_tool: No such file or directory" in problems(document)


def test_a_failing_npu_smi_is_quoted_and_spares_the_nics(status, npus):
    npus.fault("npu-smi", say("dcmi module initialize failed. ret is -8005\n", 187))
    document = status(npus)
    assert [device["name"] for device in document["devices"]] == ["mlx5_0"]
    assert "ret is -8005" in problems(document)


@pytest.mark.parametrize(
    "model, broken, names",
    [
        ("910C", ["info"], ["npu6", "npu7"]),
        ("910C", ["info_-m"], ["npu6", "npu7"]),
        ("910B3", ["info", "info_-m"], ["npu3"]),
    ],
)
def test_any_listing_that_gives_the_ids_will_do(status, tmp_path, model, broken, names):
    npus = Ascend(tmp_path, cards=[3], model=model)
    for call in broken:
        npus.fault(f"npu-smi_{call}", say("Failed.\n", 1))
    found = chips(status(npus))
    assert list(found) == names
    assert [device["pci"]["address"] for device in found.values()] == [pci_address(chip) for chip in npus.chips]


def test_a_310p_has_no_port(status, tmp_path):
    npus = Ascend(tmp_path, cards=[0], model="310P3")
    document = status(npus)
    assert (chips(document), document["problems"], npus.asked(0)) == ({}, [], [])


def test_an_excluded_chip_is_never_asked(status, npus):
    assert list(chips(status(npus, "--exclude", "npu1"))) == ["npu2"]
    assert not [call for call in npus.calls() if "-i_1" in call.name]


def test_a_snapshot_replays_the_chips_without_the_tools(verbena, root, npus, tmp_path):
    saved = tmp_path / "node.snapshot"
    verbena("snapshot", "-o", saved, "--root", root, *npus.options, "--window", "10ms", "--timeout", "60s")
    calls = len(npus.calls())
    document = verbena.json("status", "--from", saved)
    assert port(document, "npu2")["rates"]["transmit_bytes"] > 0
    assert chips(document)["npu2"]["resources"]["mr"] == 32
    assert len(npus.calls()) == calls


def test_res_counts_the_chips_objects(verbena, root, npus):
    devices = verbena.json("res", "--root", root, *npus.options, "--timeout", "60s")["devices"]
    (chip,) = [device for device in devices if device["name"] == "npu2"]
    assert chip["counts"] == {"pd": 2, "cq": 4, "qp": 102, "mr": 32, "cm_id": None, "ctx": None, "srq": None}


def test_check_and_top_name_a_chip_whose_link_is_down(verbena, root, npus):
    npus.answer(2, "-link", "link status: DOWN\n")
    options = ["--root", root, *npus.options, "--timeout", "60s"]
    checks = verbena.json("check", *options, status=1)["checks"]
    assert [(one["id"], one["subject"]) for one in checks if one["status"] == "fail"] == [("npu.link", "npu2/1")]
    assert ["npu2/1", "down"] in [line.split()[:2] for line in verbena("top", "--once", *options).stdout.splitlines()]


def test_tools_on_path_serve_a_live_host_but_not_a_root_folder(verbena, root, npus):
    env = {"PATH": f"{npus.folder}:{os.environ['PATH']}"}
    assert chips(verbena.json("status", "--root", root, env=env)) == {}
    assert npus.calls() == []
    live = verbena.json("status", "--host-root", root, "--window", "0", "--timeout", "60s", env=env)
    assert list(chips(live)) == ["npu1", "npu2"]


@as_root
@pytest.mark.parametrize("flaw", ["owner", "mode", "folder"])
def test_root_runs_a_tool_that_others_can_change_only_when_told(verbena, status, root, npus, flaw):
    if flaw == "mode":
        (npus.folder / "npu-smi").chmod(0o757)
    else:
        os.chown(npus.folder / "npu-smi" if flaw == "owner" else npus.folder, NOBODY, NOBODY)
    env = {"PATH": f"{npus.folder}:{os.environ['PATH']}"}
    refused = verbena.json("status", "--host-root", root, "--window", "0", env=env)
    assert "is not run as root" in problems(refused) and "--npu-tools" in problems(refused)
    assert npus.calls() == []
    assert list(chips(status(npus))) == ["npu1", "npu2"]


def test_missing_tools_are_a_problem_only_where_there_are_chips(verbena, root, tmp_path):
    def npu_problems():
        document = verbena.json("status", "--host-root", root, "--window", "0", env={"PATH": tmp_path})
        return [problem["message"] for problem in document["problems"] if problem["subject"] == "npu"]

    if any(Path(folder, "npu-smi").exists() for folder in ("/usr/local/sbin", "/usr/local/bin")):
        pytest.skip("this host has Ascend's tools")
    assert npu_problems() == []
    sysfs.write_tree(root, {f"sys/bus/pci/drivers/devdrv_device_driver/{pci_address(1)}": {}})
    assert npu_problems() == ["npu-smi is not installed"]


def test_the_capture_script_makes_every_call_that_the_program_makes(status, npus, tmp_path):
    status(npus, "--device", "npu1")
    made = {call.name for call in npus.calls()}
    env = {"PATH": f"{npus.folder}:{os.environ['PATH']}"}
    run(REPO / "scripts/ascend-capture", tmp_path / "capture", 1, 1, env=env)
    assert made <= {path.stem for path in (tmp_path / "capture").glob("*.out") if path.stat().st_size}


def test_a_chips_optics_are_shown_and_judged_like_any_module(verbena, root, npus):
    npus.answer(2, "-optical", OPTICS + "RxPower High Thres : 3.5481 mW\nRxPower Low Thres : 0.6000 mW\n")
    sound, dim = verbena.json("link", "npu*", "--root", root, *npus.options)["links"]
    assert (sound["module"]["vendor"], sound["module"]["celsius"], sound["findings"]) == ("Example Optics", 51, [])
    assert sound["module"]["lanes"][0] == {"lane": 1, "rx_dbm": -3.01, "tx_dbm": 0.97}
    assert [(each["status"], each["observed"]) for each in dim["findings"]] == [("warn", "lane 1 receives -3.0 dBm")]
