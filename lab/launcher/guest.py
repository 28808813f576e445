"""One running QEMU."""

import ctypes
import json
import os
import re
import secrets
import shlex
import signal
import socket
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from . import LAB, LabError
from .kernel import Kernel
from .options import Options
from .output import Output

_PR_SET_PDEATHSIG = 1
_KERNEL_ARGUMENTS = "verbena_lab quiet panic=-1 mitigations=off cryptomgr.notests no_timer_check"


@dataclass(frozen=True)
class Role:
    """What sets a guest apart from its peer."""

    node: int
    command: list[str]
    links: list[socket.socket]


def _die_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _escaped(path: Path) -> str:
    return str(path).replace(",", ",,")


def _export(path: Path, tag: str, extra: str = "") -> list[str]:
    where = f"local,path={_escaped(path)},mount_tag={tag}"
    return ["-virtfs", f"{where},security_model=none,multidevs=remap{extra}"]


def _processors(options: Options) -> list[str]:
    if not options.numa:
        return ["-smp", str(options.cpus), "-m", f"{options.memory_mib}M"]
    cpus, memory_mib = options.cpus // 2, options.memory_mib // 2
    words = ["-smp", f"{options.cpus},sockets=2,threads=2", "-m", f"{2 * memory_mib}M"]
    for node in (0, 1):
        words += ["-object", f"memory-backend-ram,id=ram{node},size={memory_mib}M"]
        words += ["-numa", f"node,memdev=ram{node},cpus={node * cpus}-{(node + 1) * cpus - 1}"]
    return words


def _network(role: Role) -> list[str]:
    words = []
    for index, link in enumerate(role.links):
        mac = f"52:54:00:00:{index:02}:{role.node:02}"
        words += ["-netdev", f"socket,id=link{index},fd={link.fileno()}"]
        words += ["-device", f"virtio-net-pci,netdev=link{index},mac={mac},romfile="]
    return words


