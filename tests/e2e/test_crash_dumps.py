"""`--core` on dumps that the lab makes from each kernel, against what that kernel said while it ran."""

import contextlib
import json
import mmap
import os
import platform
import re
import shutil
import struct
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from support import KERNELS, LAB_RUN, REPO
from support.crash_scene import PATIENCE_S
from support.dump_tools import RELEASES, debian_debug_data, foreign_makedumpfile
from support.processes import run
from support.resources import counts_of, owners_of

ARCH = os.environ.get("VERBENA_ARCH") or platform.machine()
PROCESS_FACTS = "command job uid cgroup mr_bytes pinned_bytes memlock_unlimited memlock_exempt".split()


def make_acceptable_to_makedumpfile(core):
    """It wants the program headers right after the ELF header, where QEMU puts section headers."""
    with core.open("r+b") as file, mmap.mmap(file.fileno(), 4096) as head:
        (offset,) = struct.unpack_from("=Q", head, 32)
        size, count = struct.unpack_from("=HH", head, 54)
        head.move(64, offset, size * count)
        struct.pack_into("=QQIHHHHHH", head, 32, 64, 0, 0, 64, size, count, 0, 0, 0)


@contextlib.contextmanager
def changed_vmcoreinfo(core, old, new):
    with core.open("r+b") as file, mmap.mmap(file.fileno(), 16384) as head:
        before = head[:]
        head[:] = before.replace(old, new)
        try:
            yield
        finally:
            head[:] = before


def in_lab(kernel, *words):
    lab = [LAB_RUN, "--kernel", kernel, "--arch", ARCH, "--read-only", "--timeout", 2 * PATIENCE_S]
    return run(*lab, *words, cwd=REPO / "tests", timeout=None).stdout


def debug_data_of(kernel):
    return debian_debug_data(kernel, ARCH, in_lab(kernel, "uname", "-r").strip())


@contextlib.contextmanager
def crashed_guest(kernel, debug_data, *scene_options):
    """`source` is the options that read its dump, and `aids` those of them that do not name the dump."""
    with tempfile.TemporaryDirectory(prefix="verbena-test-") as name:
        folder = Path(name)
        core = folder / "vmcore"
        aids = ["--debug-data", debug_data] if debug_data else []
        scene = ["/usr/bin/python3", "-B", "-m", "support.crash_scene", folder, *aids, *scene_options]
        in_lab(kernel, "--share", folder, "--core", core, *scene)
        (boot,) = (folder / "state/boots").iterdir()
        live = json.loads((folder / "live.json").read_text())
        source = ["--core", core, *aids]
        yield SimpleNamespace(kernel=kernel, folder=folder, core=core, boot=boot, live=live, aids=aids, source=source)


@pytest.fixture(scope="module", params=KERNELS)
def crash(request):
    """Linux 5.10 has no BTF for modules."""
    with crashed_guest(request.param, debug_data_of("5.10") if request.param == "5.10" else None) as guest:
        yield guest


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
    script = "{0} -F -c -d 23 vmcore >flattened && {0} -R compressed <flattened && {0} -l -d 31 vmcore filtered"
    if ARCH == platform.machine():
        run("sh", "-c", script.format("makedumpfile"), cwd=crash.folder, timeout=PATIENCE_S)
    else:
        script = f"cd {crash.folder} && " + script.format(foreign_makedumpfile(ARCH, crash.folder))
        # It refuses 52 bits with small pages. The lab's processor has 48, which is what the kernel then uses.
        with changed_vmcoreinfo(crash.core, b"(VA_BITS)=52", b"(VA_BITS)=48"):
            in_lab(crash.kernel, "--share", crash.folder, "sh", "-c", script)
    return SimpleNamespace(**{name: crash.folder / name for name in ("flattened", "compressed", "filtered")})


def processes_of(report):
    return {one["pid"]: [one[fact] for fact in PROCESS_FACTS] for one in report["owners"] if one["pid"]}


