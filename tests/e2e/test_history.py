"""The agent's history: what it records, how it is read, and what a bad disk costs."""

import csv
import json
import os
import signal
import sqlite3
import time
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from support import REPO, sysfs
from support.agent import Agent, fetch
from support.secret import write_secret
from support.traffic import SYMBOL_ERRORS, TRANSMIT_WORDS, rising, slurm_job
from support.waiting import free_port, wait_until

SAMPLE = REPO / "tests/data/history/format-1.db"
QUICK = '[history]\nperiod = "200ms"\n'


@pytest.fixture
def root(make_root):
    return make_root(sysfs.node(nics=2) | slurm_job(4242, ["mlx5_1"]))


@pytest.fixture
def start(spawn, verbena, root, tmp_path):
    def start_agent(config=QUICK, **popen):
        return Agent(spawn, verbena, "--root", root, "--state-dir", tmp_path, config=config, **popen)

    return start_agent


class WallClock:
    """The wall clock of a program that is started with `env`."""

    def __init__(self, folder):
        library = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
        if not library:
            pytest.skip("needs libfaketime")
        self._file = folder / "clock"
        self.env = os.environ | {"LD_PRELOAD": str(library), "FAKETIME_TIMESTAMP_FILE": str(self._file)}
        self.env |= {"FAKETIME_NO_CACHE": "1", "FAKETIME_DONT_FAKE_MONOTONIC": "1", "NO_FAKE_STAT": "1"}
        self.env |= {"FAKETIME_FORCE_MONOTONIC_FIX": "0"}
        self.set("+0")

    def set(self, offset):
        draft = self._file.with_suffix(".new")
        draft.write_text(f"{offset}\n")
        draft.replace(self._file)


def recorded(verbena, folder, **wanted):
    """The events with those fields, once there is one."""

    def find():
        done = verbena("history", "--state-dir", folder, "--json", status=None)
        events = json.loads(done.stdout)["events"] if done.returncode == 0 else []
        return [event for event in events if wanted.items() <= event.items()]

    return wait_until(find, f"an event with {wanted}")


def set_state(root, device, state, physical):
    sysfs.write_tree(root, {sysfs.port_path(device, "state"): state, sysfs.port_path(device, "phys_state"): physical})


def test_tells_what_happened_and_whose_job_it_was(start, verbena, root, tmp_path):
    with rising({(root, "mlx5_1", TRANSMIT_WORDS): 1e8}):
        agent = start()
        recorded(verbena, tmp_path, kind="job", name="slurm:4242", state="arrived")
        recorded(verbena, tmp_path, kind="peak", device="mlx5_1", jobs=["slurm:4242"])
    set_state(root, "mlx5_1", "1: DOWN", "2: Polling")
    recorded(verbena, tmp_path, kind="alarm", name="link_down", state="firing", jobs=["slurm:4242"])
    set_state(root, "mlx5_1", "4: ACTIVE", "5: LinkUp")
    recorded(verbena, tmp_path, kind="alarm", name="link_down", state="resolved")

    served = agent.json("/api/history?since=10m&job=4242&step=0")
    assert (served["format"], served["host"]) == (1, "gpu001")
    assert [port["device"] for port in served["ports"]] == ["mlx5_1"]
    assert served["ports"][0]["pause_share"] is None
    assert any(period["transmit_bytes_per_second"] for period in served["periods"])

    agent.process.stop(signal.SIGKILL)
    timeline = verbena("history", "--state-dir", tmp_path, "--since", "1h").stdout
    (line,) = [line for line in timeline.splitlines() if "link_down firing" in line]
    assert "mlx5_1/1" in line and "slurm:4242" in line
    rows = list(csv.DictReader(verbena("history", "--state-dir", tmp_path, "--csv").stdout.splitlines()))
    assert [row["state"] for row in rows if row["kind"] == "port"] == ["down", "active"]


