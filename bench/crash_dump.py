#!/usr/bin/python3
"""Compares `verbena res --core` with drgn and the kernel's debug files, on the same dump.

usage: bench/crash_dump.py VMCORE [DEBUG_VMLINUX DEBUG_IB_CORE_KO]

Make a dump with `lab/run --core VMCORE hold rxe0 --mrs 4500 --detach`. The debug files are in Debian's
linux-image-RELEASE-dbg; without them only verbena is measured. Both readers count objects by owner.
"""

import collections
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

VERBENA = os.environ.get("VERBENA_BIN") or str(Path(__file__).resolve().parents[1] / "build/verbena")
RUNS = 5

DRGN_SCRIPT = """
import collections, json, sys
import drgn
from drgn.helpers.linux.radixtree import radix_tree_for_each as entries

program = drgn.Program()
program.set_core_dump(sys.argv[1])
program.load_debug_info(sys.argv[2:])
owners = collections.Counter()
for _, pointer in entries(program.variable("devices", "infiniband/core/device.c").address_of_()):
    device = drgn.cast("struct ib_device *", pointer)
    for kind in ("PD", "CQ", "QP", "CM_ID", "MR", "CTX", "SRQ"):
        for _, pointer in entries(device.res[program["RDMA_RESTRACK_" + kind]].xa.address_of_()):
            entry = drgn.cast("struct rdma_restrack_entry *", pointer)
            owners[str(entry.task.tgid.value_()) if entry.user else entry.kern_name.string_().decode()] += 1
print(json.dumps(owners))
"""


class Cost(NamedTuple):
    seconds: float
    mebibytes: float
    output: bytes


def run_once(command: list[str]) -> Cost:
    start = time.monotonic()
    environment = os.environ | {"DRGN_USE_LIBKDUMPFILE_FOR_ELF": "1"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} failed")
    return Cost(time.monotonic() - start, usage.ru_maxrss / 1024, output)


def measure(name: str, command: list[str]) -> Cost:
    runs = [run_once(command) for _ in range(RUNS + 1)][1:]  # The first fills the page cache.
    cost = Cost(statistics.median(run.seconds for run in runs), max(run.mebibytes for run in runs), runs[0].output)
    print(f"{name:8} {cost.seconds:6.3f} s {cost.mebibytes:6.1f} MiB")
    return cost


def main() -> int:
    if len(sys.argv) not in (2, 4):
        sys.exit(__doc__)
    ours = measure("verbena", [VERBENA, "res", "--json", "--core", sys.argv[1]])
    if len(sys.argv) == 2:
        print("drgn     skipped: no debug files were given")
        return 0
    theirs = measure("drgn", ["/usr/bin/python3", "-c", DRGN_SCRIPT, *sys.argv[1:]])
    owners: collections.Counter[str] = collections.Counter()
    for owner in json.loads(ours.output)["owners"]:
        owners[str(owner["pid"] or owner["module"])] += sum(owner["counts"].values())
    if owners != json.loads(theirs.output):
        sys.exit(f"the readers disagree: {dict(owners)} and {theirs.output.decode()}")
    time_ratio, memory_ratio = ours.seconds / theirs.seconds, ours.mebibytes / theirs.mebibytes
    print(f"both find the same {owners.total()} objects and {len(owners)} owners")
    print(f"time {time_ratio:.2f} of drgn's (target: 1 or less), memory {memory_ratio:.2f} (target: 0.25 or less)")
    return 0 if time_ratio <= 1 and memory_ratio <= 0.25 else 1


if __name__ == "__main__":
    sys.exit(main())
