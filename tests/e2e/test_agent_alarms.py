"""Alarms of a running agent, and their way to a webhook."""

import json
import shutil
import signal
import socket
import ssl
import time

import pytest

from support import REPO, sysfs
from support.agent import Agent, Webhook
from support.secret import write_secret
from support.sysfs import port_path, write_tree
from support.tls import make_certificate
from support.waiting import free_port, wait_until

NO_FLAPS = "[alarms.link_flapping]\nenabled = false\n"


def link(device, up):
    states = ("4: ACTIVE", "5: LinkUp") if up else ("1: DOWN", "2: Polling")
    return {port_path(device, "state"): states[0], port_path(device, "phys_state"): states[1]}


def bounce(agent, root, device):
    write_tree(root, link(device, False))
    agent.wait_for_alarm("link_down", device=device)
    write_tree(root, link(device, True))
    agent.wait_for_no_alarm("link_down", device=device)


@pytest.fixture
def root(make_root):
    return make_root(sysfs.node(2))


@pytest.fixture
def webhook():
    with Webhook() as receiver:
        yield receiver


def test_link_down_fires_resolves_and_rearms(verbena, spawn, root, webhook):
    agent = Agent(spawn, verbena, "--root", root, "--webhook", webhook.url)
    assert agent.alarms() == []
    for _ in range(2):
        bounce(agent, root, "mlx5_1")
    assert webhook.wait_for(4) == [("link_down", "mlx5_1", state) for state in ("firing", "resolved")] * 2
    event = webhook.accepted[0]
    assert (event["format"], event["port"], event["node"], event["change"]) == (1, 1, "gpu001", "fired")
    assert event["remedy"]
    assert webhook.headers[0]["Content-Type"] == "application/json"
    assert "alarm firing: link_down mlx5_1/1" in agent.process.output
    assert "alarm resolved: link_down mlx5_1/1" in agent.process.output


def test_only_expected_or_working_ports_can_be_down(verbena, spawn, make_root, tmp_path):
    files = sysfs.node(4) | link("mlx5_0", False) | link("mlx5_1", False)
    files |= {port_path("mlx5_2", "state"): "2: INIT", port_path("mlx5_3", "rate"): "100 Gb/sec (1X NDR)"}
    root = make_root(files)
    ports = [{"hca_id": f"mlx5_{index}", "port": "1", "hca_rate": "400"} for index in range(1, 5)]
    (tmp_path / "expect.json").write_text(json.dumps({"hcas": [{"name": "ConnectX-7", "devices": ports}]}))
    agent = Agent(spawn, verbena, "--root", root, "--expect", tmp_path / "expect.json")
    agent.wait_for_samples()
    assert sorted((alarm["rule"], alarm["device"]) for alarm in agent.alarms()) == [
        ("device_gone", "mlx5_4"),
        ("link_down", "mlx5_1"),
        ("link_down", "mlx5_2"),
        ("rate_degraded", "mlx5_3"),
    ]


def test_nothing_fires_just_after_boot(verbena, spawn, make_root):
    root = make_root(sysfs.node(1) | {"proc/uptime": "60.00 100.00", port_path("mlx5_0", "state"): "2: INIT"})
    agent = Agent(spawn, verbena, "--root", root)
    agent.wait_for_samples()
    assert agent.alarms() == []
    Agent(spawn, verbena, "--root", root, "--boot-grace", "30s").wait_for_alarm("link_down")


def test_missing_data_resolves_nothing(verbena, spawn, root):
    agent = Agent(spawn, verbena, "--root", root)
    write_tree(root, link("mlx5_0", False))
    agent.wait_for_alarm("link_down")
    write_tree(root, {port_path("mlx5_0", "state"): "???"})
    assert agent.wait_for_samples().value("verbena_port_up", device="mlx5_0") is None
    (root / "sys/class/infiniband/mlx5_0").rename(root / "removed")
    agent.wait_for_alarm("device_gone", device="mlx5_0")
    assert agent.alarms("link_down", device="mlx5_0")

    write_tree(root, sysfs.nic(0))
    agent.wait_for_no_alarm()


