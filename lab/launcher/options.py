"""The command line of lab/run."""

import argparse
import os
import platform
import re
from dataclasses import dataclass
from pathlib import Path

from . import kbuild
from .kernel import RELEASES
from .machine import MACHINES, Machine

_EPILOG = """\
One guest has rxe0 on eth0 (198.51.100.1) and rxe1 on eth1 (203.0.113.1). With --peer, guest N
has rxe0 on eth0 (198.51.100.N), and eth1 (203.0.113.N) for TCP. With siw they are siw0 and siw1.
The exit status is COMMAND's, or 125 if the lab failed or ran out of time.

examples:
  lab/run verbena status
  lab/run --kernel 6.12 sh -c 'hold rxe0 --mrs 100 --detach; verbena res'
  lab/run --core vmcore hold rxe0 --qps 8 --detach
  lab/run --peer 'rping -s' sh -c 'sleep 3; rping -c -a 198.51.100.2 -C 3 -v'
"""


@dataclass(frozen=True)
class Options:
    command: list[str]
    kernel: str
    machine: Machine
    transport: str
    cpus: int
    memory_mib: int
    numa: bool
    core: Path | None
    peer: str | None
    wait_peer: bool
    env: dict[str, str]
    shares: list[Path]
    read_only: bool
    tty: bool
    timeout_s: float
    only_fetch: bool


def _mebibytes(text: str) -> int:
    found = re.fullmatch(r"(\d+)(?:([MG])(?:iB)?)?", text)
    if not found:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 512M or 2G")
    return int(found[1]) * (1024 if found[2] == "G" else 1)


def _folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return Path(text).resolve()


def _new_file(text: str) -> Path:
    return _folder(str(Path(text).parent)) / Path(text).name


def _variable(text: str) -> str:
    if not re.match(r"[A-Za-z_]\w*(=|$)", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME or NAME=VALUE")
    return text


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="lab/run",
        usage="lab/run [options] COMMAND [ARGUMENT...]",
        description="Runs COMMAND as root on a real RDMA kernel, in a guest that sees this\n"
        "machine's files and has no outside network.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--kernel", choices=RELEASES, default="6.1", help="Debian's kernel (default: 6.1)")
    add("--arch", choices=MACHINES, default=platform.machine(), help="default: this machine's")
    add("--transport", choices=("rxe", "siw"), default="rxe", help="Soft-RoCE (default), or software iWARP")
    add("--cpus", type=int, metavar="N", help="default: 2, or 8 with --numa")
    add("--memory", type=_mebibytes, metavar="SIZE", help="default: 2G, or 512M with --core")
    add("--numa", action="store_true", help="two NUMA nodes, with two threads in each core")
    add("--core", type=_new_file, metavar="FILE", help="save a crash dump when COMMAND ends")
    add("--peer", metavar="SHELL_COMMAND", help="run this in a second guest, until COMMAND ends")
    add("--wait-peer", action="store_true", help="wait for the peer too, and fail if it fails")
    add("--env", type=_variable, action="append", default=[], metavar="NAME[=VALUE]",
        help="pass a variable (those named VERBENA_* always are)")  # fmt: skip
    add("--share", type=_folder, action="append", default=[], metavar="DIR",
        help="let guests write to DIR, as they can to the current folder")  # fmt: skip
    add("--read-only", action="store_true", help="discard writes to the current folder (faster)")
    add("--tty", action="store_true", help="give COMMAND this terminal")
    add("--timeout", type=float, default=600, metavar="SECONDS", help="default: 600; 0 for none")
    add("--fetch", action="store_true", help="only download what the guest needs, for later use")
    add("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser


def _environment(requests: list[str]) -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if name.startswith("VERBENA_")}
    for request in requests:
        name, has_value, value = request.partition("=")
        if has_value or name in os.environ:
            env[name] = value if has_value else os.environ[name]
    return env


def _why_no_such_guest(kernel: str, arch: str, transport: str) -> str | None:
    if arch not in MACHINES:
        return f"there is no lab for {arch} processors"
    if MACHINES[arch].is_foreign and arch != "aarch64":
        return f"--arch {arch} needs a host of that type"
    if kernel.endswith("-16k") and arch != "aarch64":
        return f"--kernel {kernel} needs --arch aarch64"
    if transport == "siw" and (kernel != kbuild.SERIES or MACHINES[arch].is_foreign):
        return f"--transport siw needs --kernel {kbuild.SERIES}, and this machine's --arch"
    return None


def parse(arguments: list[str]) -> Options:
    parser = _parser()
    given = parser.parse_args(arguments)
    command = given.command[1:] if given.command[:1] == ["--"] else given.command
    cpus = given.cpus if given.cpus is not None else 8 if given.numa else 2
    if not command and not given.fetch:
        parser.error("COMMAND is missing")
    if cpus < 1 or (given.numa and cpus % 4):
        parser.error("--cpus must be positive, and a multiple of 4 with --numa")
    if given.wait_peer and given.peer is None:
        parser.error("--wait-peer needs --peer")
    if given.tty and not os.isatty(0):
        parser.error("--tty needs a terminal")
    if why := _why_no_such_guest(given.kernel, given.arch, given.transport):
        parser.error(why)
    return Options(
        command=command,
        kernel=given.kernel,
        machine=MACHINES[given.arch],
        transport=given.transport,
        cpus=cpus,
        memory_mib=given.memory or (512 if given.core else 2048),
        numa=given.numa,
        core=given.core,
        peer=given.peer,
        wait_peer=given.wait_peer,
        env=_environment(given.env),
        shares=given.share,
        read_only=given.read_only,
        tty=given.tty,
        timeout_s=given.timeout,
        only_fetch=given.fetch,
    )
