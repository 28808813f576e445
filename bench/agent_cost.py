#!/usr/bin/env python3
"""The agent's CPU and memory beside node_exporter's InfiniBand collector, on one tree of 8 NICs.

    bench/agent_cost.py cpu [--root DIR]    each sampling and scraped 10 times a second
    bench/agent_cost.py memory              resident memory over 100,000 samples
    bench/agent_cost.py stop                the time from SIGTERM to exit, with a device and a receiver hung

Exits 1 if a target is missed.
"""

import argparse
import contextlib
import fcntl
import http.client
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

REPO = Path(__file__).resolve().parent.parent
PERIOD_S = 0.1
WARM_UP_S = 3.0
MOST_CPU_RATIO = 0.5
MOST_MEMORY_RATIO = 1.0
MOST_GROWTH_KIB = 256
MOST_STOP_S = 2.0


@dataclass
class Server:
    name: str
    pid: int
    client: http.client.HTTPConnection

    def get(self, path: str = "/metrics") -> str:
        self.client.request("GET", path)
        reply = self.client.getresponse()
        text = reply.read().decode()
        if reply.status != 200:
            raise RuntimeError(f"{self.name} answered {path} with {reply.status}")
        return text

    def samples(self) -> int:
        return int(re.findall(r"^verbena_agent_samples_total (\d+)", self.get(), re.MULTILINE)[0])

    def cpu_s(self) -> float:
        # The id that clock_getcpuclockid(3) gives: finer than /proc's ticks, and ended threads count.
        return time.clock_gettime((~self.pid << 3) | 2)

    def resident_kib(self) -> int:
        return int(re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{self.pid}/status").read_text())[0])


@contextlib.contextmanager
def serving(name: str, *command: str) -> Iterator[Server]:
    """Runs a command, which gets a free address as its last word."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([*command, f"127.0.0.1:{port}"], stderr=subprocess.DEVNULL) as process:
        try:
            server = Server(name, process.pid, http.client.HTTPConnection("127.0.0.1", port, timeout=30))
            while server.client.sock is None:
                if process.poll() is not None:
                    raise RuntimeError(f"{name} exited with {process.returncode}")
                time.sleep(PERIOD_S)
                with contextlib.suppress(ConnectionRefusedError):
                    server.client.connect()
            yield server
        finally:
            process.terminate()


def scrape_all(servers: list[Server], seconds: float) -> int:
    """Scrapes each once a period, at evenly spread moments, and returns how often."""
    rounds = round(seconds / PERIOD_S)
    start = time.monotonic()
    for turn in range(rounds * len(servers)):
        time.sleep(max(0.0, start + turn * PERIOD_S / len(servers) - time.monotonic()))
        servers[turn % len(servers)].get()
    return rounds


def compare_cpu(program: str, root: Path, scratch: Path, seconds: float) -> bool:
    agent = (program, "agent", "--root", str(root), "--interval", f"{PERIOD_S}s")
    exporter = ("prometheus-node-exporter", "--collector.disable-defaults", "--collector.infiniband")
    exporter_options = ("--web.disable-exporter-metrics", f"--path.sysfs={root}/sys", "--web.listen-address")
    in_full = ("--compat", "node_exporter", "--state-dir", str(scratch / "state"))
    with (
        serving("node_exporter", *exporter, *exporter_options) as peer,
        serving("agent", *agent, "--listen") as plain,
        serving("agent, compat and history", *agent, *in_full, "--listen") as full,
    ):
        servers = [peer, plain, full]
        scrape_all(servers, WARM_UP_S)
        first_sample = plain.samples()
        before = [server.cpu_s() for server in servers]
        rounds = scrape_all(servers, seconds)
        costs_ms = [(server.cpu_s() - start) * 1000 / rounds for server, start in zip(servers, before)]
        memory_kib = [server.resident_kib() for server in servers]
        print(f"{rounds} scrapes each; the agent took {plain.samples() - first_sample} samples")
        for server, cost, memory in zip(servers, costs_ms, memory_kib):
            series = sum(not line.startswith("#") for line in server.get().splitlines())
            print(
                f"{server.name:26} {series:5} series  {cost:5.2f} ms a scrape ({cost / costs_ms[0]:.2f}x)"
                f"  {memory / 1024:5.1f} MiB ({memory / memory_kib[0]:.2f}x)"
            )
    return costs_ms[1] <= MOST_CPU_RATIO * costs_ms[0] and memory_kib[1] <= MOST_MEMORY_RATIO * memory_kib[0]


def follow_memory(program: str, root: Path, scratch: Path, samples: int) -> bool:
    options = ("--root", str(root), "--interval", "1ms", "--state-dir", str(scratch / "state"))
    marks_kib: list[int] = []
    with serving("agent", program, "agent", *options, "--listen") as agent:
        for mark in range(samples // 10, samples + 1, samples // 10):
            agent.get("/api/snapshot")
            while agent.samples() < mark:
                time.sleep(PERIOD_S)
            marks_kib.append(agent.resident_kib())
            print(f"{mark:7} samples  {marks_kib[-1]} KiB", flush=True)
    growth_kib = max(marks_kib[5:]) - max(marks_kib[:5])
    print(f"growth from the first half to the second: {growth_kib} KiB")
    return growth_kib <= MOST_GROWTH_KIB


def time_stop(program: str, root: Path, scratch: Path) -> bool:
    counter = next(root.glob("sys/class/infiniband/*/ports/1/counters/port_xmit_data"))
    signal.signal(signal.SIGIO, signal.SIG_IGN)
    with counter.open("r+") as leased, socket.create_server(("127.0.0.1", 0)) as silent:
        fcntl.fcntl(leased, fcntl.F_SETLEASE, fcntl.F_WRLCK)  # Another process's open() now waits.
        options = ("--root", str(root), "--timeout", "500ms", "--state-dir", str(scratch / "state"))
        webhook = f"http://127.0.0.1:{silent.getsockname()[1]}/"
        with serving("agent", program, "agent", *options, "--webhook", webhook, "--listen") as agent:
            silent.settimeout(30)
            with silent.accept()[0]:
                start = time.monotonic()
                os.kill(agent.pid, signal.SIGTERM)
                os.waitid(os.P_PID, agent.pid, os.WEXITED | os.WNOWAIT)
                took_s = time.monotonic() - start
    print(f"exit {took_s:.2f} s after SIGTERM")
    return took_s <= MOST_STOP_S


def write_eight_nics(root: Path) -> Path:
    code = "import sys; from support import sysfs; sysfs.write_tree(sys.argv[1], sysfs.node())"
    subprocess.run([sys.executable, "-c", code, root], cwd=REPO / "tests", check=True)
    return root


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=["cpu", "memory", "stop"])
    parser.add_argument("--verbena", default=str(REPO / "build/verbena"), help="an optimised build")
    parser.add_argument("--root", type=Path, help="a recorded host, in place of the made-up one")
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--samples", type=int, default=100_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        root = options.root or write_eight_nics(scratch / "root")
        if options.measure == "cpu":
            met = compare_cpu(options.verbena, root, scratch, options.seconds)
        elif options.measure == "stop":
            met = time_stop(options.verbena, write_eight_nics(scratch / "root"), scratch)
        else:
            met = follow_memory(options.verbena, root, scratch, options.samples)
    print("targets met" if met else "a target was MISSED")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
