#!/usr/bin/python3
"""What `verbena run` costs ib_write_bw, which is to be under 2% of its bandwidth.

usage: lab/run bench/run.py [ROUNDS]

Each round runs the client alone, under `run` with eBPF, and under `run` without, in an order that turns. A cost is the
median over the rounds of the loss against that round's run alone. A second run alone shows the noise. Beside it is
the CPU time that verbena itself took while data moved, which noise does not touch. It exits 1 if the target is missed.
"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from transfer import PEER_PORT, VERBENA, listening

MOST_COST = 0.02
SECONDS = 2
PROGRAM = ["ib_write_bw", "-d", "rxe0", "-x", "1", "-F", "-p", str(PEER_PORT), "-s", "65536", "-D", str(SECONDS)]
WAYS: dict[str, list[str]] = {
    "alone": [],
    "with eBPF": [VERBENA, "run", "--"],
    "without eBPF": [VERBENA, "run", "--no-trace", "--"],
    "alone again": [],
}


def cpu_s(pid: int) -> float:
    """Of a process's own threads, without its children."""
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def measure(prefix: Sequence[str]) -> tuple[float, float]:
    """MiB/s, and the share of one core that the first process of `prefix` took meanwhile."""
    command = [*prefix, "stdbuf", "-oL", *PROGRAM, "127.0.0.1"]
    with listening(PROGRAM, PEER_PORT), subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as client:
        assert client.stdout
        if not any("#bytes" in line for line in client.stdout):
            sys.exit("ib_write_bw did not start")
        before, start = cpu_s(client.pid), time.monotonic()
        time.sleep(0.9 * SECONDS)
        share = (cpu_s(client.pid) - before) / (time.monotonic() - start)
        return float(client.stdout.read().split()[3]), share


def start_and_end_s(prefix: Sequence[str]) -> float:
    start = time.monotonic()
    subprocess.run([*prefix, "true"], check=True)
    return time.monotonic() - start


def main() -> int:
    if "VERBENA_LAB" not in os.environ:
        sys.exit(__doc__)
    names = list(WAYS)
    rounds = []
    for turn in range(int(sys.argv[1]) if sys.argv[1:] else 12):
        rounds.append({name: measure(WAYS[name]) for name in names[turn % len(names) :] + names[: turn % len(names)]})
    print(f"alone: {statistics.median(each['alone'][0] for each in rounds):.1f} MiB/s")
    missed = False
    for name in names[1:]:
        costs = [1 - each[name][0] / each["alone"][0] for each in rounds]
        low, cost, high = statistics.quantiles(costs, n=4)
        line = f"{name}: costs {cost:.1%} (quartiles {low:.1%} and {high:.1%})"
        if WAYS[name]:
            missed |= cost >= MOST_COST
            line += f", takes {statistics.median(each[name][1] for each in rounds):.2%} of a core"
            line += f", starts and ends in {statistics.median(start_and_end_s(WAYS[name]) for _ in range(3)):.2f} s"
            line += ": met" if cost < MOST_COST else ": MISSED"
        print(line)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
