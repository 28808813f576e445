"""`--core` on dumps that the lab makes from each kernel, against what that kernel said while it ran."""

import json
import mmap
import re
import shutil
import struct
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import KERNELS, LAB_RUN, REPO
from support.crash_scene import PATIENCE_S
from support.processes import run
from support.resources import counts_of, owners_of

PROCESS_FACTS = "command job uid cgroup counts mr_bytes pinned_bytes memlock_unlimited memlock_exempt".split()


def make_acceptable_to_makedumpfile(core):
    """It wants the program headers right after the ELF header, where QEMU puts section headers."""
    with core.open("r+b") as file, mmap.mmap(file.fileno(), 4096) as head:
        (offset,) = struct.unpack_from("=Q", head, 32)
        size, count = struct.unpack_from("=HH", head, 54)
        head.move(64, offset, size * count)
        struct.pack_into("=QQIHHHHHH", head, 32, 64, 0, 0, 64, size, count, 0, 0, 0)


@pytest.fixture(scope="module", params=KERNELS)
def crash(request):
    with tempfile.TemporaryDirectory(prefix="verbena-test-") as name:
        folder = Path(name)
        core = folder / "vmcore"
        scene = ["/usr/bin/python3", "-B", "-m", "support.crash_scene", folder]
        lab = [LAB_RUN, "--kernel", request.param, "--read-only", "--share", folder, "--core", core]
        run(*lab, "--timeout", 2 * PATIENCE_S, *scene, cwd=REPO / "tests", timeout=None)
        (boot,) = (folder / "state/boots").iterdir()
        live = json.loads((folder / "live.json").read_text())
        yield SimpleNamespace(folder=folder, core=core, boot=boot, live=live)


@pytest.fixture(scope="module")
def verbena(verbena):
    """With time to read a dump from a busy disk."""

    def call(*arguments, **options):
        return verbena(*arguments, timeout=PATIENCE_S, **options)

    call.json = lambda *arguments: verbena.json(*arguments, timeout=PATIENCE_S)
    return call


@pytest.fixture(scope="module")
def packed(crash):
    """Compressing is most of this file's work, so it is done twice and no more."""
    make_acceptable_to_makedumpfile(crash.core)
    script = (
        "makedumpfile -F -c -d 23 vmcore >flattened && makedumpfile -R compressed <flattened && "
        "makedumpfile -l -d 31 vmcore filtered"
    )
    run("sh", "-c", script, cwd=crash.folder, timeout=PATIENCE_S)
    return SimpleNamespace(**{name: crash.folder / name for name in ("flattened", "compressed", "filtered")})


def processes_of(report):
    return {one["pid"]: [one[fact] for fact in PROCESS_FACTS] for one in report["owners"] if one["pid"]}


def assert_as_live(report, live):
    assert (report["incomplete"], report["problems"]) == (False, [])
    assert counts_of(report) == live["counts"] == counts_of(live["res"])
    assert owners_of(report) == live["owners"] == owners_of(live["res"])
    assert processes_of(report) == processes_of(live["res"])
    assert report["limits"] == live["res"]["limits"]


def test_elf_dump_and_its_snapshot(crash, verbena):
    saved = crash.folder / "from-dump.json"
    verbena("snapshot", "--core", crash.core, "-o", saved)
    report = verbena.json("res", "--from", saved)
    assert_as_live(report, crash.live)
    assert [counts_of(report)[name]["mr"] for name in ("renamed0", "rxe0")] == [0, 4200]
    assert report["jobs"][0]["job"] == "slurm:4242" and report["limits"][0]["limit"] == 5000
    assert len(verbena.json("res", "--from", saved, "--list", "mr")["objects"]) == 4200
    # Owners are the same processes as in the agent's last snapshot, so nothing has changed hands.
    assert verbena.json("diff", crash.boot / "snapshot.json", saved)["resources"] == []


def test_rds(crash, verbena):
    report, live = verbena.json("rds", "--core", crash.core), crash.live["rds"]
    assert (report["incomplete"], report["problems"]) == (False, [])
    # The connection over TCP keeps trying, so its state changes.
    ours, theirs = ([c for c in one["connections"] if c["transport"] != "tcp"] for one in (report, live))
    assert ours == theirs and ours[0]["state"] == "up" and len(report["connections"]) == len(live["connections"])
    assert report["ib_connections"] == live["ib_connections"] and report["ib_connections"][0]["max_mrs"] > 0
    assert sorted(report["sockets"], key=str) == sorted(live["sockets"], key=str) and len(live["sockets"]) == 4
    ours, theirs = ([m for m in one["messages"] if m["queue"] != "retransmit"] for one in (report, live))
    assert ours == theirs
    assert [(m["queue"], m["local"], m["remote"], m["size_bytes"]) for m in ours if m["size_bytes"]] == [
        ("receive", "198.51.100.1:4001", "198.51.100.1:4000", 27183),
        ("send", "198.51.100.1:4002", "198.51.100.77:4003", 314),
    ]
    assert set(report["counters"]) == set(live["counters"])
    assert all(report["counters"][name] >= value for name, value in live["counters"].items())
    for name in ("send_queued", "recv_queued", "recv_delivered", "copy_from_user", "ib_rx_cq_event"):
        assert report["counters"].get(name) == live["counters"].get(name)
    assert re.search(r"receive +198.51.100.1:4001 +198.51.100.1:4000 +1 +27183", verbena("rds", "--core", crash.core).stdout)
    assert [(d["name"], d["addresses"], d["counts"]) for d in report["devices"]] == [
        (d["name"], d["addresses"], d["counts"]) for d in live["devices"]
    ]


