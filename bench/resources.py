#!/usr/bin/python3
"""Times `verbena res` beside `rdma -j res show mr` on many MRs, in turns in one boot of the lab, and gives medians.

usage: lab/run bench/resources.py [MRS]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

VERBENA = Path(os.environ.get("VERBENA_BIN") or Path(__file__).resolve().parents[1] / "build/verbena")
TARGET_RATIO = 5
ROUNDS = 5


def timed(*command: str | Path) -> tuple[float, bytes]:
    start = time.monotonic()
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return time.monotonic() - start, output


def time_verbena(mrs: int) -> float:
    seconds, output = timed(VERBENA, "res", "--json")
    listed = sum(owner["counts"]["mr"] for owner in json.loads(output)["owners"])
    if listed != mrs:
        sys.exit(f"verbena listed {listed} MRs of {mrs}")
    return seconds


def time_rdma(mrs: int) -> float:
    seconds, output = timed("rdma", "-j", "res", "show", "mr")
    if output.count(b'"mrn"') != mrs:
        sys.exit("rdma did not list every MR")
    return seconds


def main() -> int:
    if "verbena_lab" not in Path("/proc/cmdline").read_text().split():
        sys.exit(__doc__)
    mrs = int(sys.argv[1]) if len(sys.argv) > 1 else 50_000
    timed(VERBENA.parent / "tests/hold", "rxe0", "--mrs", str(mrs), "--detach")
    timed(VERBENA, "--version")  # Brings the program into the guest's cache.
    rounds = [(time_verbena(mrs), time_rdma(mrs)) for _ in range(ROUNDS)]
    ours, theirs = (statistics.median(times) for times in zip(*rounds))
    with tempfile.NamedTemporaryFile() as saved:
        timed(VERBENA, "snapshot", "--window", "0", "-o", saved.name)
        snapshot_bytes = Path(saved.name).stat().st_size
    print(f"{mrs} MRs on Linux {os.uname().release}; a snapshot takes {snapshot_bytes} bytes")
    print(f"verbena res --json   {ours:6.2f} s")
    print(f"rdma -j res show mr  {theirs:6.2f} s")
    print(f"ratio                {theirs / ours:6.1f} (target: {TARGET_RATIO} or more)")
    return 0 if theirs / ours >= TARGET_RATIO else 1


if __name__ == "__main__":
    sys.exit(main())
