"""Boots Debian's kernel with Soft-RoCE under QEMU, on this machine's own files."""

from pathlib import Path

LAB = Path(__file__).resolve().parent.parent


class LabError(Exception):
    """The lab itself failed, as opposed to the command that it ran."""
