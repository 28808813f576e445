"""The memory that a bad file can take."""

import json
import os

import pytest

from support import REPO
from support.processes import run

MIB = 1 << 20
SIZE = 6 * MIB
SNAPSHOT = '{"kind":"verbena-snapshot","format":1,"time":0,"monotonic":0,"origin":"files",%s}'
DEVICES = SNAPSHOT % '"devices":[%s]'
STATUS = ("status", "--from")


def refusal(verbena, *arguments):
    """The message of a command that must fail, and its peak memory in bytes."""
    done = run("/usr/bin/time", "--quiet", "-f", "%M", *verbena.command(*arguments), status=(1, 2))
    *said, kib = done.stderr.splitlines()
    return done.stdout + "\n".join(said), int(kib) << 10


@pytest.fixture(scope="module")
def at_rest(verbena):
    return refusal(verbena, *STATUS, os.devnull)[1]


@pytest.mark.parametrize(
    "command, frame, unit, cause",
    [
        (STATUS, "[%s0]", "0,", "not a verbena snapshot"),
        (STATUS, "[%sx]", "[],", "not valid JSON"),
        (STATUS, "[%sx]", "\n", "too many line breaks"),
        (STATUS, "[/*%s*/x]", "\x01", "too many line breaks"),
        (STATUS, '["%s', "a", "cut short"),
        (STATUS, DEVICES % "%s{}", "{},", "more entries"),
        (STATUS, DEVICES % "%s{}", '{"ports":[{},{},{}]},', "more entries"),
        (STATUS, SNAPSHOT % '"devices":[],"placement":{"topology":{"cores":[%s""]}}', '"8191",', "more entries"),
        (STATUS, SNAPSHOT % '"devices":[],"resources":{"devices":[{"holdings":{"objects":{"qp":{"endpoints":[%s[]]}}}}]}',
         "[],", "more entries"),
        (STATUS, SNAPSHOT % '"devices":[],"resources":{"devices":[{"holdings":{"objects":{"qp":{"rows":"%s;"}}}}]}',
         ",", "is not valid"),
        (("fleet",), "%s!", "a\n", "not JSON"),
        (("fleet",), '{"kind":"verbena-history","format":1,"ports":[%s{}]}', "{},", "more entries"),
        (("headroom", "--placement"), '{"nodes":[],"workloads":[%s{}]}', '{"cpus":"8191"},', "more than"),
    ],
)  # fmt: skip
def test_json_takes_a_multiple_of_its_size(verbena, at_rest, tmp_path, command, frame, unit, cause):
    (tmp_path / "bad.json").write_text(frame % (unit * (SIZE // len(unit))))
    said, peak = refusal(verbena, *command, tmp_path / "bad.json")
    assert cause in said
    assert peak - at_rest < 18 * SIZE + 16 * MIB


@pytest.mark.parametrize(
    "text, cause",
    [
        ("a=[" + "0," * 500_000 + "]", "more than 150000 values"),
        ('a=["""\n#""",' + "{}," * 300_000 + "]", "more than 150000 values"),
        ('a=["""\n#""",{' + "a." * 100_000 + "a=1}]", "dots on one line"),
        ("".join(f"k{n}{'.a' * 29}=1\n" for n in range(4900)), "unknown key"),
    ],
    ids=["numbers", "tables-behind-a-hash", "dots-behind-a-hash", "dotted-keys"],
)
def test_toml_takes_at_most_64_mib(verbena, at_rest, tmp_path, text, cause):
    (tmp_path / "bad.toml").write_text(text)
    said, peak = refusal(verbena, "check", "--root", tmp_path, "--known-issues", tmp_path / "bad.toml")
    assert cause in said
    assert peak - at_rest < 64 * MIB


def test_a_hostlist_of_long_names_is_refused(verbena, at_rest, tmp_path):
    said, peak = refusal(verbena, "fleet", f"{tmp_path}/{'n' * 800}[0-99999].json")
    assert "names take more than 8 MiB" in said
    assert peak - at_rest < 64 * MIB


def test_the_densest_snapshot_of_a_node_opens(verbena, tmp_path):
    count = 300_000
    pairs = {"rows": "1,0,,;" + ";" * (count - 1), "endpoints": [[1, 2, 0, "rc", "rts", "", ""]] * count}
    device = {"name": "a", "counts": {"qp": count}, "holdings": {"owners": [{}], "objects": {"qp": pairs}}}
    section = json.dumps({"devices": [device]}, separators=(",", ":"))
    (tmp_path / "dense.json").write_text(SNAPSHOT % f'"devices":[],"resources":{section}')
    assert verbena.json("res", "--from", tmp_path / "dense.json")["devices"][0]["counts"]["qp"] == count


def test_fleet_reports_the_files_that_its_address_space_cannot_hold(verbena, tmp_path):
    (tmp_path / "good.json").write_bytes((REPO / "tests/data/snapshot/format-1.json").read_bytes())
    for number in range(4):
        with open(tmp_path / f"huge{number}.json", "wb") as file:
            file.truncate(250 * MIB)
    done = run("prlimit", f"--as={200 * MIB}", *verbena.command("fleet", tmp_path, "--json"), status=None)
    assert done.returncode in (0, 1), done.stderr
    assert done.stdout.count("out of memory") == 4
