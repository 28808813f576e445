"""Where the lab keeps what it has downloaded or built."""

import fcntl
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path


def cached(name: str, fill: Callable[[Path], object]) -> Path:
    """The entry of that name. At first use, `fill` makes it at a path inside a scratch folder.

    Entries appear whole, by rename, and never change.
    """
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "verbena/lab"
    entry = cache.resolve() / name
    if entry.exists():
        return entry
    entry.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{entry}.lock", "w", encoding="ascii") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not entry.exists():
            print(f"lab: preparing {entry}", file=sys.stderr, flush=True)
            with tempfile.TemporaryDirectory(dir=entry.parent) as scratch:
                fill(Path(scratch, "entry"))
                Path(scratch, "entry").rename(entry)
    return entry
