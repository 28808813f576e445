"""Builds siw, the kernel's software iWARP, which Debian's kernels leave out."""

import shutil
import tempfile
from pathlib import Path

from .debian import Debian
from .kbuild import SERIES, build_module
from .tools import tool


def add_siw(debian: Debian, modules: Path) -> None:
    """Puts siw.ko among the modules of the release's present kernel."""
    with tempfile.TemporaryDirectory(dir=modules) as scratch:
        debian.unpack([f"linux-source-{SERIES}"], Path(scratch, "tree"))
        sources = Path(scratch, "tree/usr/src")
        siw = f"linux-source-{SERIES}/drivers/infiniband/sw/siw"
        tool("tar", "--extract", "--file", f"linux-source-{SERIES}.tar.xz", siw, cwd=sources)
        build_module(debian, modules.name, sources / siw, "CONFIG_RDMA_SIW=m")
        shutil.copy(sources / siw / "siw.ko", modules / "kernel")
