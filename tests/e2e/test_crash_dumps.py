"""`--core` on dumps that the lab makes from each kernel, against what that kernel said while it ran."""

import json
import mmap
import re
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import KERNELS, LAB_RUN, REPO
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
        run(*lab, *scene, cwd=REPO / "tests", timeout=700)
        (boot,) = (folder / "state/boots").iterdir()
        live = json.loads((folder / "live.json").read_text())
        yield SimpleNamespace(folder=folder, core=core, boot=boot, live=live)


def compress(crash, *options):
    make_acceptable_to_makedumpfile(crash.core)
    packed = crash.folder / "".join(("packed", *options))
    if not packed.exists():
        run("makedumpfile", *options, crash.core, packed, timeout=600)
    return packed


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
    assert report["connections"] == live["connections"] and report["connections"][0]["state"] == "up"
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


def test_compressed_dump(crash, verbena):
    assert_as_live(verbena.json("res", "--core", compress(crash, "-c", "-d", "23")), crash.live)


def test_kdumps_usual_filter_is_complete_or_says_that_it_is_not(crash, verbena):
    report = verbena.json("res", "--core", compress(crash, "-l", "-d", "31"))
    if not report["incomplete"]:
        assert owners_of(report) == crash.live["owners"]
        return
    assert report["problems"]
    for name, counts in counts_of(report).items():
        assert all(count in (None, crash.live["counts"][name][kind]) for kind, count in counts.items())


def test_cut_and_flattened_dumps_are_refused(crash, verbena, tmp_path):
    unusable = tmp_path / "vmcore"
    packed = compress(crash, "-l", "-d", "23")
    for whole, size in ((crash.core, 1 << 20), (packed, 5000), (packed, packed.stat().st_size - 100)):
        with whole.open("rb") as file:
            unusable.write_bytes(file.read(size))
        assert "cut short" in verbena("res", "--core", unusable, status=2).stderr
    with subprocess.Popen(["makedumpfile", "-F", "-l", crash.core], stdout=subprocess.PIPE) as flatten:
        unusable.write_bytes(flatten.stdout.read(65536))
        flatten.kill()
    assert "makedumpfile -R" in verbena("res", "--core", unusable, status=2).stderr


def test_wild_offsets_in_a_compressed_dumps_header_are_refused(crash, verbena, tmp_path):
    damaged = shutil.copy(compress(crash, "-l", "-d", "31"), tmp_path)
    with open(damaged, "r+b") as file:
        file.seek(4096 + 32)  # The sub-header's places and sizes of VMCOREINFO and the notes.
        file.write(b"\xe6" * 32)
    assert "damaged" in verbena("res", "--core", damaged, status=2).stderr
