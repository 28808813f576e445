"""What the end-to-end and lab tests share. Fixtures are in tests/conftest.py."""

import os
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
VERBENA = Path(os.environ.get("VERBENA_BIN") or REPO / "build/verbena").resolve()
TOOLS = VERBENA.parent / "tests"
LAB_RUN = REPO / "lab/run"
KERNELS = os.environ.get("VERBENA_KERNELS", "6.12").split()


def in_guest():
    return "verbena_lab" in Path("/proc/cmdline").read_text().split()
