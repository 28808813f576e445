"""A guest's initial file system: lab/guest/init, a shell for it, and the modules that it loads."""

import hashlib
import lzma
import re
import stat
from pathlib import Path

from . import LAB
from .cache import cached
from .debian import Debian
from .machine import Machine
from .tools import tool

# Loaded from memory before the host's files are mounted, which is much faster than modprobe over
# 9p. A guest can still modprobe any other module.
_BOOT_MODULES = (
    "virtio_pci 9pnet_virtio 9p overlay virtio_console virtio_net dummy qemu_fw_cfg "
    "crc32_generic rdma_rxe siw rdma_ucm"
).split()


def _boot_modules(tree: Path) -> dict[str, bytes]:
    """The boot modules and what they need, unpacked, under names that sort in loading order."""
    folder = next((tree / "lib/modules").iterdir())
    # What one kernel has as a module, another has built in or does without.
    present = {path.name.partition(".")[0].replace("-", "_") for path in folder.rglob("*.ko*")}
    plan = tool(
        *("modprobe", "--config", "/dev/null", "--dirname", tree, "--set-version", folder.name),
        *("--all", "--show-depends", *(name for name in _BOOT_MODULES if name in present)),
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


def _busybox(machine: Machine) -> bytes:
    debian = Debian("bookworm", machine.debian_name)
    tree = cached(f"busybox-{machine.debian_name}", lambda tree: debian.unpack(["busybox-static"], tree))
    return (tree / "bin/busybox").read_bytes()


def cached_initrd(kernel_tree: Path, machine: Machine) -> Path:
    init = (LAB / "guest/init").read_bytes()

    def write(path: Path) -> None:
        path.write_bytes(_cpio({"init": init, "busybox": _busybox(machine)} | _boot_modules(kernel_tree)))

    # Checkouts of different ages share the cache.
    recipe = hashlib.sha256(init + " ".join(_BOOT_MODULES).encode()).hexdigest()[:12]
    return cached(f"{kernel_tree.name}/initrd-{recipe}.cpio", write)
