"""The debug data of a lab kernel's RDMA modules, from Debian's package of nearly 1 GB. Only slow suites use it."""

import os
import tempfile
from pathlib import Path

from support import REPO
from support.processes import run

MODULES = ("ib_core", "rds", "rds_rdma", "rds_tcp")
RELEASES = {"5.10": "bullseye", "newest": "sid"}


def debian_debug_data(series, arch, release):
    """A folder like the unpacked package of the kernel that calls itself `release`, with only MODULES."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "verbena/debug-data"
    if not (cache / release).exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            apt = [REPO / "scripts/debian-apt", RELEASES[series], {"x86_64": "amd64", "aarch64": "arm64"}[arch], "apt-get", "-qq"]
            run(*apt, "download", f"linux-image-{release}-dbg", cwd=scratch, timeout=None)
            unpack = 'mkdir tree && dpkg-deb --fsys-tarfile *.deb | tar -x -C tree --wildcards "$@"'
            run("sh", "-c", unpack, "sh", *(f"*/{name}.ko" for name in MODULES), cwd=scratch, timeout=None)
            Path(scratch, "tree").rename(cache / release)
    return cache / release