def test_new_and_renamed_devices_are_noticed_without_an_alarm(verbena, spawn, root, webhook):
    agent = Agent(spawn, verbena, "--root", root, "--webhook", webhook.url)
    devices = root / "sys/class/infiniband"
    (devices / "mlx5_0").rename(devices / "ibp16s0")
    write_tree(root, sysfs.nic(5))
    agent.wait_for_metrics(
        lambda metrics: [labels["device"] for labels, _ in metrics.series("verbena_port_up")]
        == ["ibp16s0", "mlx5_1", "mlx5_5"]
    )
    write_tree(root, link("ibp16s0", False))
    assert webhook.wait_for(1) == [("link_down", "ibp16s0", "firing")]


def test_errors_flaps_and_a_slower_link_alarm(verbena, spawn, root):
    agent = Agent(spawn, verbena, "--root", root, config='[alarms.error_rate]\nwindow = "1s"\n')
    agent.wait_for_samples()
    changes = {"counters/link_downed": 3, "rate": "200 Gb/sec (2X NDR)", "counters/symbol_error": 500}
    write_tree(root, {port_path("mlx5_0", file): value for file, value in changes.items()})
    agent.process.wait_for_output(r"alarm firing: error_rate mlx5_0/1: .*symbol_errors \+500")
    assert "3 times" in agent.wait_for_alarm("link_flapping", device="mlx5_0")["summary"]
    assert "200 Gb/s; expected 400" in agent.wait_for_alarm("rate_degraded", device="mlx5_0")["summary"]
    agent.process.wait_for_output("alarm resolved: error_rate mlx5_0/1")
    assert not agent.alarms(device="mlx5_1")


def test_a_restart_remembers_what_fires_and_what_was_up(verbena, spawn, root, webhook, tmp_path):
    options = ("--root", root, "--webhook", webhook.url, "--state-dir", tmp_path / "state")
    agent = Agent(spawn, verbena, *options)
    write_tree(root, link("mlx5_0", False))
    since = agent.wait_for_alarm("link_down")["since"]
    agent.wait_for_metrics(lambda metrics: metrics.value("verbena_notifications_sent_total") == 1)
    assert agent.process.stop() == 0

    write_tree(root, link("mlx5_1", False))
    agent = Agent(spawn, verbena, *options)
    agent.wait_for_alarm("link_down", device="mlx5_1")
    assert agent.alarms(device="mlx5_0")[0]["since"] == since
    write_tree(root, link("mlx5_0", True))
    assert webhook.wait_for(3) == [
        ("link_down", "mlx5_0", "firing"),
        ("link_down", "mlx5_1", "firing"),
        ("link_down", "mlx5_0", "resolved"),
    ]


def test_the_queue_outlives_a_dead_receiver_and_kill_9(verbena, spawn, root, tmp_path):
    port = free_port()
    options = ("--root", root, "--state-dir", tmp_path / "state", "--webhook", f"http://127.0.0.1:{port}/secret")
    agent = Agent(spawn, verbena, *options)
    for device in ("mlx5_0", "mlx5_1"):
        bounce(agent, root, device)
    state = tmp_path / "state/alarms.json"
    wait_until(lambda: len(json.loads(state.read_text())["queue"]) == 4, "a disk that may be slow")
    agent.process.stop(signal.SIGKILL)
    assert "secret" not in state.read_text() + agent.process.output

    agent = Agent(spawn, verbena, *options)
    with Webhook(port) as webhook:
        assert webhook.wait_for(4) == [
            ("link_down", device, change) for device in ("mlx5_0", "mlx5_1") for change in ("firing", "resolved")
        ]
    agent.wait_for_metrics(lambda metrics: metrics.value("verbena_notifications_queued") == 0)


