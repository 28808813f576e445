"""What differs between processor types. A guest runs the host's programs, so it has its type."""

import platform
from dataclasses import dataclass

from . import LabError


@dataclass(frozen=True)
class Machine:
    debian_name: str
    qemu: str
    qemu_options: tuple[str, ...]
    console: str


# Nehalem has no AVX, which is slow to emulate.
_MACHINES = {
    "x86_64": Machine("amd64", "qemu-system-x86_64", ("-cpu", "Nehalem"), "ttyS0"),
    "aarch64": Machine(
        "arm64", "qemu-system-aarch64", ("-machine", "virt", "-cpu", "cortex-a57"), "ttyAMA0"
    ),
}


def this_machine() -> Machine:
    if platform.machine() not in _MACHINES:
        raise LabError(f"there is no lab for {platform.machine()} processors")
    return _MACHINES[platform.machine()]