def test_asks_another_nodes_agent_and_names_the_counter(spawn, verbena, root, tmp_path):
    token = write_secret(tmp_path / "token", "0123456789abcdef0123\n")
    options = ["--root", root, "--state-dir", tmp_path, "--token-file", token]
    agent = Agent(spawn, verbena, *options, config=QUICK)
    recorded(verbena, tmp_path, kind="job", state="arrived")
    with rising({(root, "mlx5_1", SYMBOL_ERRORS): 50}):
        recorded(verbena, tmp_path, kind="counter", name="symbol_errors", device="mlx5_1", jobs=["slurm:4242"])

    ask = ["history", f"127.0.0.1:{agent.port}", "--token-file", token]
    text = verbena(*ask, "--job", "4242").stdout
    assert text.startswith("gpu001: From ") and "symbol_errors rose" in text and "mlx5_0" not in text
    report = verbena.json(*ask, "--device", "mlx5_1", "--step", "1h")
    (port,) = report["ports"]
    (rise,) = [event for event in report["events"] if event["kind"] == "counter"]
    assert port["increases"] == {"symbol_errors": rise["value"]} and report["periods"]
    assert [each["device"] for each in report["addresses"]] == ["mlx5_0", "mlx5_1"]
    assert "symbol_errors +" in verbena(*ask, "--step", "1h", "--csv").stdout
    assert "needs a token" in verbena(*ask[:2], status=1).stderr


def test_a_host_that_cannot_be_asked_is_named_with_the_cause(verbena, tmp_path):
    host = f"127.0.0.1:{free_port()}"
    assert f"{host}: Connection refused" in verbena("history", host, status=1).stderr
    assert "name one host" in verbena("history", "127.0.0.[1-2]", status=2).stderr
    assert "--file" in verbena("history", SAMPLE, status=2).stderr
    assert "not both" in verbena("history", host, "--state-dir", tmp_path, status=2).stderr
    assert "needs a HOST" in verbena("history", "--tls", status=2).stderr


def test_the_last_period_is_kept_at_a_stop_and_outlives_a_restart(start, verbena, tmp_path):
    agent = start('[history]\nperiod = "1h"\n')
    agent.wait_for_samples()
    assert agent.process.stop() == 0
    start()
    wait_until(lambda: len(recorded(verbena, tmp_path, kind="agent")) == 3, "a start, a stop and a start")
    stopped = recorded(verbena, tmp_path, kind="agent", state="stopped")
    with sqlite3.connect(tmp_path / "history.db") as database:
        query = "SELECT count(*) FROM periods WHERE time_ms <= (SELECT time_ms FROM events WHERE state = 'stopped')"
        assert (len(stopped), database.execute(query).fetchone()) == (1, (2,))


@pytest.mark.parametrize("at_boot", [False, True])
@pytest.mark.parametrize("offset", ["+365d", "-365d"])
def test_a_wrong_clock_loses_and_misdates_nothing(start, verbena, root, tmp_path, offset, at_boot):
    clock = WallClock(tmp_path)
    agent = start(env=clock.env)
    set_state(root, "mlx5_0", "1: DOWN", "2: Polling")
    earlier = recorded(verbena, tmp_path, name="link_down", device="mlx5_0")
    if at_boot:
        agent.process.stop()
    clock.set(offset)
    if at_boot:
        agent = start(env=clock.env)
    agent.wait_for_samples()
    set_state(root, "mlx5_1", "1: DOWN", "2: Polling")
    agent.wait_for_alarm("link_down", device="mlx5_1")
    clock.set("+0")
    recorded(verbena, tmp_path, name="link_down", device="mlx5_1")
    assert "by 365d" in recorded(verbena, tmp_path, kind="clock")[-1]["message"]
    assert recorded(verbena, tmp_path, name="link_down", device="mlx5_0")[0] == earlier[0]


def test_an_agent_goes_on_in_a_history_of_format_1_and_keeps_all_of_it(start, verbena, tmp_path):
    def old_records(path):
        report = verbena.json("history", "--file", path, "--since", "@0", "--until", "2026-01-31", "--step", "0")
        return report["events"], report["periods"]

    path = tmp_path / "history.db"
    path.write_bytes(SAMPLE.read_bytes())
    with sqlite3.connect(path) as database:
        for table in ("events", "periods"):
            database.execute(f"UPDATE {table} SET time_ms = time_ms - 400 * 86400000")
    before = old_records(path)
    assert all(before)
    start()
    recorded(verbena, tmp_path, kind="job", state="arrived")
    assert old_records(path) == before


def test_a_damaged_file_is_kept_and_costs_only_history(start, verbena, tmp_path):
    damaged = SAMPLE.read_bytes()[:5000]
    (tmp_path / "history.db").write_bytes(damaged)
    assert "damaged" in verbena("history", "--state-dir", tmp_path, status=2).stderr
    agent = start()
    agent.process.wait_for_output(r"kept as .*history\.db\.damaged-1")
    recorded(verbena, tmp_path, kind="agent", state="started")
    assert (tmp_path / "history.db.damaged-1").read_bytes() == damaged
    assert agent.metrics().value("verbena_port_up", device="mlx5_0", port="1") == 1