def test_the_queue_is_bounded_and_one_bad_receiver_holds_up_no_other(verbena, spawn, root, webhook):
    with Webhook() as failing, socket.create_server(("127.0.0.1", 0)) as silent:
        failing.status = 503
        urls = [failing.url, f"http://127.0.0.1:{silent.getsockname()[1]}", webhook.url]
        config = f"{NO_FLAPS}[notify]\nmax_queued = 3\nwebhook = {json.dumps(urls)}\n"
        agent = Agent(spawn, verbena, "--root", root, config=config)
        for count in (2, 4):
            bounce(agent, root, "mlx5_0")
            webhook.wait_for(count)
        metrics = agent.wait_for_samples()
        assert metrics.value("verbena_notifications_queued", receiver="webhook") == 3
        assert metrics.value("verbena_notifications_dropped_total", receiver="webhook") == 1
        failing.status = 200
        failing.wait_for(3)
        assert failing.accepted == webhook.accepted[1:]
        assert agent.process.stop() == 0


@pytest.mark.parametrize("clock_was_ahead", [False, True])
def test_no_number_is_used_twice_over_restarts_on_a_full_disk(verbena, spawn, root, webhook, tmp_path, clock_was_ahead):
    last = int(time.time() + (86400 if clock_was_ahead else -86400)) * 1000
    (tmp_path / "alarms.json").write_text(json.dumps({"format": 1, "last_sequence": last}))
    options = ("--root", root, "--state-dir", tmp_path, "--webhook", webhook.url)
    for count in (2, 4, 6):
        # A limit on file size fails each write, as a full disk does. The pipe keeps it from the log.
        full = ("bash", "-c", 'exec prlimit --fsize=0 "$@" 2> >(cat)', "bash")
        agent = Agent(lambda *command: spawn(*full, *command), verbena, *options, config="[history]\nenabled = false\n")
        bounce(agent, root, "mlx5_0")
        webhook.wait_for(count)
        assert agent.wait_for_samples().value("verbena_alarm_state_write_failures_total") > 0
        agent.process.stop()
    numbers = [last] + [event["sequence"] for event in webhook.accepted]
    assert numbers == sorted(set(numbers))


def test_a_receiver_gets_the_token_only_over_verified_tls(verbena, spawn, root, tmp_path):
    certificate, key = make_certificate(tmp_path)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    write_secret(tmp_path / "token", "s3cret\r\n")
    with Webhook(tls=tls) as webhook:
        config = f'[notify]\nwebhook = "{webhook.url}"\nwebhook_token_file = "{tmp_path}/token"\n'
        agent = Agent(spawn, verbena, "--root", root, config=config)
        write_tree(root, link("mlx5_0", False))
        agent.process.wait_for_output("webhook at .* failed.*certificate")
        assert not webhook.headers
        agent.reload(f'{config}ca_file = "{certificate}"\n')
        assert webhook.wait_for(1) == [("link_down", "mlx5_0", "firing")]
        assert webhook.headers[0]["Authorization"] == "Bearer s3cret"


def test_state_of_format_1_is_read(verbena, spawn, root, webhook, tmp_path):
    shutil.copy(REPO / "tests/data/agent/alarms-v1.json", tmp_path / "alarms.json")
    Agent(spawn, verbena, "--root", root, "--state-dir", tmp_path, "--webhook", webhook.url)
    assert webhook.wait_for(2) == [("link_down", "mlx5_1", "firing"), ("link_down", "mlx5_1", "resolved")]


def test_damaged_state_is_kept_and_alarms_go_on(verbena, spawn, root, tmp_path):
    (tmp_path / "alarms.json").write_text('{"format": 1, "firing": [{"ala')
    agent = Agent(spawn, verbena, "--root", root, "--state-dir", tmp_path)
    assert (tmp_path / "alarms.json.damaged").read_text().endswith('"ala')
    assert "alarms start afresh" in agent.process.output
    bounce(agent, root, "mlx5_0")


def test_alarms_are_sent_when_the_state_cannot_be_written(verbena, spawn, root, webhook, open_tmp):
    state = open_tmp / "state"
    state.mkdir(0o555)
    agent = Agent(spawn, verbena.unprivileged(), "--root", root, "--state-dir", state, "--webhook", webhook.url)
    write_tree(root, link("mlx5_0", False))
    assert webhook.wait_for(1) == [("link_down", "mlx5_0", "firing")]
    assert agent.wait_for_samples().value("verbena_alarm_state_write_failures_total") > 0
    state.chmod(0o777)
    write_tree(root, link("mlx5_0", True))
    agent.process.wait_for_output("alarms are saved again")
