"""Runs the host's programs."""

import os
import subprocess
from pathlib import Path

from . import LabError


def tool(*command: str | Path, cwd: Path | None = None) -> str:
    env = {"PATH": os.environ.get("PATH", "") + ":/usr/sbin:/sbin", "LC_ALL": "C"}
    try:
        done = subprocess.run(
            command, cwd=cwd, env=os.environ | env, capture_output=True, text=True, check=False
        )
    except FileNotFoundError:
        raise LabError(f"{command[0]} is missing; see lab/packages.txt") from None
    if done.returncode != 0:
        raise LabError(f"{' '.join(map(str, command))} failed:\n{done.stderr.strip()}")
    return done.stdout
