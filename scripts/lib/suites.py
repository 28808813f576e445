"""Runs the test suites side by side, and adds up their JUnit reports.

usage: suites.py SUITE...   (see scripts/test)
"""

import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

REPORTS = Path("build/test-reports").resolve()
JOB_TIMEOUT_S = 3600  # It only ends a hang; on a busy host two emulated guests take most of this.
PROCESSORS = len(os.sched_getaffinity(0))
SANITIZERS = ("asan", "tsan")


@dataclass
class Job:
    name: str
    command: list[str]  # "{report}" stands for the path of the JUnit report that it must write.


@dataclass
class Outcome:
    counts: Counter[str] = field(default_factory=Counter)
    skips: list[str] = field(default_factory=list)


def unit_areas(suite: str) -> list[str]:
    pattern = "transfer*/*.cpp" if suite == "tsan" else "*/*.cpp"
    return sorted({source.parent.name for source in Path("tests/unit").glob(pattern)})


def lab_job(name: str, options: str, files: Sequence[str] = ()) -> Job:
    tests = [f"tests/lab/{file}.py" for file in files]
    return Job(f"lab {name}", ["lab/test", *options.split(), "--share", str(REPORTS), "--junitxml={report}", *tests])


def pytest(file: Path) -> list[str]:
    return [sys.executable, "-m", "pytest", str(file), "--junitxml={report}"]


def e2e_job(file: Path, kernel: str) -> Job:
    name = file.stem.removeprefix("test_") + (f" {kernel}" if "KERNELS" in file.read_text() else "")
    return Job(f"e2e {name}", ["env", f"VERBENA_KERNELS={kernel}", *pytest(file)])


def guest_job(name: str, guest: str, settings: str) -> Job:
    """A file of tests/e2e, with the variables that choose its guests."""
    return Job(f"e2e {name} {guest}", ["env", *settings.split(), *pytest(Path(f"tests/e2e/test_{name}.py"))])


def jobs_of(suite: str) -> Iterator[Job]:
    # Files that boot guests take longest, so they start first.
    files = sorted(Path("tests/e2e").rglob("test_*.py"), key=lambda file: ("LAB_RUN" not in file.read_text(), file))
    if suite == "lab":
        yield lab_job("6.12", "--kernel 6.12")
    elif suite == "e2e":
        yield from (e2e_job(file, "6.12") for file in files)
    elif suite.startswith("linux-"):
        kernel = suite.removeprefix("linux-")
        yield lab_job(kernel, f"--kernel {kernel}")
        yield from (e2e_job(file, kernel) for file in files if "KERNELS" in file.read_text())
    elif suite == "siw":
        yield lab_job("siw", "--transport siw", ["test_transfer", "siw/iwarp"])
        yield guest_job("transfer_link_cut", "siw", "VERBENA_KERNELS=6.1 VERBENA_TRANSPORT=siw")
    elif suite == "cables":
        yield lab_job("cables", "--kernel 6.1", ["stand_in/cables"])
    elif suite == "run":
        yield lab_job("run", "--kernel 6.12", ["run/causes", "run/check_pid"])
    elif suite == "arm64":
        # Larger pages show what takes 4 KiB for granted.
        tests = ["test_check", "test_inventory", "test_res", "test_run", "test_transfer"]
        yield lab_job("arm64", "--arch aarch64 --kernel 6.12-16k", tests)
        for name in ("crash_dumps", "transfer_link_cut"):
            yield guest_job(name, "arm64", "VERBENA_KERNELS=6.12 VERBENA_ARCH=aarch64")
    elif suite in ("unit", *SANITIZERS):
        build = "build" if suite == "unit" else f"build-{suite}"
        for area in unit_areas(suite):
            yield Job(f"{suite} {area}", [f"{build}/tests/{area}_test", "--gtest_output=xml:{report}"])
    else:
        yield Job(suite, pytest(Path(f"tests/shipping/test_{suite.replace('-', '_')}.py")))


def read_report(report: Path) -> Outcome:
    outcome = Outcome()
    try:
        cases = list(ElementTree.parse(report).iter("testcase"))
    except (OSError, ElementTree.ParseError):
        return Outcome(Counter(failed=1))
    for case in cases:
        skipped = case.find("skipped")
        if case.find("failure") is not None or case.find("error") is not None:
            outcome.counts["failed"] += 1
        elif skipped is not None or case.get("status") == "notrun":
            reason = "disabled" if skipped is None else " ".join(skipped.get("message", "").split())
            outcome.counts["skipped"] += 1
            outcome.skips.append(f"{case.get('name')}: {reason}")
        else:
            outcome.counts["passed"] += 1
    return outcome


def summary(counts: Counter[str]) -> str:
    return ", ".join(f"{counts[kind]} {kind}" for kind in ("passed", "failed", "skipped"))


def run(job: Job) -> Counter[str]:
    stem = job.name.replace(" ", "-")
    report, log = REPORTS / f"{stem}.xml", REPORTS / f"{stem}.log"
    command = ["timeout", "--foreground", "--kill-after=30", "--signal=INT", str(JOB_TIMEOUT_S)]
    command += [word.replace("{report}", str(report)) for word in job.command]
    started = time.monotonic()
    with log.open("wb") as output:
        status = subprocess.call(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    outcome = read_report(report)
    # A sanitizer reports leaks after the last test has passed.
    if status != 0 and not outcome.counts["failed"]:
        outcome.counts["failed"] = 1
    lines = log.read_text(errors="replace").splitlines()[-300:] if outcome.counts["failed"] else []
    lines.append(f"{job.name:<28} {time.monotonic() - started:4.0f} s  ({summary(outcome.counts)})")
    lines += [f"    skipped {skip}" for skip in outcome.skips]
    print("\n".join(lines), flush=True)
    return outcome.counts


def build_and_run(sanitizers: list[str]) -> Counter[str]:
    """Builds at low priority, in the time that the other suites spend waiting."""
    counts = Counter[str]()
    for preset in sanitizers:
        started = time.monotonic()
        targets = [f"{area}_test" for area in unit_areas(preset)]
        script = f'cmake --preset {preset} && cmake --build build-{preset} -j {PROCESSORS} -t "$@"'
        done = subprocess.run(["nice", "sh", "-c", script, "sh", *targets], capture_output=True, check=False)
        if done.returncode != 0:
            print((done.stdout + done.stderr).decode(errors="replace"), flush=True)
            counts["failed"] += 1
            continue
        print(f"{'build ' + preset:<28} {time.monotonic() - started:4.0f} s", flush=True)
        counts += sum(map(run, jobs_of(preset)), Counter[str]())
    return counts


def main(suites: list[str]) -> int:
    shutil.rmtree(REPORTS, ignore_errors=True)
    REPORTS.mkdir(parents=True)
    os.environ.setdefault("RC_PARAMS", "seed=1")
    os.environ.setdefault("UBSAN_OPTIONS", "print_stacktrace=1")
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    slowest_first = sorted(set(suites) - set(SANITIZERS), key=lambda suite: (suite == "unit", suite == "e2e", suite))
    jobs = [job for suite in slowest_first for job in jobs_of(suite)]
    # One more than the processors, since end-to-end tests spend much of their time waiting.
    with ThreadPoolExecutor(min(PROCESSORS + 1, 8)) as pool:
        results = pool.map(run, jobs)
        total = build_and_run([suite for suite in SANITIZERS if suite in suites])
        total = sum(results, total)
    print(summary(total))
    return 1 if total["failed"] or not total["passed"] else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