def test_kcore(crash):
    assert_as_live(crash.live["kcore"], crash.live)


def test_without_ib_core_there_are_no_devices_and_none_is_loaded(crash):
    answers = crash.live["without_rdma"]
    for source in ("live", "kcore"):
        assert (answers[source]["devices"], answers[source]["incomplete"]) == ([], False)
    assert not answers["loaded"]


def test_the_agents_files_serve_a_dump_that_names_no_kallsyms(crash, verbena):
    def rename_in_vmcoreinfo(old, new):
        with crash.core.open("r+b") as file, mmap.mmap(file.fileno(), 16384) as head:
            head[:] = head[:].replace(old, new)

    rename_in_vmcoreinfo(b"SYMBOL(kallsyms_", b"SYMBOL(somewhat_")
    try:
        assert "--kallsyms FILE" in verbena("res", "--core", crash.core, status=2).stderr
        saved = ["--kallsyms", crash.boot / "kallsyms", "--btf", crash.boot / "btf"]
        assert_as_live(verbena.json("res", "--core", crash.core, *saved), crash.live)
    finally:
        rename_in_vmcoreinfo(b"SYMBOL(somewhat_", b"SYMBOL(kallsyms_")


def test_symbols_that_name_no_variables_are_enough(crash, verbena, tmp_path):
    """Without CONFIG_KALLSYMS_ALL a kernel lists only its functions and the bounds of its sections."""
    lines = (crash.boot / "kallsyms").read_text().splitlines(keepends=True)
    (tmp_path / "few").write_text("".join(filter(re.compile(r"\w+ ([tT] |. __start_|. __stop_)").match, lines)))
    assert_as_live(verbena.json("res", "--core", crash.core, "--kallsyms", tmp_path / "few"), crash.live)


def test_files_that_do_not_match_are_refused(crash, verbena, tmp_path):
    other = shutil.copytree(crash.boot, tmp_path / "other")
    (other / "kallsyms").write_text("ffffffff80000000 T _stext\n")
    (other / "btf/ib_core").write_bytes((other / "btf/rds").read_bytes())
    for name in ("kallsyms", "btf"):
        refusal = verbena("res", "--core", crash.core, f"--{name}", other / name, status=2).stderr
        assert "does not match the dump" in refusal


@pytest.mark.parametrize("form", ["compressed", "flattened"])
def test_makedumpfiles_dump(crash, packed, verbena, form):
    assert_as_live(verbena.json("res", "--core", getattr(packed, form)), crash.live)


def test_a_flattened_dump_leaves_no_copy_and_names_a_folder_that_is_unusable(packed, verbena, tmp_path):
    verbena("res", "--core", packed.flattened, env={"TMPDIR": tmp_path})
    assert list(tmp_path.iterdir()) == []
    said = verbena("res", "--core", packed.flattened, env={"TMPDIR": tmp_path / "absent"}, status=2).stderr
    assert "absent: No such file" in said and "set TMPDIR" in said


def test_kdumps_usual_filter_is_complete_or_says_that_it_is_not(crash, packed, verbena):
    report = verbena.json("res", "--core", packed.filtered)
    if not report["incomplete"]:
        assert owners_of(report) == crash.live["owners"]
        return
    assert report["problems"]
    for name, counts in counts_of(report).items():
        assert all(count in (None, crash.live["counts"][name][kind]) for kind, count in counts.items())


def test_cut_dumps_are_refused(crash, packed, verbena, tmp_path):
    unusable = tmp_path / "vmcore"
    cuts = [(crash.core, 1 << 20), (packed.compressed, 5000), (packed.flattened, 65536)]
    cuts += [(whole, whole.stat().st_size - 16) for whole in (packed.compressed, packed.flattened)]
    for whole, size in cuts:
        with whole.open("rb") as file:
            unusable.write_bytes(file.read(size))
        assert "cut short" in verbena("res", "--core", unusable, status=2).stderr


@pytest.mark.parametrize(
    "version, piece, cause",
    [(2, (0, 0), "unknown version"), (1, (1 << 50, 0), "damaged"), (1, (0, -2), "damaged"), (1, (0, 0), "not a crash dump")],
)
def test_forged_flattened_dumps_are_refused(verbena, tmp_path, version, piece, cause):
    header = struct.pack(">16sqq", b"makedumpfile", 1, version).ljust(4096, b"\0")
    (tmp_path / "dump").write_bytes(header + struct.pack(">4q", *piece, -1, -1))
    assert cause in verbena("res", "--core", tmp_path / "dump", status=2).stderr


def test_wild_offsets_in_a_compressed_dumps_header_are_refused(packed, verbena, tmp_path):
    damaged = shutil.copy(packed.filtered, tmp_path)
    with open(damaged, "r+b") as file:
        file.seek(4096 + 32)  # The sub-header's places and sizes of VMCOREINFO and the notes.
        file.write(b"\xe6" * 32)
    assert "damaged" in verbena("res", "--core", damaged, status=2).stderr
