"""Bare Debian systems in a folder, which stand in for users' nodes."""

import os
import shutil
from pathlib import Path

import pytest

from support import REPO
from support.processes import Program, run

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "verbena"
RELEASES = {11: "bullseye", 13: "trixie"}


class Root:
    """A new copy of a minimal Debian. Its mounts live in a namespace that ends with each command."""

    def __init__(self, release, path):
        if os.geteuid() != 0:
            pytest.skip("a Debian root can be made and entered only by root")
        clean = CACHE / "roots" / RELEASES[release]
        if not clean.exists():
            part = clean.with_suffix(".part")
            shutil.rmtree(part, ignore_errors=True)
            part.parent.mkdir(parents=True, exist_ok=True)
            mirror = run(REPO / "scripts/debian-apt", "--mirror").stdout.strip()
            run("debootstrap", "--variant=minbase", RELEASES[release], part, mirror, timeout=1800)
            part.rename(clean)
        run("cp", "-a", clean, path, timeout=600)
        self.path = path
        script = 'mount -t proc proc "$0/proc" && mount -t sysfs -o ro sysfs "$0/sys" && exec chroot "$0" "$@"'
        variables = ["env", "-i", "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root", "LANG=C.UTF-8"]
        self.prefix = ["unshare", "--mount", "sh", "-c", script, str(path), *variables]

    def __call__(self, *command, **options):
        return run(*self.prefix, *command, **options)

    def __truediv__(self, inside):
        return self.path / inside.lstrip("/")

    def program(self, name, *variables):
        return Program(Path(name), None, [*self.prefix, *variables])
