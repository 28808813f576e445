"""`res`, `rds` and the agent's files for after a crash, as far as they need no RDMA kernel."""

import gzip
import os

import pytest

from support import sysfs
from support.agent import Agent
from support.ascend import Ascend
from support.resources import KINDS
from support.waiting import wait_until

BOOT = "0f0e0d0c-0b0a-4908-8706-05040302010{}"
KALLSYMS = "ffffffff81000000 T _stext\n"


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--pid", "me"], "is not a pid"),
        (["--list", "mw"], "cm_id"),
        (["--watch", "--from", "node.json"], "--watch cannot be used with --from"),
        (["--interval", "1s"], "needs --watch"),
        (["--watch", "--interval", "0"], "at least 100ms"),
        (["--kallsyms", "kallsyms"], "needs --core"),
        (["--debug-data", "/"], "needs --core"),
        (["--core", "/bin/sh", "--debug-data", "/", "--debug-data", "/nowhere"], "--debug-data /nowhere: No such file"),
        (["--core", "/nowhere/vmcore"], "No such file"),
        (["--core", "/"], "not a crash dump"),
        (["--core", "/bin/sh"], "an ELF program"),
    ],
)
def test_wrong_usage(verbena, arguments, message):
    assert message in verbena("res", *arguments, status=2).stderr


@pytest.mark.parametrize(
    "content, message",
    [
        (b"", "not a crash dump"),
        (gzip.compress(b"vmcore"), "unpack it"),
        (b'{"format": 1}', "--from"),
        (b"\x7fELF\x02\x01", "cut short"),
        (b"\x7fELF\x02\x01".ljust(16, b"\0") + b"\x04\0" + b"\x7f" * 38 + bytes(8), "header is damaged"),
        (b"KDUMP   " + bytes(5000), "header is damaged"),
    ],
    ids=["empty", "gzip", "snapshot", "cut-elf", "wild-elf", "kdump"],
)
def test_what_is_no_dump_is_refused(verbena, tmp_path, content, message):
    (tmp_path / "vmcore").write_bytes(content)
    assert message in verbena("rds", "--core", tmp_path / "vmcore", status=2).stderr


def test_a_named_pipe_is_refused_at_once(verbena, tmp_path):
    os.mkfifo(tmp_path / "vmcore")
    assert "pipe" in verbena("res", "--core", tmp_path / "vmcore", status=2).stderr


def test_files_alone_give_unknowns_and_never_zeros(verbena, eight_nics):
    devices = verbena.json("res", "--root", eight_nics)["devices"]
    assert [device["counts"] for device in devices] == [dict.fromkeys(KINDS)] * 8
    assert "--root reads only files" in verbena("res", "--root", eight_nics).stdout
    assert verbena.json("rds", "--root", eight_nics)["connections"] is None


def test_an_npu_has_four_counts_and_no_owners(verbena, make_root, tmp_path):
    npus = Ascend(tmp_path / "npu", cards=[1])
    (device,) = verbena.json("res", "--root", make_root(sysfs.node(0)), *npus.options)["devices"]
    assert [kind for kind, count in device["counts"].items() if count is not None] == ["pd", "cq", "qp", "mr"]
    assert (device["owners"], device["listed"], device["incomplete"]) == ([], None, False)


def host_in_boot(make_root, number, kallsyms=KALLSYMS):
    own = {"proc/sys/kernel/random/boot_id": BOOT.format(number), "proc/kallsyms": kallsyms}
    return make_root(sysfs.node(1) | own | {"sys/kernel/btf/vmlinux": f"types {number}"})


def test_the_agent_keeps_the_files_of_earlier_boots(verbena, spawn, make_root, tmp_path):
    for number in range(3):
        root = host_in_boot(make_root, number)
        agent = Agent(spawn, verbena, "--root", root, "--state-dir", tmp_path, config="[crash_aid]\nboots = 2\n")
        wait_until((tmp_path / "boots" / BOOT.format(number) / "btf/vmlinux").exists)
        agent.process.stop()
    assert sorted(path.name for path in (tmp_path / "boots").iterdir()) == [BOOT.format(1), BOOT.format(2)]
    before = tmp_path / "boots" / BOOT.format(1)
    assert (before / "btf/vmlinux").read_text().strip() == "types 1"
    assert (before / "kallsyms").stat().st_mode & 0o077 == 0
    assert verbena.json("res", "--from", before / "snapshot.json")["devices"][0]["name"] == "mlx5_0"


def test_the_agent_does_not_save_hidden_addresses(verbena, spawn, make_root, tmp_path):
    root = host_in_boot(make_root, 0, "0000000000000000 T _stext\n")
    Agent(spawn, verbena, "--root", root, "--state-dir", tmp_path).process.wait_for_output("CAP_SYSLOG")
    assert not list(tmp_path.glob("boots/*/kallsyms"))