def listed_owners_of(report, live):
    """A dump has the owners of contexts too, which older kernels do not list while they run."""
    return {key: count for key, count in owners_of(report).items() if key.split()[-1] in live["listed"]}


def assert_as_live(report, live):
    assert (report["incomplete"], report["problems"]) == (False, [])
    assert counts_of(report) == live["counts"] == counts_of(live["res"])
    assert listed_owners_of(report, live) == live["owners"] == listed_owners_of(live["res"], live)
    assert [owner["counts"]["ctx"] for owner in report["owners"] if owner["pid"]] == [1, 1]
    assert processes_of(report) == processes_of(live["res"])
    assert report["limits"] == live["res"]["limits"]


def test_elf_dump_and_its_snapshot(crash, verbena):
    saved = crash.folder / "from-dump.json"
    verbena("snapshot", *crash.source, "-o", saved)
    report = verbena.json("res", "--from", saved)
    assert_as_live(report, crash.live)
    assert [counts_of(report)[name]["mr"] for name in ("renamed0", "rxe0")] == [0, 4200]
    assert report["jobs"][0]["job"] == "slurm:4242" and report["limits"][0]["limit"] == 5000
    assert len(verbena.json("res", "--from", saved, "--list", "mr")["objects"]) == 4200
    # Owners are the same processes as in the agent's last snapshot, so nothing has changed hands.
    assert verbena.json("diff", crash.boot / "snapshot.json", saved)["resources"] == []


def test_status(crash, verbena):
    report, live = verbena.json("status", *crash.source), crash.live["status"]
    for fact in ("hostname", "kernel", "architecture", "boot_id"):
        assert report["host"][fact] == live["host"][fact]
    assert (report["host"]["architecture"], report["result"]) == (ARCH, "unknown")
    for fact in ("name", "node_guid", "limits", "resources"):
        assert [device[fact] for device in report["devices"]] == [device[fact] for device in live["devices"]]
    text = verbena("status", *crash.source).stdout
    assert re.search(r"train \(\d+\) +slurm:4242 +70 +1 +4200", text)
    assert "a crash dump gives no ports" in text and "verbena check" not in text and "no port of it" not in text


def test_the_guests_own_program_reads_its_dump(crash, packed):
    if ARCH == platform.machine():
        pytest.skip("the guest's program is this host's; set VERBENA_ARCH to another architecture")
    script = 'for core; do verbena res --json --core "$core" >"$core.json" || exit; done'
    forms = [crash.core, packed.compressed, packed.flattened]
    in_lab(crash.kernel, "--share", crash.folder, "sh", "-c", script, "sh", *forms)
    for core in forms:
        assert_as_live(json.loads(core.with_suffix(".json").read_text()), crash.live)


def test_an_ib_core_without_btf_is_read_with_its_debug_data(crash, verbena, tmp_path):
    if crash.kernel not in RELEASES:
        pytest.skip("it downloads a debug package; `scripts/test linux-5.10 linux-newest` run it")
    with contextlib.ExitStack() as stack:
        guest = crash
        if not crash.aids:
            guest = stack.enter_context(crashed_guest(crash.kernel, debug_data_of(crash.kernel), "--strip-btf"))
        said = verbena("res", "--core", guest.core, status=2).stderr
        release, build_id = guest.live["status"]["host"]["kernel"], guest.live["ib_core_build_id"]
        for part in (f"ib_core (build id {build_id})", f"linux-image-{release}-dbg", "--debug-data PATH"):
            assert part in said
        (module,) = guest.aids[1].rglob("ib_core.ko")
        run("objcopy", "--only-keep-debug", "--compress-debug-sections", module, tmp_path / "ib_core.ko.debug")
        for path in (guest.aids[1], module, tmp_path / "ib_core.ko.debug"):
            assert_as_live(verbena.json("res", "--core", guest.core, "--debug-data", path), guest.live)
        assert_as_live(guest.live["kcore"], guest.live)
        other = tmp_path / "ib_core.ko"
        other.write_bytes(module.read_bytes().replace(bytes.fromhex(build_id), bytes(20)))
        assert "of another build" in verbena("res", "--core", guest.core, "--debug-data", other, status=2).stderr


