"""What differs between processor types."""

import platform
from dataclasses import dataclass


@dataclass(frozen=True)
class Machine:
    name: str
    debian_name: str
    qemu_options: tuple[str, ...]
    console: str

    @property
    def qemu(self) -> str:
        return f"qemu-system-{self.name}"

    @property
    def is_foreign(self) -> bool:
        """Such a guest cannot run the host's programs."""
        return self.name != platform.machine()


# These processors have no AVX, SVE or pointer authentication, which are slow to emulate.
MACHINES = {
    "x86_64": Machine("x86_64", "amd64", ("-cpu", "Nehalem"), "ttyS0"),
    "aarch64": Machine("aarch64", "arm64", ("-machine", "virt", "-cpu", "neoverse-n1"), "ttyAMA0"),
}
