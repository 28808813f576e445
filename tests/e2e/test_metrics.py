"""`verbena metrics`, against promtool and the real node_exporter."""

import pytest

from support import REPO, sysfs
from support.agent import Agent, Metrics, fetch
from support.processes import run
from support.sysfs import port_path
from support.waiting import free_port, wait_for_port

COMPAT = ("--compat", "node_exporter")


def assert_clean(text):
    done = run("promtool", "check", "metrics", input=text)
    assert done.stdout + done.stderr == ""
    series = [(name, tuple(sorted(labels.items()))) for name, labels, _ in Metrics(text).rows]
    assert len(series) == len(set(series))


def varied_node():
    """Every counter differs from the others, and the ports are in several states."""
    files = sysfs.node(3)
    for index, name in enumerate(sysfs.COUNTERS + ["port_rcv_discards"]):
        files[port_path("mlx5_0", f"counters/{name}")] = 10**12 + index if "data" in name else index + 1
    extended = "rcv_data_64 xmit_data_64 rcv_packets_64 xmit_packets_64 unicast_rcv_packets"
    extended += " unicast_xmit_packets multicast_rcv_packets multicast_xmit_packets"
    for index, name in enumerate(extended.split()):
        files[port_path("mlx5_1", f"counters_ext/port_{name}")] = 1000 + index
    return files | {
        port_path("mlx5_1", "state"): "2: INIT",
        port_path("mlx5_1", "rate"): "2.5 Gb/sec (1X SDR)",
        port_path("mlx5_2", "state"): "1: DOWN",
        port_path("mlx5_2", "phys_state"): "3: Disabled",
        port_path("mlx5_2", "counters/symbol_error"): "N/A (no PMA)",
    }


def infiniband_series(text):
    rows = Metrics(text).rows
    return {
        (name, tuple(sorted(labels.items()))): value
        for name, labels, value in rows
        if name.startswith("node_infiniband_")
    }


def node_exporter_text(spawn, root):
    port = free_port()
    spawn(
        "prometheus-node-exporter",
        *("--collector.disable-defaults", "--collector.infiniband", f"--path.sysfs={root}/sys"),
        f"--web.listen-address=127.0.0.1:{port}",
    )
    wait_for_port(port)
    return fetch(f"http://127.0.0.1:{port}/metrics")[1]


def assert_covers(ours, theirs):
    expected = infiniband_series(theirs)
    found = infiniband_series(ours)
    assert expected
    assert {series: found.get(series) for series in expected} == expected
    types = {line for line in theirs.splitlines() if line.startswith("# TYPE node_infiniband_")}
    assert types <= set(ours.splitlines())
    # What we add beyond them is what later versions of node_exporter take from hw_counters.
    for name, _ in found.keys() - expected.keys():
        assert f"# HELP {name} hw_counters/" in ours


def test_compat_series_equal_node_exporters(verbena, spawn, make_root):
    root = make_root(varied_node())
    theirs = node_exporter_text(spawn, root)
    assert_covers(verbena("metrics", "--root", root, *COMPAT).stdout, theirs)
    assert_covers(Agent(spawn, verbena, "--root", root, *COMPAT).get("/metrics"), theirs)
    assert not infiniband_series(verbena("metrics", "--root", root).stdout)


@pytest.mark.parametrize("host", ["gpud-h100", "node-exporter", "procfs"])
def test_compat_series_equal_node_exporters_on_recorded_hosts(verbena, spawn, public_data, host):
    root = public_data / "sysfs" / host
    ours = verbena("metrics", "--root", root, *COMPAT).stdout
    assert_clean(ours)
    assert_covers(ours, node_exporter_text(spawn, root))


