#!/usr/bin/python3
"""Times `verbena check`, without traffic, on a tree of files like that of a host with 8 RoCE NICs.

    bench/check.py [PROGRAM]     the default is build/verbena

It is to take under 0.2 s, plus the counter window. The peer is a shell loop that reads only each
port's state and rate.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

REPO = Path(__file__).resolve().parents[1]
MOST_S = 0.2
WINDOW_S = 1
MAKE_TREE = "import sys; from support import sysfs as s; s.write_tree(sys.argv[1], s.node(8, roce=True))"
SHELL_LOOP = """
for port in "$1"/sys/class/infiniband/*/ports/*; do
  grep -q ACTIVE "$port/state" && grep -q LinkUp "$port/phys_state" && grep -q ^400 "$port/rate" || exit 1
done
"""


def median_s(command: Sequence[str], runs: int) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main() -> None:
    program = sys.argv[1] if sys.argv[1:] else str(REPO / "build/verbena")
    with tempfile.TemporaryDirectory() as root:
        subprocess.run([sys.executable, "-c", MAKE_TREE, root], cwd=REPO / "tests", check=True)
        inventory = f"{root}/good.json"
        subprocess.run([program, "inventory", "--root", root, "-o", inventory], check=True)
        check = [program, "check", "--root", root, "--expect", inventory]
        peer = median_s(["sh", "-c", SHELL_LOOP, "-", root], runs=21)
        results = {
            "one sample": median_s(check, runs=21),
            f"beyond a window of {WINDOW_S} s": median_s([*check, "--window", f"{WINDOW_S}s"], runs=5) - WINDOW_S,
        }
    print(f"shell loop: {peer:.3f} s")
    for name, seconds in results.items():
        verdict = "met" if seconds < MOST_S else "MISSED"
        print(f"check, {name}: {seconds:.3f} s, {seconds / peer:.2f} times the loop: {verdict}")


if __name__ == "__main__":
    main()
