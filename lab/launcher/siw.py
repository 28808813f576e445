"""Builds siw, the kernel's software iWARP, which Debian's kernels leave out."""

import os
import shutil
import tempfile
from pathlib import Path

from .debian import Debian
from .tools import tool

# The build runs programs of this kernel's Debian release, so that must be no newer than the host's.
SERIES = "6.1"


def add_siw(debian: Debian, modules: Path) -> None:
    """Puts siw.ko among the modules of the release's present kernel."""
    headers = f"linux-headers-{modules.name}"
    parts = [name for name in debian.dependencies(headers) if name.startswith(("linux-headers-", "linux-kbuild-"))]
    with tempfile.TemporaryDirectory(dir=modules) as scratch:
        debian.unpack([f"linux-source-{SERIES}", headers, *parts], Path(scratch, "tree"))
        sources = Path(scratch, "tree/usr/src")
        siw = f"linux-source-{SERIES}/drivers/infiniband/sw/siw"
        tool("tar", "--extract", "--file", f"linux-source-{SERIES}.tar.xz", siw, cwd=sources)
        # The headers' own Makefile names the common one by the path that it has when installed.
        makefile = next(sources.glob("linux-headers-*-common/Makefile"))
        (sources / headers / "Makefile").write_text(f"include {makefile}\n")
        settings = (f"M={sources / siw}", "CONFIG_RDMA_SIW=m", "CC=gcc")
        tool("make", f"--jobs={len(os.sched_getaffinity(0))}", *settings, "modules", cwd=sources / headers)
        shutil.copy(sources / siw / "siw.ko", modules / "kernel")
