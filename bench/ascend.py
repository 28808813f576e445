#!/usr/bin/python3
"""Times `status`, and the agent's cycles, over 16 stand-in Ascend chips that take 0.3 s a call.

    bench/ascend.py [PROGRAM]     the default is build/verbena

`status` is to take at most 2 s, with the window for rates that it has on a live host. A steady cycle is to make at most
4 calls for each chip and take under 1.5 s, also while one chip hangs. The peer makes the same calls one after another.
Times come from the stand-ins' log, to 10 ms.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPO = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(REPO / "tests"))

from support.ascend import HANG, SAMPLE_OPTIONS, Ascend, Call, driver_files  # noqa: E402
from support.sysfs import write_tree  # noqa: E402

CALL_S = 0.3
INTERVAL_S = 2
CYCLES = 8
HUNG_CHIP = 5
MOST_CALLS = 4
LONGEST_CYCLE_S = 1.5
LONGEST_STATUS_S = 2.0


def cycles_of(calls: list[Call], chip: int) -> list[list[Call]]:
    """The chip's whole cycles. Each starts with -link, and the last may be unfinished."""
    cycles: list[list[Call]] = []
    for call in (call for call in calls if call.chip == chip):
        if call.option == "-link":
            cycles.append([])
        if cycles:
            cycles[-1].append(call)
    return cycles[:-1]


def watch(npus: Ascend, chips: list[int], title: str) -> tuple[float, bool]:
    """Reports on the next cycles of chips; gives their median length, and whether the targets hold."""
    # From a moment between two cycles, so that every chip's first is the same one.
    while any(call.end_s is None and call.chip in chips for call in npus.calls()):
        time.sleep(0.05)
    time.sleep(0.1)
    skipped = len(npus.calls())
    time.sleep((CYCLES + 1) * INTERVAL_S)
    calls = npus.calls()[skipped:]
    rounds = list(zip(*(cycles_of(calls, chip) for chip in chips)))
    lengths = [max(its[-1].end_s or 0 for its in one) - min(its[0].start_s for its in one) for one in rounds]
    gaps = [later[0][0].start_s - one[0][0].start_s for one, later in zip(rounds, rounds[1:])]
    most_calls = max(len(its) for one in rounds for its in one)
    met = most_calls <= MOST_CALLS and max(lengths) < LONGEST_CYCLE_S and max(gaps) < 1.25 * INTERVAL_S
    print(
        f"{title}: {len(rounds)} cycles of {len(chips)} chips, at most {most_calls} calls a chip, "
        f"median {statistics.median(lengths):.2f} s, longest {max(lengths):.2f} s, "
        f"at most {max(gaps):.2f} s apart: {'met' if met else 'MISSED'}"
    )
    return statistics.median(lengths), met


def time_serial_cycle(npus: Ascend) -> float:
    start = time.monotonic()
    for chip in npus.chips:
        for option in SAMPLE_OPTIONS:
            subprocess.run([npus.folder / "hccn_tool", "-i", str(chip), option, "-g"], capture_output=True, check=True)
    return time.monotonic() - start


def time_status(program: str, root: str, npus: Ascend) -> bool:
    def once(*more: str) -> tuple[float, int]:
        start, before = time.monotonic(), len(npus.calls())
        command = [program, "status", "--root", root, "--window", "1s", *npus.options, *more]
        subprocess.run(command, capture_output=True, check=True)
        return time.monotonic() - start, sum(call.chip == npus.chips[0] for call in npus.calls()[before:])

    (brief_s, brief_calls), (whole_s, whole_calls) = sorted(once() for _ in range(3))[1], once("--verbose")
    met = brief_s <= LONGEST_STATUS_S
    print(
        f"status: {brief_s:.2f} s and {brief_calls} calls a chip, {brief_s / whole_s:.2f} of the {whole_s:.2f} s "
        f"that --verbose takes for {whole_calls}: {'met' if met else 'MISSED'}"
    )
    return met


def main() -> int:
    program = sys.argv[1] if len(sys.argv) > 1 else str(REPO / "build/verbena")
    with tempfile.TemporaryDirectory() as name:
        npus = Ascend(Path(name, "npu"), cards=range(8), model="910C", delay_s=CALL_S)
        write_tree(Path(name), driver_files(npus.chips))
        status_met = time_status(program, name, npus)
        serial_s = time_serial_cycle(npus)
        print(f"one call after another: {serial_s:.2f} s")
        options = ["--root", name, *npus.options, "--interval", f"{INTERVAL_S}s", "--listen", "127.0.0.1:0"]
        with subprocess.Popen([program, "agent", *options], stderr=subprocess.DEVNULL) as agent:
            try:
                time.sleep(4 * INTERVAL_S)  # the first cycle reads the settings too
                healthy_s, healthy_met = watch(npus, npus.chips, "healthy")
                npus.fault(HUNG_CHIP, HANG)
                others = [chip for chip in npus.chips if chip != HUNG_CHIP]
                beside_s, beside_met = watch(npus, others, "beside a hung chip")
            finally:
                agent.terminate()
    print(f"against one call after another: {healthy_s / serial_s:.3f}")
    print(f"beside a hung chip, against healthy: {beside_s / healthy_s:.2f}")
    return 0 if status_met and healthy_met and beside_met else 1


if __name__ == "__main__":
    sys.exit(main())
