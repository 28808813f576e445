"""`snapshot`, `--from` and `diff`."""

import json
import shutil

import pytest

from support import REPO, sysfs
from support.hang import hung
from support.processes import run
from support.sysfs import port_path

SAMPLES = REPO / "tests/data/snapshot"


@pytest.fixture
def save(verbena, tmp_path):
    def take(root, *options):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.json"
        verbena("snapshot", "--root", root, "-o", path, *options)
        return path

    return take


def timeless(document):
    return document | {"time": None, "host": document["host"] | {"uptime_seconds": None}}


def test_a_snapshot_gives_the_live_answers(verbena, make_root, save):
    odd = {"sys/class/infiniband/mlx5_1/fw_ver": b"\xff\x1b", port_path("mlx5_2", "rate"): "0 GB/sec"}
    root = make_root(sysfs.node(roce=True) | odd)
    with hung(root / port_path("mlx5_3", "state")):
        live = ["--root", root, "--timeout", "1s"]
        path = save(*live[1:])
        assert verbena("status", "--from", path).stdout == verbena("status", *live).stdout
        assert timeless(verbena.json("status", "--from", path)) == timeless(verbena.json("status", *live))
    assert verbena("snapshot", "--from", "-", "-o", "-", input=path.read_text()).stdout == path.read_text()
    assert [d["name"] for d in verbena.json("status", "--from", path, "--device", "*_5")["devices"]] == ["mlx5_5"]


def test_a_failed_write_keeps_the_old_file(verbena, eight_nics, save):
    path = save(eight_nics)
    before = path.read_bytes()
    limited = ["sh", "-c", 'trap "" XFSZ; ulimit -f 1; exec "$@"', "sh"]
    done = run(*limited, *verbena.command("snapshot", "--root", eight_nics, "-o", path), status=1)
    assert "File too large" in done.stderr
    assert (path.read_bytes(), list(path.parent.iterdir()), path.stat().st_mode & 0o77) == (before, [path], 0)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: "", "no JSON"),
        (lambda text: "\x7fELF\0\0", "not valid JSON"),
        (lambda text: '{"format": 1, "devices": []}', "not a verbena snapshot"),
        (lambda text: text.replace('"format":1', '"format":2', 1), "newer verbena"),
        (lambda text: text.replace('"state":"active"', '"state":"up"', 1), "damaged snapshot"),
        (lambda text: text.replace('"devices":[', '"devices":[7,', 1), "damaged snapshot"),
        (lambda text: "[" * 1_000_000, "nested more than 32"),
    ],
)
def test_unusable_snapshots(verbena, eight_nics, save, damage, cause):
    good, bad = save(eight_nics), save(eight_nics)
    bad.write_text(damage(good.read_text()))
    for command in (["status", "--from", bad], ["diff", good, bad]):
        done = verbena(*command, status=2)
        assert cause in done.stderr and str(bad) in done.stderr and not done.stdout


def test_an_oversized_snapshot_is_not_read(verbena, tmp_path):
    with open(tmp_path / "big", "wb") as file:
        file.truncate(2**33)
    assert "limit of 256 MiB" in verbena("status", "--from", tmp_path / "big", status=2).stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_snapshot_that_passed_through_an_editor(verbena, eight_nics, save, encoding):
    clean, edited = save(eight_nics), save(eight_nics)
    text = json.dumps(json.loads(clean.read_text()) | {"note": "from gpu001"}, indent=1, sort_keys=True)
    edited.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert verbena.json("status", "--from", edited) == verbena.json("status", "--from", clean)


def keeps(old, new):
    """All of old is in new."""
    if isinstance(old, dict):
        return all(name in new and keeps(value, new[name]) for name, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(keeps, old, new))
    return old == new


def test_format_1_opens_whole(verbena):
    path = SAMPLES / "format-1.json"
    stored = json.loads(path.read_text())
    del stored["written_by"]
    assert keeps(stored, json.loads(verbena("snapshot", "--from", path, "-o", "-").stdout))
    assert [device["name"] for device in verbena.json("status", "--from", path)["devices"]] == ["rxe0", "rxe1"]


def test_diff_shows_state_traffic_and_errors(verbena, eight_nics, save):
    before = save(sysfs.write_tree(eight_nics, {port_path("mlx5_4", "counters/port_rcv_data"): 900}))
    devices = eight_nics / "sys/class/infiniband"
    changes = {port_path("mlx5_0", "counters/port_xmit_data"): 2**40, port_path("mlx5_0", "counters/symbol_error"): 3}
    changes |= {port_path("mlx5_1", "state"): "1: DOWN", port_path("mlx5_4", "counters/port_rcv_data"): 5}
    sysfs.write_tree(eight_nics, changes | sysfs.nic(9))
    (devices / "mlx5_2").rename(devices / "ibp18s0")
    shutil.rmtree(devices / "mlx5_3")
    after = save(eight_nics)

    diff = verbena.json("diff", before, after)
    assert {tuple(change.values()) for change in diff["changes"]} == {
        ("ibp18s0", "name", "mlx5_2", "ibp18s0"),
        ("mlx5_1/1", "state", "active", "down"),
        ("mlx5_3", "device", "present", "absent"),
        ("mlx5_9", "device", "absent", "present"),
    }
    counters = {device["name"]: device["ports"][0]["counters"] for device in diff["devices"]}
    assert {name: n for name, n in counters["mlx5_0"].items() if n} == {"transmit_bytes": 2**42, "symbol_errors": 3}
    assert counters["mlx5_4"]["receive_bytes"] is None
    text = verbena("diff", before, after).stdout
    assert "+4 TiB" in text and "it was reset" in text
    assert "swap them" in verbena("diff", after, before).stdout
    assert verbena("diff", before, before).stdout.startswith("No changes")


def test_diff_does_not_subtract_across_a_reboot(verbena, eight_nics, save):
    before = save(eight_nics)
    changes = {"proc/sys/kernel/random/boot_id": "another", port_path("mlx5_0", "counters/port_xmit_data"): 5}
    diff = verbena.json("diff", before, save(sysfs.write_tree(eight_nics, changes)))
    assert diff["devices"] == [] and "different hosts or boots" in diff["problems"][0]["message"]
