"""Builds a kernel module against the headers of one of Debian's kernels."""

import os
import tempfile
from pathlib import Path

from .debian import Debian
from .tools import tool

# The build runs programs of this kernel's Debian release, so that must be no newer than the host's.
SERIES = "6.1"


def build_module(debian: Debian, version: str, folder: Path, *settings: str) -> None:
    """Leaves the module in its source folder."""
    headers = f"linux-headers-{version}"
    parts = [name for name in debian.dependencies(headers) if name.startswith(("linux-headers-", "linux-kbuild-"))]
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        debian.unpack([headers, *parts], Path(scratch, "tree"))
        sources = Path(scratch, "tree/usr/src")
        # The headers' own Makefile names the common one by the path that it has when installed.
        makefile = next(sources.glob("linux-headers-*-common/Makefile"))
        (sources / headers / "Makefile").write_text(f"include {makefile}\n")
        jobs = f"--jobs={len(os.sched_getaffinity(0))}"
        tool("make", jobs, f"M={folder}", "CC=gcc", *settings, "modules", cwd=sources / headers)
