"""Packages of any Debian release, whatever this machine runs. Nothing is installed."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from . import LAB
from .tools import tool


@dataclass(frozen=True)
class Debian:
    release: str
    architecture: str

    def dependencies(self, package: str) -> list[str]:
        """Those that the package names itself."""
        return re.findall(r"^ +Depends: ([^<\s]+)", self._apt("apt-cache", "depends", package), re.MULTILINE)

    def system_with(self, packages: list[str]) -> list[str]:
        """The essential packages and these, with all that they need."""
        plan = self._apt("apt-get", "--simulate", "install", f"?essential?architecture({self.architecture})", *packages)
        return re.findall(r"^Inst (\S+)", plan, re.MULTILINE)

    def unpack(self, packages: list[str], tree: Path) -> None:
        tree.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=tree.parent) as scratch:
            self._apt("apt-get", "-qq", "download", *packages, cwd=Path(scratch))
            for archive in sorted(Path(scratch).glob("*.deb")):
                tool("dpkg-deb", "--extract", archive, tree)

    def _apt(self, *command: str, cwd: Path | None = None) -> str:
        return tool(LAB.parent / "scripts/debian-apt", self.release, self.architecture, *command, cwd=cwd)
