"""Starts the guests, relays their output and ends them."""

import os
import select
import signal
import socket
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from . import LabError
from .guest import Guest, Role
from .kernel import cached_kernel
from .options import Options, parse
from .system import cached_system

LAB_FAILED = 125
_MOST_BOOTS = 3


class _FailedBoot(LabError):
    """The emulator's fault, before the command began."""


def _roles(options: Options) -> list[Role]:
    if options.peer is None:
        return [Role(1, options.command, [])]
    wires = [socket.socketpair() for _ in ("rdma", "tcp")]
    return [
        Role(1, options.command, [wire[0] for wire in wires]),
        Role(2, ["bash", "-c", options.peer], [wire[1] for wire in wires]),
    ]


def _relay(guests: list[Guest], awaited: list[Guest], timeout_s: float) -> None:
    owners = {channel: guest for guest in guests for channel in guest.outputs}
    deadline = time.monotonic() + timeout_s
    while any(guest.status is None for guest in awaited):
        left_s = deadline - time.monotonic() if timeout_s else None
        if left_s is not None and left_s <= 0:
            raise LabError(f"no end after {timeout_s:g} s\n{guests[0].console_tail()}")
        for channel in select.select(list(owners), [], [], left_s)[0]:
            data = channel.recv(1 << 16)
            if not data:
                kind = _FailedBoot if owners[channel].tripped_in_boot() else LabError
                raise kind(f"the guest stopped early\n{owners[channel].console_tail()}")
            owners[channel].outputs[channel].feed(data)


def _run(options: Options) -> int:
    kernel = cached_kernel(options.kernel, options.machine, options.transport)
    system = cached_system(options.machine) if options.machine.is_foreign else None
    if options.only_fetch:
        return 0
    with ExitStack() as cleanup:
        job = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="verbena-lab-")))
        (job / "shared").mkdir()
        guests = []
        for role in _roles(options):
            guests.append(Guest(options, kernel, system, role, job))
            cleanup.callback(guests[-1].stop)
        awaited = guests if options.wait_peer else guests[:1]
        _relay(guests, awaited, options.timeout_s)
        if options.core:
            guests[0].save_dump(options.core)
    return next((guest.status for guest in awaited if guest.status), 0)


def _run_once_booted(options: Options) -> int:
    for _ in range(_MOST_BOOTS - 1):
        with suppress(_FailedBoot):
            return _run(options)
    return _run(options)


def main(arguments: list[str]) -> int:
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        return _run_once_booted(parse(arguments))
    except BrokenPipeError:
        os._exit(128 + signal.SIGPIPE)  # A normal exit would try to flush the same pipe again.
    except (LabError, OSError) as error:
        print(f"lab: {str(error).strip()}", file=sys.stderr)
        return LAB_FAILED
