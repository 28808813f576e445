"""The programs of a guest that cannot run the host's.

Packages are only unpacked, since their scripts cannot run here. The little that the lab needs of those is done below.
"""

import compileall
import hashlib
import os
import re
import shutil
import sys
from pathlib import Path

from . import LAB
from .cache import cached
from .debian import Debian
from .machine import Machine


def _merge_usr(tree: Path) -> None:
    for name in ("bin", "sbin", "lib"):
        shutil.copytree(tree / name, tree / "usr" / name, symlinks=True, copy_function=os.link, dirs_exist_ok=True)
        shutil.rmtree(tree / name)


def _configure(tree: Path) -> None:
    for name in ("passwd", "group"):
        shutil.copy(tree / f"usr/share/base-passwd/{name}.master", tree / "etc" / name)
    (tree / "usr/bin/awk").symlink_to("mawk")
    # Byte code serves any processor, but only one version of Python. Without it each boot compiles what it imports.
    library = tree / f"usr/lib/python3.{sys.version_info.minor}"
    if library.exists():
        for folder in (library, tree / "usr/lib/python3"):
            compileall.compile_dir(folder, quiet=2, stripdir=str(tree), prependdir="/")


def cached_system(machine: Machine) -> Path:
    packages = re.sub(r"#.*", "", (LAB / "foreign-packages.txt").read_text()).split()

    def download(tree: Path) -> None:
        debian = Debian("bookworm", machine.debian_name)
        debian.unpack(debian.system_with(packages), tree)
        _merge_usr(tree)
        _configure(tree)

    recipe = hashlib.sha256(" ".join(packages).encode()).hexdigest()[:12]
    return cached(f"system-{machine.debian_name}-{recipe}", download)
