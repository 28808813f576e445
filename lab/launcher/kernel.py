"""The cache of unpacked Debian kernels and their initial file systems. Nothing is installed."""

import fcntl
import hashlib
import lzma
import os
import re
import shutil
import stat
import struct
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from . import LAB, LabError
from .machine import this_machine

SERIES = ("6.1", "6.12")

# Loaded from memory before the host's files are mounted, which is much faster than modprobe over
# 9p. A guest can still modprobe any other module.
_BOOT_MODULES = (
    "virtio_pci 9pnet_virtio 9p overlay virtio_console virtio_net dummy qemu_fw_cfg "
    "crc32_generic rdma_rxe rdma_ucm"
).split()


@dataclass(frozen=True)
class Kernel:
    image: Path
    unpacked_image: Path | None  # Boots seconds sooner, but has no address randomisation.
    modules: Path
    initrd: Path


def _tool(*command: str | Path, cwd: Path | None = None) -> str:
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


def _package_name(series: str) -> str:
    infix = "" if series == "6.1" else f"{series}-"
    meta = f"linux-image-{infix}{this_machine().debian_name}"
    found = re.search(r"Depends: (linux-image-\S+)", _tool("apt-cache", "depends", meta))
    if not found or not found[1].startswith(f"linux-image-{series}."):
        raise LabError(f"apt offers no Linux {series}: the lab needs Debian 12's package lists")
    return found[1]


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
        _tool("zstd", "--decompress", "--rm", tree / "vmlinux.zst")


def _download(series: str, tree: Path) -> None:
    package = _package_name(series)
    print(f"lab: fetching {package} into {tree}", file=sys.stderr, flush=True)
    with tempfile.TemporaryDirectory(dir=tree.parent) as name:
        scratch = Path(name)
        _tool("apt-get", "-qq", "download", package, cwd=scratch)
        _tool("dpkg-deb", "--extract", next(scratch.glob("*.deb")), scratch / "tree")
        _tool("depmod", "--basedir", scratch / "tree", _release(scratch / "tree"))
        _unpack_image(scratch / "tree")
        (scratch / "tree").rename(tree)


def _release(tree: Path) -> str:
    return next((tree / "lib/modules").iterdir()).name


def _boot_modules(tree: Path) -> dict[str, bytes]:
    """The boot modules and what they need, unpacked, under names that sort in loading order."""
    plan = _tool(
        *("modprobe", "--config", "/dev/null", "--dirname", tree, "--set-version", _release(tree)),
        *("--all", "--show-depends", *_BOOT_MODULES),
    )
    paths = dict.fromkeys(re.findall(r"^insmod (.*\.ko(?:\.xz)?)", plan, re.MULTILINE))
    modules = {}
    for order, path in enumerate(map(Path, paths)):
        data = path.read_bytes()
        name = f"{order:02}-{path.name.removesuffix('.xz')}"
        modules[name] = lzma.decompress(data) if path.suffix == ".xz" else data
    return modules


def _cpio(files: dict[str, bytes]) -> bytes:
    """An archive of executable files in the "newc" format, the only one that the kernel reads."""
    archive = bytearray()
    for inode, (name, data) in enumerate([*files.items(), ("TRAILER!!!", b"")], start=1):
        fields = (inode, stat.S_IFREG | 0o755, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0)
        header = "070701" + "".join(f"{field:08x}" for field in fields) + name + "\0"
        for part in (header.encode(), data):
            archive += part
            archive += bytes(-len(archive) % 4)
    return bytes(archive)


def _initrd(tree: Path) -> Path:
    init = (LAB / "guest/init").read_bytes()
    # Checkouts of different ages share the cache.
    recipe = hashlib.sha256(init + " ".join(_BOOT_MODULES).encode()).hexdigest()[:12]
    initrd = tree / f"initrd-{recipe}.cpio"
    if not initrd.exists():
        busybox = shutil.which("busybox")
        if not busybox or b"/ld-linux" in Path(busybox).read_bytes()[:4096]:
            raise LabError("the package busybox-static is missing")
        files = {"init": init, "busybox": Path(busybox).read_bytes()} | _boot_modules(tree)
        initrd.with_suffix(".part").write_bytes(_cpio(files))
        initrd.with_suffix(".part").rename(initrd)
    return initrd


def cached_kernel(series: str) -> Kernel:
    """Fetches the kernel at first use. Entries appear whole, by rename, and never change."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "verbena/lab"
    cache.mkdir(parents=True, exist_ok=True)
    tree = cache.resolve() / f"linux-{series}"
    with open(cache / f"linux-{series}.lock", "w", encoding="ascii") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not tree.exists():
            _download(series, tree)
        initrd = _initrd(tree)
    return Kernel(
        image=next(tree.glob("boot/vmlinuz-*")),
        unpacked_image=next(tree.glob("vmlinux"), None),
        modules=tree / "lib/modules",
        initrd=initrd,
    )