class Guest:
    def __init__(self, options: Options, kernel: Kernel, system: Path | None, role: Role, job: Path) -> None:
        self._options, self._kernel, self._system, self._role, self._job = options, kernel, system, role, job
        self._tty = options.tty and role.node == 1
        self._marker = f"\x1e{secrets.token_hex(16)}:"
        self._console = job / f"console-{role.node}"
        (job / f"settings-{role.node}").write_bytes(os.fsencode(self._settings()))

        self._monitor, monitor = socket.socketpair()
        (out, guest_out), (err, guest_err) = socket.socketpair(), socket.socketpair()
        self.outputs = {out: self._output(is_error=False), err: self._output(is_error=True)}
        with monitor, guest_out, guest_err:
            self._qemu = self._start({"monitor": monitor, "out": guest_out, "err": guest_err})

    @property
    def status(self) -> int | None:
        """The command's exit status, once all its output has arrived."""
        out, err = (output.status for output in self.outputs.values())
        return None if err is None else out

    def console_tail(self) -> str:
        logs = (self._console, self._job / f"qemu-{self._role.node}")
        text = "".join(log.read_text(errors="replace") for log in logs if log.exists())
        return "\n".join(text.splitlines()[-40:])

    def tripped_in_boot(self) -> bool:
        """QEMU 7 now and then runs a stale copy of code that the booting kernel patches on another CPU."""
        console = self._console.read_text(errors="replace") if self._console.exists() else ""
        return "int3: 0000" in console and re.search(r"Modules linked in:\s*$", console, re.MULTILINE) is not None

    def save_dump(self, path: Path) -> None:
        path.unlink(missing_ok=True)  # QEMU makes the file read-only, and cannot replace it.
        dump = {"paging": False, "protocol": f"file:{path}"}
        with self._monitor.makefile("rw") as monitor:
            for name, arguments in (("qmp_capabilities", {}), ("dump-guest-memory", dump)):
                print(json.dumps({"execute": name, "arguments": arguments}), file=monitor, flush=True)
                replies = (json.loads(line) for line in monitor)
                reply = next((r for r in replies if "return" in r or "error" in r), None)
                if reply is None or "error" in reply:
                    raise LabError(f"no dump was saved: {reply['error']['desc'] if reply else 'QEMU ended'}")

    def stop(self) -> None:
        self._qemu.terminate()  # Lets QEMU put the terminal back.
        try:
            self._qemu.wait(timeout=10)
        except subprocess.TimeoutExpired:
            self._qemu.kill()
            self._qemu.wait()

    def _output(self, is_error: bool) -> Output:
        if self._role.node != 1:
            return Output(self._marker.encode(), sys.stderr.buffer, b"peer: ")
        return Output(self._marker.encode(), (sys.stderr if is_error else sys.stdout).buffer)

    def _writes_cwd(self) -> bool:
        # A share of / would cover the guest's own /proc, /sys and /dev.
        return not self._options.read_only and Path.cwd() != Path("/")

    def _settings(self) -> str:
        """Shell assignments for lab/guest/boot."""
        env = self._options.env | ({"TERM": os.environ.get("TERM", "vt100")} if self._tty else {})
        size = os.get_terminal_size(0) if self._tty else None
        values = {
            "lab": str(LAB),
            "build": str(LAB.parent / (f"build-portable-{self._options.machine.name}" if self._system else "build")),
            "modules": str(self._kernel.modules),
            "transport": self._options.transport,
            "folder": str(Path.cwd()),
            "folder_is_shared": "yes" if self._writes_cwd() else "",
            "paired": "yes" if self._role.links else "",
            "marker": self._marker,
            "terminal": f"rows {size.lines} cols {size.columns}" if size else "",
        }
        lists = {
            "command": self._role.command,
            "shares": [str(share) for share in self._options.shares],
            "variables": [f"{name}={value}" for name, value in env.items()],
        }
        lines = [f"{name}={shlex.quote(value)}" for name, value in values.items()]
        lines += [f"{name}=({shlex.join(words)})" for name, words in lists.items()]
        return "\n".join(lines) + "\n"

    def _boot(self) -> list[str]:
        # Dumps come from the packed image, whose addresses are randomised like a real host's.
        unpacked = None if self._options.core else self._kernel.unpacked_image
        arguments = f"console={self._options.machine.console} {_KERNEL_ARGUMENTS} node={self._role.node}"
        arguments += " foreign=yes" if self._system else ""
        return [
            *("-kernel", str(unpacked or self._kernel.image), "-initrd", str(self._kernel.initrd)),
            *("-append", arguments, "-serial", f"file:{self._console}", "-device", "vmcoreinfo"),
        ]

    def _folders(self) -> list[str]:
        words = _export(Path("/"), "host", ",readonly=on") + _export(self._job, "job")
        if self._system:
            words += _export(self._system, "system", ",readonly=on")
        if self._writes_cwd():
            words += _export(Path.cwd(), "folder")
        for index, share in enumerate(self._options.shares):
            words += _export(share, f"share{index}")
        return words

    def _channels(self, channels: dict[str, socket.socket]) -> list[str]:
        words = ["-device", "virtio-serial-pci", "-mon", "chardev=monitor,mode=control"]
        for name, channel in channels.items():
            words += ["-chardev", f"socket,id={name},fd={channel.fileno()}"]
        words += ["-device", "virtserialport,chardev=out,nr=1"]
        words += ["-device", "virtserialport,chardev=err,nr=2"]
        if self._tty:
            words += ["-chardev", "stdio,id=tty,signal=off", "-device", "virtconsole,chardev=tty"]
        return words

    def _start(self, channels: dict[str, socket.socket]) -> "subprocess.Popen[bytes]":
        machine = self._options.machine
        command = [
            *(machine.qemu, *machine.qemu_options, "-accel", "tcg", "-nodefaults", "-no-reboot"),
            *("-display", "none", "-nic", "none"),
            *_processors(self._options),
            *self._boot(),
            *self._folders(),
            *self._channels(channels),
            *_network(self._role),
        ]
        try:
            with open(self._job / f"qemu-{self._role.node}", "wb") as log:
                return subprocess.Popen(
                    command,
                    stdin=None if self._tty else subprocess.DEVNULL,
                    stdout=None if self._tty else subprocess.DEVNULL,
                    stderr=log,
                    pass_fds=[end.fileno() for end in (*channels.values(), *self._role.links)],
                    preexec_fn=_die_with_parent,
                )
        except FileNotFoundError:
            raise LabError(f"{machine.qemu} is missing; see docs/lab.md") from None
