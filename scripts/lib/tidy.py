"""Runs clang-tidy on the unity files that hold the sources under the given paths.

usage: tidy.py BUILD_FOLDER PATH...
"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# The compile commands are GCC's, and GCC has already judged the warnings.
CLANG_TIDY = ["clang-tidy-19", "--quiet", "--extra-arg=-w"]


def sources_in(unit: Path) -> list[Path]:
    if unit.parent.name != "Unity":
        return [unit]
    return [Path(name) for name in re.findall(r'#include "(.*)"', unit.read_text())]


def chosen_units(build: Path, paths: list[Path]) -> list[Path]:
    """Largest first, so that the processors finish together."""
    units = {Path(entry["file"]) for entry in json.loads((build / "compile_commands.json").read_text())}
    chosen = [
        unit
        for unit in units
        if any(source.is_relative_to(path) for source in sources_in(unit) for path in paths)
    ]
    return sorted(chosen, key=lambda unit: -sum(source.stat().st_size for source in sources_in(unit)))


def is_clean(build: Path, unit: Path) -> bool:
    command = [*CLANG_TIDY, "--config-file=.clang-tidy", "-p", str(build), str(unit)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode != 0:
        print(done.stdout or done.stderr, end="", flush=True)
    return done.returncode == 0


def main(build: Path, *paths: Path) -> int:
    units = chosen_units(build, list(paths))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(lambda unit: is_clean(build, unit), units))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*(Path(argument).resolve() for argument in sys.argv[1:])))