def test_damage_that_a_reader_meets_gives_what_is_left_and_a_new_file(start, verbena, tmp_path):
    path = tmp_path / "history.db"
    path.write_bytes(SAMPLE.read_bytes())
    with sqlite3.connect(path) as database:
        insert = "INSERT INTO periods (time_ms, length_ms, device, port, jobs) VALUES (?, 100, 'old', 1, ?)"
        database.executemany(insert, [(int(time.time() - 600) * 1000 + n * 100, f"unit:{n:0200}") for n in range(1000)])
    hole = path.read_bytes().index(f"unit:{500:0200}".encode()) // 4096 * 4096
    agent = start('[history]\nperiod = "200ms"\nmax_age = "3650d"\n')
    agent.wait_for_metrics(lambda metrics: metrics.value("verbena_history_up") == 1)
    with path.open("r+b") as file:
        file.seek(hole)
        file.write(bytes(4096))
    assert "some records are missing" in agent.json("/api/history")["problems"][0]["message"]
    agent.process.wait_for_output("kept as")
    (left,) = verbena.json("history", "--file", f"{path}.damaged-1", "--device", "old")["ports"]
    assert 45 < left["seconds"] <= 50


def test_a_locked_file_delays_neither_alarms_nor_the_stop(start, verbena, root, tmp_path):
    agent = start()
    recorded(verbena, tmp_path, kind="agent")
    with sqlite3.connect(tmp_path / "history.db", timeout=60) as database:
        database.execute("BEGIN EXCLUSIVE")
        set_state(root, "mlx5_0", "1: DOWN", "2: Polling")
        agent.wait_for_alarm("link_down", device="mlx5_0")
        assert agent.process.stop() == 0


def test_bad_requests_are_refused_with_the_cause(start, verbena, tmp_path):
    agent = start()
    recorded(verbena, tmp_path, kind="agent")
    for query, cause in {"since=soon": "is not a time", "snice=1h": "unknown parameter", "step=-1": "step"}.items():
        status, text = fetch(f"{agent.url}/api/history?{query}")
        assert status == 400 and cause in text
    assert agent.get("/api/history?format=csv").startswith("time,kind,")


@pytest.mark.parametrize(
    ("table", "cause"),
    [('period = "0s"', "period"), ('max_size = "1KiB"', "64KiB"), ("max_aeg = '1d'", "max_age")],
)
def test_bad_settings_name_their_line(verbena, tmp_path, table, cause):
    (tmp_path / "verbena.toml").write_text(f"[history]\n{table}\n")
    message = verbena("history", "--config", tmp_path / "verbena.toml", status=2).stderr
    assert "line 2" in message and cause in message


def test_says_how_to_get_a_history_and_makes_no_file(verbena, tmp_path):
    assert "agent --state-dir" in verbena("history", "--state-dir", tmp_path, status=2).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("version", [1, 2, 3])
def test_reads_a_history_of_each_format(verbena, version):
    path = SAMPLE.with_name(f"format-{version}.db")
    report = verbena.json("history", "--file", path, "--since", "2026-01-01", "--until", "2027-01-01", "--step", "0")
    alarms = [(event["name"], event["state"], event["jobs"]) for event in report["events"] if event["kind"] == "alarm"]
    assert alarms == [("link_down", state, ["slurm:4242"]) for state in ("firing", "resolved")]
    assert [(port["device"], port["jobs"]) for port in report["ports"]] == [("mlx5_0", []), ("mlx5_1", ["slurm:4242"])]
    assert report["periods"][3]["transmit_bytes_per_second"] == pytest.approx(2e10, rel=0.2)
    assert report["ports"][1]["increases"] == (None if version < 3 else {"ack_timeouts": 7, "retries_exhausted": 1})
    peers = [event["queue_pair"]["peer_address"] for event in report["events"] if event["kind"] == "qp"]
    assert peers == ([] if version < 3 else ["198.51.100.2"])


def test_a_time_of_day_is_local(verbena):
    (first,) = verbena.json("history", "--file", SAMPLE, "--since", "@0", "--until", "2099-01-01")["events"][:1]
    local = datetime.fromisoformat(first["time"]).astimezone(timezone(timedelta(hours=9)))
    text = verbena("history", "--file", SAMPLE, "--at", f"{local:%Y-%m-%d %H:%M}", env={"TZ": "JST-9"}).stdout
    assert f"{local:%Y-%m-%d %H:%M:%S}  node" in text
