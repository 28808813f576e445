#!/usr/bin/python3
"""`verbena send`, encrypted, beside the rsync daemon and rsync over ssh: tmpfs to tmpfs over loopback.

usage: bench/send.py [--rounds N] [large] [small] [memory]     the default is all three

The programs take turns, each figure is the median of the rounds, and every copy is compared with its source.
It needs 4 GiB in /dev/shm, and exits 1 if a target is missed.
"""

import argparse
import contextlib
import getpass
import os
import random
import re
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from transfer import MIB, VERBENA, listening, output_of, verdict

TARGETS = {"rsync daemon": 1.5, "rsync over ssh": 3.0}
MOST_MEMORY_MIB = 128


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def verbena_server(home: Path) -> Iterator[tuple[list[str], int]]:
    """Gives the words that follow the path in a send, and the server's process id."""
    key = home / "key"
    key.touch(0o600)
    key.write_text(os.urandom(16).hex())
    options = ["--key-file", str(key), "--transport", "tcp"]
    command = [VERBENA, "serve", "--listen", "127.0.0.1:0", "--dir", str(home / "in"), "--json", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            assert server.stdout
            yield [re.findall(r"127[\d.:]+", server.stdout.readline())[0], *options], server.pid
        finally:
            server.terminate()


@contextlib.contextmanager
def rsync_daemon(home: Path) -> Iterator[list[str]]:
    port = free_port()
    owner = "uid = 0\ngid = 0\n" if os.geteuid() == 0 else ""
    (home / "rsyncd.conf").write_text(f"use chroot = no\n{owner}[in]\npath = {home}/in\nread only = no\n")
    options = ["--no-detach", "--address=127.0.0.1", f"--port={port}", f"--config={home}/rsyncd.conf"]
    with listening(["rsync", "--daemon", *options], port):
        yield [f"rsync://127.0.0.1:{port}/in/"]


@contextlib.contextmanager
def ssh_server(home: Path) -> Iterator[list[str]]:
    port, key = free_port(), home / "ssh"
    output_of(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", str(key)])
    (home / "known").write_text(f"[127.0.0.1]:{port} {key.with_suffix('.pub').read_text()}")
    (home / "sshd.conf").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {key}\nAuthorizedKeysFile {key}.pub\n"
        "AuthenticationMethods publickey\nStrictModes no\nPidFile none\n"
    )
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)
    ssh = f"ssh -F none -p {port} -i {key} -o IdentitiesOnly=yes -o BatchMode=yes -o UserKnownHostsFile={home}/known"
    with listening(["/usr/sbin/sshd", "-D", "-f", str(home / "sshd.conf")], port):
        yield ["-e", ssh, f"{getpass.getuser()}@127.0.0.1:{home}/in/"]


def make_large(source: Path) -> None:
    with (source / "model.bin").open("wb") as file:
        for _ in range(1024):
            file.write(random.randbytes(MIB))


def make_small(source: Path) -> None:
    for number in range(20_000):
        (folder := source / f"class{number // 200}").mkdir(exist_ok=True)
        (folder / f"sample{number}.jpg").write_bytes(random.randbytes(random.randint(1024, 8192)))


def make_million(source: Path) -> None:
    """Half of them are in one folder. Most are empty, since tmpfs takes a page for any other."""
    for number in range(1_000_000):
        folder = source / f"class{max(number // 500, 1000)}"
        if number % 500 == 0:
            folder.mkdir(exist_ok=True)
        (folder / f"sample{number}.jpg").write_bytes(b"" if number % 10 else random.randbytes(1000))


def seconds_of(command: list[str], source: Path, copy: Path) -> float:
    start = time.monotonic()
    output_of(command)
    seconds = time.monotonic() - start
    output_of(["diff", "-rq", str(source), str(copy)])
    shutil.rmtree(copy)
    return seconds


def race(title: str, home: Path, source: Path, rounds: int) -> bool:
    with verbena_server(home) as (ours, _), rsync_daemon(home) as daemon, ssh_server(home) as ssh:
        commands = {
            "verbena": [VERBENA, "send", str(source), *ours],
            "rsync daemon": ["rsync", "-a", str(source), *daemon],
            "rsync over ssh": ["rsync", "-a", str(source), *ssh],
        }
        times: dict[str, list[float]] = {name: [] for name in commands}
        for _ in range(rounds):
            for name, command in commands.items():
                times[name].append(seconds_of(command, source, home / "in" / source.name))
    print(f"{title}, seconds")
    met = []
    for name, values in times.items():
        print(f"  {name:14}{statistics.median(values):10.3f}   ({min(values):.3f} to {max(values):.3f})")
        if name in TARGETS:
            ratio = statistics.median(values) / statistics.median(times["verbena"])
            met.append(verdict(ratio, f"at least {TARGETS[name]}", ratio >= TARGETS[name]))
    return all(met)


def memory(home: Path, source: Path) -> bool:
    with verbena_server(home) as (ours, server):
        timed = ["/usr/bin/time", "-f", "%M", "-o", str(home / "peak"), VERBENA, "send", str(source), *ours]
        seconds = seconds_of(timed, source, home / "in" / source.name)
        served = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server}/status").read_text())[0]
    peaks = {"send": int((home / "peak").read_text()) / 1024, "serve": int(served) / 1024}
    print(f"1,000,000 files in {seconds:.1f} s, most memory in MiB")
    for name, peak in peaks.items():
        print(f"  {name:14}{peak:10.1f}   target under {MOST_MEMORY_MIB}: {'met' if peak < MOST_MEMORY_MIB else 'MISSED'}")
    return max(peaks.values()) < MOST_MEMORY_MIB


def run(case: str, rounds: int) -> bool:
    random.seed(1)
    with tempfile.TemporaryDirectory(dir="/dev/shm") as name:
        home = Path(name)
        (home / "in").mkdir()
        (source := home / "data").mkdir()
        {"large": make_large, "small": make_small, "memory": make_million}[case](source)
        if case == "memory":
            return memory(home, source)
        return race("One file of 1 GiB" if case == "large" else "20,000 files of 1 to 8 KiB", home, source, rounds)


def main() -> bool:
    cases = ["large", "small", "memory"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("case", nargs="*")
    arguments = parser.parse_args()
    if set(arguments.case) - set(cases):
        parser.error(f"a case is one of {', '.join(cases)}")
    return all([run(case, arguments.rounds) for case in arguments.case or cases])


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
