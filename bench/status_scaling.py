#!/usr/bin/python3
"""Does `verbena status` grow no worse than linearly from 50 to 500 devices?

usage: bench/status_scaling.py             on trees of files like those of ConnectX-7 NICs
       lab/run --timeout 1800 bench/status_scaling.py   on that many Soft-RoCE devices
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

REPO = Path(__file__).resolve().parents[1]
VERBENA = os.environ.get("VERBENA_BIN", str(REPO / "build/verbena"))
SIZES = (50, 500)
# Ten times the devices may take ten times as long, and a tenth more for noise.
MOST_GROWTH = 11.0


def best_seconds(options: Sequence[str], devices: int, runs: int) -> float:
    command = [VERBENA, "status", "--json", "--window", "0", "--timeout", "60s", *options]
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        output = subprocess.run(command, check=True, capture_output=True).stdout
        times.append(time.perf_counter() - start)
    document = json.loads(output)
    if len(document["devices"]) != devices or document["problems"]:
        sys.exit(f"read {len(document['devices'])} of {devices} devices: {document['problems'][:3]}")
    return min(times)


def on_files(devices: int) -> float:
    make = "import sys; from support import sysfs as s; s.write_tree(sys.argv[1], s.node(int(sys.argv[2]), True))"
    with tempfile.TemporaryDirectory() as root:
        subprocess.run([sys.executable, "-c", make, root, str(devices)], cwd=REPO / "tests", check=True)
        return best_seconds(["--root", root], devices, runs=15)


def in_guest(devices: int) -> float:
    missing = range(len(os.listdir("/sys/class/infiniband")), devices)
    for program, line in (("ip", "link add d{0} up type dummy"), ("rdma", "link add b{0} type rxe netdev d{0}")):
        batch = "\n".join(line.format(index) for index in missing)
        subprocess.run([program, "-b", "-"], input=batch, text=True, check=True)
    return best_seconds([], devices, runs=1)


def main() -> None:
    guest = "verbena_lab" in Path("/proc/cmdline").read_text().split()
    few, many = ((in_guest if guest else on_files)(size) for size in SIZES)
    print(f"{SIZES[0]} devices: {few:.3f} s; {SIZES[1]} devices: {many:.3f} s")
    print(f"growth {many / few:.1f} times: {'met' if many / few <= MOST_GROWTH else 'MISSED'}")


if __name__ == "__main__":
    main()
