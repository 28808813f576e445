"""The agent with the real Prometheus and Alertmanager."""

import json
import urllib.parse

from support import sysfs
from support.agent import Agent, fetch
from support.processes import run
from support.sysfs import port_path, write_tree
from support.waiting import free_port, wait_for_port, wait_until


def start_alertmanager(spawn, folder, port):
    (folder / "alertmanager.yml").write_text(
        json.dumps({"route": {"receiver": "none"}, "receivers": [{"name": "none"}]})
    )
    process = spawn(
        "prometheus-alertmanager",
        *(f"--config.file={folder}/alertmanager.yml", f"--storage.path={folder}/alertmanager"),
        *(f"--web.listen-address=127.0.0.1:{port}", "--cluster.listen-address="),
    )
    wait_for_port(port)
    return process


def test_prometheus_scrapes_the_agent(verbena, spawn, make_root, tmp_path):
    root = make_root(sysfs.node(2, roce=True) | {port_path("mlx5_1", "counters/port_rcv_data"): 1000})
    agent = Agent(spawn, verbena, "--root", root, "--compat", "node_exporter", "--webhook", f"http://127.0.0.1:{free_port()}")
    scrape = {"job_name": "verbena", "static_configs": [{"targets": [f"127.0.0.1:{agent.port}"]}]}
    (tmp_path / "prometheus.yml").write_text(
        json.dumps({"global": {"scrape_interval": "500ms"}, "scrape_configs": [scrape]})
    )
    port = free_port()
    spawn(
        "prometheus",
        *(f"--config.file={tmp_path}/prometheus.yml", f"--storage.tsdb.path={tmp_path}/data"),
        f"--web.listen-address=127.0.0.1:{port}",
    )

    def query(expression):
        status, text = fetch(f"http://127.0.0.1:{port}/api/v1/query?query={urllib.parse.quote(expression)}")
        return [float(row["value"][1]) for row in json.loads(text)["data"]["result"]] if status == 200 else None

    wait_until(lambda: query('verbena_port_receive_bytes_total{device="mlx5_1"}') == [4000], "a scrape")
    assert query('up{job="verbena"}') == [1]

    write_tree(root, {port_path("mlx5_0", "state"): "1: DOWN"})
    wait_until(lambda: query('verbena_alarms_firing{rule="link_down"}') == [1], "the alarm's series")
    done = run("promtool", "check", "metrics", input=agent.get("/metrics"))
    assert done.stdout + done.stderr == ""

    (root / "sys/class/infiniband/mlx5_1").rename(root / "removed")
    wait_until(lambda: query('verbena_port_up{device="mlx5_1"}') == [], "the series to be withdrawn")


def test_an_alarm_reaches_alertmanager_and_resolves(verbena, spawn, make_root, tmp_path):
    port = free_port()
    url = f"http://127.0.0.1:{port}"

    def alerts():
        return json.loads(fetch(f"{url}/api/v2/alerts")[1])

    root = make_root(sysfs.node(2))
    options = ("--root", root, "--alertmanager", url, "--state-dir", tmp_path / "state")
    agent = Agent(spawn, verbena, *options)
    write_tree(root, {port_path("mlx5_1", "state"): "1: DOWN"})
    agent.wait_for_alarm("link_down")

    alertmanager = start_alertmanager(spawn, tmp_path, port)
    [alert] = wait_until(alerts, "the alert")
    assert alert["labels"] == {
        "alertname": "link_down",
        "rule": "link_down",
        "severity": "critical",
        "service": "verbena",
        "instance": "gpu001",
        "device": "mlx5_1",
        "port": "1",
    }
    assert "cable" in alert["annotations"]["remedy"]

    # Alertmanager forgets its alerts when it restarts, and knows each by labels that a rename must not change.
    agent.wait_for_metrics(lambda metrics: metrics.value("verbena_notifications_queued") == 0)
    agent.process.stop()
    alertmanager.stop()
    start_alertmanager(spawn, tmp_path, port)
    (root / "sys/class/infiniband/mlx5_1").rename(root / "sys/class/infiniband/ibp17s0")
    Agent(spawn, verbena, *options).wait_for_alarm("link_down", device="ibp17s0")
    assert [again["fingerprint"] for again in wait_until(alerts, "the renewal")] == [alert["fingerprint"]]

    write_tree(root, {port_path("ibp17s0", "state"): "4: ACTIVE"})
    wait_until(lambda: alerts() == [], "the alert to resolve")
