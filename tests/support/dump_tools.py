"""What only the slow tests of crash dumps need from Debian: modules' debug data, and an arm64 makedumpfile."""

import os
import tempfile
from pathlib import Path

from support import REPO
from support.processes import run

MODULES = ("ib_core", "rds", "rds_rdma", "rds_tcp")
RELEASES = {"5.10": "bullseye", "newest": "sid"}


def _download(release, arch, packages, folder):
    apt = [REPO / "scripts/debian-apt", release, {"x86_64": "amd64", "aarch64": "arm64"}[arch], "apt-get", "-qq"]
    run(*apt, "download", *packages, cwd=folder, timeout=None)


def foreign_makedumpfile(arch, folder):
    """Unpacks it there, and gives the command for a guest. It reads only dumps of its own architecture."""
    _download("bookworm", arch, ["makedumpfile", "libdw1", "libelf1", "liblzo2-2"], folder)
    for package in folder.glob("*.deb"):
        run("dpkg-deb", "--extract", package, folder / "tools")
    libraries = ":".join(map(str, (folder / "tools").rglob(f"{arch}-linux-gnu")))
    return f"LD_LIBRARY_PATH={libraries} {folder}/tools/usr/bin/makedumpfile"


def debian_debug_data(series, arch, release):
    """A folder like the unpacked package of the kernel that calls itself `release`, with only MODULES.

    The package has nearly 1 GB.
    """
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "verbena/debug-data"
    if not (cache / release).exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            _download(RELEASES[series], arch, [f"linux-image-{release}-dbg"], scratch)
            unpack = 'mkdir tree && dpkg-deb --fsys-tarfile *.deb | tar -x -C tree --wildcards "$@"'
            run("sh", "-c", unpack, "sh", *(f"*/{name}.ko" for name in MODULES), cwd=scratch, timeout=None)
            Path(scratch, "tree").rename(cache / release)
    return cache / release
