"""Carries a guest's output to the host, and finds the exit status at its end."""

from typing import BinaryIO


class Output:
    """One output stream of a guest.

    When the command ends the guest appends the marker, the status and a newline to each stream,
    so whoever has seen those has seen all that the command wrote.
    """

    def __init__(self, marker: bytes, sink: BinaryIO, line_prefix: bytes = b"") -> None:
        self.status: int | None = None
        self._marker = marker
        self._sink = sink
        self._line_prefix = line_prefix
        self._held = b""

    def feed(self, data: bytes) -> None:
        before, marker, after = (self._held + data).partition(self._marker)
        if marker and b"\n" in after:
            status, _, rest = after.partition(b"\n")
            self.status = int(status)
            self._held = b""
            self._write(before + rest)
            return
        ready = len(before) if marker else self._ready_bytes(before)
        self._held = (before + marker + after)[ready:]
        self._write(before[:ready])

    def _ready_bytes(self, data: bytes) -> int:
        """Holds back what may be the start of the marker, or of a line that needs a prefix."""
        if self._line_prefix:
            return data.rfind(b"\n") + 1
        start = data.rfind(self._marker[:1])
        return start if start >= 0 and self._marker.startswith(data[start:]) else len(data)

    def _write(self, data: bytes) -> None:
        if self._line_prefix:
            data = b"".join(self._line_prefix + line + b"\n" for line in data.splitlines())
        self._sink.write(data)
        self._sink.flush()
