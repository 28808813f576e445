#!/usr/bin/python3
"""How long, and in how much memory, does `verbena fleet` compare 1,000 and 10,000 snapshots of 8 ports?

usage: bench/fleet.py

The peer is jq, which only reads the same files and prints their firmware. The three take turns, and each
figure is a median. It needs about 700 MB in $TMPDIR.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

REPO = Path(__file__).resolve().parents[1]
VERBENA = os.environ.get("VERBENA_BIN", str(REPO / "build/verbena"))
MOST_SECONDS = 5.0
MOST_MEGABYTES = 200.0
MOST_GROWTH = 12.0
ODD_EVERY = 100
FEW, MANY = 1_000, 10_000
ROUNDS = 7


@dataclass(order=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.cpu_seconds:.2f} s of CPU, {self.megabytes:.0f} MB"


def measure(command: Sequence[str], folder: Path, output: Path) -> Cost:
    """GNU time reports the memory, since a child of this process would count this process's too."""
    timed = ["/usr/bin/time", "-f", "%U %S %M", *command]
    with output.open("wb") as stream:
        start = time.perf_counter()
        done = subprocess.run(timed, cwd=folder, stdout=stream, stderr=subprocess.PIPE, check=True)
    user, system, kibibytes = map(float, done.stderr.split()[-3:])
    return Cost(time.perf_counter() - start, user + system, kibibytes * 1024 / 1e6)


def template(root: Path) -> str:
    """A RoCE node with two samples of every counter, at values as long as a busy node's."""
    make = "import sys; from support import sysfs as s; s.write_tree(sys.argv[1], s.node(8, True, 'HOSTNAME'))"
    subprocess.run([sys.executable, "-c", make, str(root)], cwd=REPO / "tests", check=True)
    values = random.Random(1)
    for pattern in ("*_data", "*_packets", "*_requests"):
        for counter in sorted(root.glob(f"sys/class/infiniband/*/ports/1/*counters/{pattern}")):
            counter.write_text(f"{values.randrange(2**31)}\n")
    command = [VERBENA, "snapshot", "--root", str(root), "--window", "10ms", "-o", "-"]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def write_snapshots(folder: Path, snapshot: str, nodes: int) -> None:
    folder.mkdir()
    for number in range(nodes):
        text = snapshot.replace("HOSTNAME", f"gpu{number:05}")
        odd = number % ODD_EVERY == 0
        (folder / f"gpu{number:05}.json").write_text(text.replace("28.41.1000", "28.39.1002") if odd else text)
    os.sync()


def compare(folder: Path, nodes: int, output: Path) -> Cost:
    cost = measure([VERBENA, "fleet", ".", "--json"], folder, output)
    report = json.loads(output.read_text())
    named = [len(each["nodes"]) for each in report["outliers"] if each["property"] == "firmware"]
    if report["compared"] != nodes or named != [nodes // ODD_EVERY]:
        sys.exit(f"compared {report['compared']} of {nodes} nodes, and named {named}")
    return cost


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        small, large, output = (Path(name, each) for each in ("small", "large", "output"))
        snapshot = template(Path(name, "root"))
        write_snapshots(small, snapshot, FEW)
        write_snapshots(large, snapshot, MANY)
        jq = ["jq", "-r", ".devices[].firmware", *sorted(os.listdir(small))]
        rounds = [
            (compare(small, FEW, output), measure(jq, small, output), compare(large, MANY, output))
            for _ in range(ROUNDS)
        ]
    few, peer, many = (sorted(costs)[ROUNDS // 2] for costs in zip(*rounds))
    print(f"{FEW} snapshots of {len(snapshot) // 1000} kB: {few}")
    print(f"jq on the same files: {peer}; verbena takes {few.cpu_seconds / peer.cpu_seconds:.2f} of its CPU")
    print(f"{MANY} snapshots: {many}")
    print(f"under {MOST_SECONDS:g} s: {verdict(few.seconds < MOST_SECONDS)}")
    print(f"under {MOST_MEGABYTES:g} MB: {verdict(few.megabytes < MOST_MEGABYTES)}")
    growth = many.seconds / few.seconds
    print(f"growth {growth:.1f} times: {verdict(growth <= MOST_GROWTH)}")


if __name__ == "__main__":
    main()