def test_values_are_scaled_and_unknowns_have_no_series(verbena, make_root):
    files = varied_node() | {
        port_path("mlx5_0", "counters/link_downed"): 255,
        port_path("mlx5_1", "state"): "garbage",
    }
    done = verbena("metrics", "--root", make_root(files))
    metrics = Metrics(done.stdout)
    sent = files[port_path("mlx5_0", "counters/port_xmit_data")]
    assert metrics.value("verbena_port_transmit_bytes_total", device="mlx5_0", port=1) == 4 * sent
    assert [(labels["device"], up) for labels, up in metrics.series("verbena_port_up")] == [
        ("mlx5_0", 1),
        ("mlx5_2", 0),
    ]
    assert metrics.value("verbena_port_symbol_errors_total", device="mlx5_2") is None
    assert metrics.value("verbena_port_saturated", device="mlx5_0", counter="link_downed") == 1
    assert not metrics.series("verbena_port_transmit_bytes_per_second")
    assert "mlx5_1/1" in done.stderr


def test_odd_names_stay_text(verbena, make_root):
    name = 'say "hi", then \\ go'
    files = sysfs.node(1) | {
        port_path("mlx5_0", f"hw_counters/{name}"): 7,
        "sys/class/infiniband/mlx5_0/board_id": b'a"} 1\nevil{x="\xff\x1b[2J\n',
    }
    text = verbena("metrics", "--root", make_root(files), *COMPAT).stdout
    assert_clean(text)
    assert Metrics(text).value("verbena_port_raw_total", counter=f"hw_counters/{name}") == 7
    assert not Metrics(text).series("evil")
    assert "\x1b" not in text


def test_a_snapshot_and_the_agent_give_the_same_series(verbena, spawn, make_root, tmp_path):
    def port_rows(text):
        return [row for row in Metrics(text).rows if row[0].startswith(("verbena_port", "verbena_device"))]

    root = make_root(varied_node())
    live = port_rows(verbena("metrics", "--root", root, "--window", "10ms").stdout)
    agent = Agent(spawn, verbena, "--root", root)
    assert port_rows(agent.wait_for_samples().text) == live
    (tmp_path / "saved.json").write_text(agent.get("/api/snapshot"))
    assert port_rows(verbena("metrics", "--from", tmp_path / "saved.json").stdout) == live


def test_a_host_without_rdma_gives_clean_metrics(verbena, make_root):
    text = verbena("metrics", "--root", make_root(sysfs.node(0))).stdout
    assert_clean(text)
    assert Metrics(text).value("verbena_discovery_problems") == 0


def test_every_documented_name_passes_promtool(verbena):
    rows = [line.split(" | ") for line in verbena("metrics-reference").stdout.splitlines()]
    families = [(row[0].strip("| `"), row[1]) for row in rows if row[0].startswith(("| `verbena_", "| `node_"))]
    assert len(families) > 100
    assert_clean("".join(f"# HELP {name} Help.\n# TYPE {name} {kind}\n{name} 1\n" for name, kind in families))


def test_the_reference_page_is_current(verbena):
    page = (REPO / "docs/metrics.md").read_text()
    assert page == verbena("metrics-reference").stdout, "run: verbena metrics-reference > docs/metrics.md"


def test_devices_whose_names_look_alike_have_series_of_their_own(verbena, make_root, tmp_path):
    names = ["ib\udce4", "ib\udcf6", "ib\ufffd", "ib\x01", "ib\x02", "ib\\xe4"]
    root = make_root(sysfs.node(len(names)) | {port_path("mlx5_0", "state", port="01"): "4: ACTIVE"})
    for index, name in enumerate(names):
        (root / f"sys/class/infiniband/mlx5_{index}").rename(root / "sys/class/infiniband" / name)
    verbena("snapshot", "--root", root, "-o", tmp_path / "saved")
    for source in (("--root", root), ("--from", tmp_path / "saved")):
        text = verbena("metrics", *source, *COMPAT).stdout
        assert len(Metrics(text).series("verbena_port_up")) == len(names)
        series = [line.rpartition(" ")[0] for line in text.splitlines() if not line.startswith("#")]
        assert len(series) == len(set(series))
