"""Debian's kernels, unpacked in the cache."""

import lzma
import shutil
import struct
from dataclasses import dataclass
from pathlib import Path

from . import LabError
from .cache import cached
from .debian import Debian
from .initrd import cached_initrd
from .machine import Machine
from .siw import add_siw
from .tools import tool

# Each series, with the Debian release whose kernel it is.
RELEASES = {"5.10": "bullseye", "6.1": "bookworm", "6.12": "trixie", "6.12-16k": "trixie", "newest": "sid"}


@dataclass(frozen=True)
class Kernel:
    image: Path
    unpacked_image: Path | None  # Boots seconds sooner, but has no address randomisation.
    modules: Path
    initrd: Path


def _packages(debian: Debian, series: str) -> list[str]:
    _, hyphen, flavour = series.partition("-")
    meta = f"linux-image-{debian.architecture}{hyphen}{flavour}"
    image = next((name for name in debian.dependencies(meta) if name.startswith("linux-image-")), None)
    if image is None:
        raise LabError(f"{meta} of Debian {debian.release} names no kernel")
    # After Debian 13, the kernel, its modules and its settings each have a package.
    version = image.removeprefix("linux-image")
    return [image, *(name for name in debian.dependencies(image) if name.endswith(version))]


def _arrange(tree: Path) -> str:
    """Puts the files of any release at boot/vmlinuz-VERSION and lib/modules/VERSION, and gives the version."""
    (tree / "usr/lib").mkdir(parents=True, exist_ok=True)
    if (tree / "usr/lib/modules").exists():
        (tree / "lib").mkdir(exist_ok=True)
        (tree / "usr/lib/modules").rename(tree / "lib/modules")
    (tree / "usr/lib/modules").symlink_to("../../lib/modules")  # kmod can be built to look in either.
    modules = next((tree / "lib/modules").iterdir())
    (tree / "boot").mkdir(exist_ok=True)
    for name in ("vmlinuz", "config"):
        if not (tree / f"boot/{name}-{modules.name}").exists():
            (modules / name).rename(tree / f"boot/{name}-{modules.name}")
    return modules.name


def _unpack_image(tree: Path) -> None:
    """Saves the ELF kernel inside an x86 bzImage, which QEMU can start directly."""
    image = next(tree.glob("boot/vmlinuz-*")).read_bytes()
    if image[0x202:0x206] != b"HdrS":
        return
    offset, length = struct.unpack_from("<II", image, 0x248)
    start = (image[0x1F1] + 1) * 512 + offset
    payload = image[start : start + length - 4]  # The last word is the unpacked size.
    if payload.startswith(b"\xfd7zXZ"):
        (tree / "vmlinux").write_bytes(lzma.LZMADecompressor().decompress(payload))
    elif payload.startswith(b"\x28\xb5\x2f\xfd") and shutil.which("zstd"):
        (tree / "vmlinux.zst").write_bytes(payload)
        tool("zstd", "--decompress", "--rm", tree / "vmlinux.zst")


def cached_kernel(series: str, machine: Machine, transport: str) -> Kernel:
    debian = Debian(RELEASES[series], machine.debian_name)

    def download(tree: Path) -> None:
        debian.unpack(_packages(debian, series), tree)
        version = _arrange(tree)
        if transport == "siw":
            add_siw(debian, tree / "lib/modules" / version)
        tool("depmod", "--basedir", tree, version)
        _unpack_image(tree)

    # siw has a kernel of its own, since the sources of one that was cached earlier may be gone from the mirror.
    name = f"linux-{series}" + (f"-{machine.debian_name}" if machine.is_foreign else "")
    tree = cached(f"{name}-siw" if transport == "siw" else name, download)
    return Kernel(
        image=next(tree.glob("boot/vmlinuz-*")),
        unpacked_image=next(tree.glob("vmlinux"), None),
        modules=tree / "lib/modules",
        initrd=cached_initrd(tree, machine),
    )