def test_rds_is_unknown_without_the_debug_data_of_its_module(crash, verbena):
    if not crash.aids:
        pytest.skip("this kernel's modules have BTF; `scripts/test linux-5.10` runs it")
    (module,) = crash.aids[1].rglob("ib_core.ko")
    report = verbena.json("rds", "--core", crash.core, "--debug-data", module)
    assert (report["connections"], report["sockets"]) == (None, None)
    assert "No debug data was found for rds (" in report["problems"][0]["message"]


def test_rds(crash, verbena):
    report, live = verbena.json("rds", *crash.source), crash.live["rds"]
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
    assert re.search(r"receive +198.51.100.1:4001 +198.51.100.1:4000 +1 +27183", verbena("rds", *crash.source).stdout)
    ours, theirs = (
        [(d["name"], d["addresses"], [d["counts"][kind] for kind in crash.live["listed"]]) for d in one["devices"]]
        for one in (report, live)
    )
    assert ours == theirs


def test_kcore(crash):
    assert_as_live(crash.live["kcore"], crash.live)


def test_without_ib_core_there_are_no_devices_and_none_is_loaded(crash):
    answers = crash.live["without_rdma"]
    for source in ("live", "kcore"):
        assert (answers[source]["devices"], answers[source]["incomplete"]) == ([], False)
    assert not answers["loaded"]


def test_the_agents_files_serve_a_dump_that_names_no_kallsyms(crash, verbena):
    with changed_vmcoreinfo(crash.core, b"SYMBOL(_stext", b"SYMBOL(_other"):
        assert "--kallsyms FILE" in verbena("res", *crash.source, status=2).stderr
        saved = ["--kallsyms", crash.boot / "kallsyms", "--btf", crash.boot / "btf"]
        assert_as_live(verbena.json("res", *crash.source, *saved), crash.live)


def test_symbols_that_name_no_variables_are_enough(crash, verbena, tmp_path):
    """Without CONFIG_KALLSYMS_ALL a kernel lists only its functions and the bounds of its sections."""
    lines = (crash.boot / "kallsyms").read_text().splitlines(keepends=True)
    (tmp_path / "few").write_text("".join(filter(re.compile(r"\w+ ([tT] |. __start_|. __stop_)").match, lines)))
    assert_as_live(verbena.json("res", *crash.source, "--kallsyms", tmp_path / "few"), crash.live)


def test_files_that_do_not_match_are_refused(crash, verbena, tmp_path):
    other = shutil.copytree(crash.boot, tmp_path / "other")
    (other / "kallsyms").write_text("ffffffff80000000 T _stext\n")
    changed = other / "btf" / ("vmlinux" if crash.aids else "ib_core")
    changed.write_bytes(changed.read_bytes()[:-2] + b"?\0")
    for name in ("kallsyms", "btf"):
        refusal = verbena("res", *crash.source, f"--{name}", other / name, status=2).stderr
        assert "does not match the dump" in refusal


@pytest.mark.parametrize("form", ["compressed", "flattened"])
def test_makedumpfiles_dump(crash, packed, verbena, form):
    assert_as_live(verbena.json("res", "--core", getattr(packed, form), *crash.aids), crash.live)


def test_a_flattened_dump_leaves_no_copy_and_names_a_folder_that_is_unusable(crash, packed, verbena, tmp_path):
    verbena("res", "--core", packed.flattened, *crash.aids, env={"TMPDIR": tmp_path})
    assert list(tmp_path.iterdir()) == []
    said = verbena("res", "--core", packed.flattened, env={"TMPDIR": tmp_path / "absent"}, status=2).stderr
    assert "absent: No such file" in said and "set TMPDIR" in said


def test_kdumps_usual_filter_is_complete_or_says_that_it_is_not(crash, packed, verbena):
    report = verbena.json("res", "--core", packed.filtered, *crash.aids)
    if not report["incomplete"]:
        assert listed_owners_of(report, crash.live) == crash.live["owners"]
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
