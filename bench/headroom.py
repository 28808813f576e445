#!/usr/bin/python3
"""Times `verbena headroom` on 8 NUMA nodes with 200 to 2,000 cgroups, beside `find | xargs cat`.

    bench/headroom.py [--verbena PROGRAM] [--runs N]

The target: 2,000 cgroups take under 0.2 s besides the sampling window, and the time grows linearly from 200.
The cgroups are a tree of ordinary files, so that no privilege is needed.

A run takes both samples, with a window of 1 ms. The peer reads the same files twice and computes nothing.
"""

import argparse
import contextlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

NODES, CPUS_PER_NODE = 8, 32
SIZES = (0, 200, 500, 1000, 2000)
TARGET_S = 0.2
FILES = ("cgroup.events", "cpuset.cpus.effective", "cpu.stat", "cpu.max", "cpu.idle", "cpu.weight")


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text + "\n")


def cgroup_path(index: int) -> str:
    """Each is a workload of its own, which is the most work for the model."""
    forms = (
        f"kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{index:08x}_0000.slice",
        f"system.slice/slurmstepd.scope/job_{index}",
        f"system.slice/docker-{index:064x}.scope",
        f"system.slice/worker-{index}.service",
    )
    return forms[index % len(forms)]


@contextlib.contextmanager
def tree_of_files(count: int) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="verbena-bench-") as name:
        root, cpus = Path(name), NODES * CPUS_PER_NODE
        system = root / "sys/devices/system"
        write(system / "cpu/online", f"0-{cpus - 1}")
        for node in range(NODES):
            write(system / f"node/node{node}/cpulist", f"{node * CPUS_PER_NODE}-{(node + 1) * CPUS_PER_NODE - 1}")
        for cpu in range(cpus):
            write(system / f"cpu/cpu{cpu}/topology/thread_siblings_list", f"{cpu & ~1}-{cpu | 1}")
        write(root / "proc/stat", "\n".join(f"cpu{cpu} 9 0 9 900 0 0 0 0 0 0" for cpu in range(cpus)))
        write(root / "sys/fs/cgroup/cgroup.controllers", "cpuset cpu")
        for index in range(count):
            first = index * 4 % cpus
            texts = ("populated 1", f"{first}-{first + 3}", "usage_usec 123456", "max 100000", "0", "39")
            for file, text in zip(FILES, texts):
                write(root / "sys/fs/cgroup" / cgroup_path(index) / file, text)
        yield root


def seconds_of(command: list[str]) -> float:
    started = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def commands_for(verbena: str, count: int, root: Path) -> tuple[list[str], list[str]]:
    command = [verbena, "headroom", "--root", str(root), "--json"]
    found = len(json.loads(subprocess.check_output(command))["cpu"]["workloads"])
    if found != count:
        sys.exit(f"verbena found {found} of {count} workloads")
    peer = 'for sample in 1 2; do find "$0" -type f -print0 | xargs -0 cat; done'
    return [*command, "--window", "1ms"], ["sh", "-c", peer, str(root)]


def measure(verbena: str, runs: int) -> dict[int, list[float]]:
    """For each size, verbena's median and the peer's. The sizes take turns, so that they share the machine's drift."""
    with contextlib.ExitStack() as trees:
        commands = {count: commands_for(verbena, count, trees.enter_context(tree_of_files(count))) for count in SIZES}
        rounds = [{count: [seconds_of(each) for each in commands[count]] for count in SIZES} for _ in range(runs)]
    return {count: [statistics.median(one[count][side] for one in rounds) for side in (0, 1)] for count in SIZES}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--verbena", default=str(Path(__file__).resolve().parents[1] / "build/verbena"))
    parser.add_argument("--runs", type=int, default=21)
    options = parser.parse_args()

    print(f"{'cgroups':>8} {'verbena ms':>11} {'us a cgroup':>12} {'find+cat ms':>12} {'ratio':>6}")
    seconds = {}
    for count, (ours, peer) in measure(options.verbena, options.runs).items():
        seconds[count] = ours
        each = f"{(seconds[count] - seconds[0]) / count * 1e6:.1f}" if count else "-"
        print(f"{count:>8} {seconds[count] * 1e3:>11.1f} {each:>12} {peer * 1e3:>12.1f} {seconds[count] / peer:>6.2f}")
    growth = (seconds[2000] - seconds[0]) / (seconds[200] - seconds[0])
    print(f"2,000 cgroups: {seconds[2000]:.3f} s, {'within' if seconds[2000] < TARGET_S else 'PAST'} {TARGET_S} s")
    print(f"ten times the cgroups add {growth:.1f} times the time")


if __name__ == "__main__":
    main()
