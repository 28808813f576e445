#!/usr/bin/python3
"""`verbena probe` beside the tools that people measure with, in turns within one run.

usage: bench/transfer.py [ROUNDS]            loopback TCP, beside ucx_perftest
       lab/run bench/transfer.py [ROUNDS]    Soft-RoCE, beside ib_write_bw, then under each limit
       lab/run --peer 'bench/transfer.py rails' bench/transfer.py rails [ROUNDS]    two slow rails beside one

Each figure is the median of the rounds. It exits 1 if a target is missed.

ucx_perftest never writes its send buffer, so the kernel copies from one page of zeros that stays in the
cache. verbena sends 8 MiB of a pattern that it verifies, and lends the kernel those pages in place of a copy.
"""

import contextlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

REPO = Path(__file__).resolve().parents[1]
VERBENA = os.environ.get("VERBENA_BIN", str(REPO / "build/verbena"))
MIB = 1 << 20
LARGE = 8 * MIB
RXE_ADDRESS, PEER_ADDRESS = "198.51.100.1", "198.51.100.2"
RAIL_RATE = "32mbit"  # well below what emulation can carry
SERVE_PORT, PEER_PORT = 7471, 18515
# Both programs poll, so each end gets a core of its own.
ON_FIRST_CPU, ON_LAST_CPU = (["taskset", "-c", str(pick(os.sched_getaffinity(0)))] for pick in (min, max))
AS_USER = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def output_of(command: Sequence[str]) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=600).stdout


@contextlib.contextmanager
def listening(command: Sequence[str], port: int) -> Iterator[None]:
    """A server, once it listens. The peers take any connection for their client, so none is made."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while not output_of(["ss", "-Hltn", f"sport = {port}"]):
                if server.poll() is not None:
                    sys.exit(f"{' '.join(command)} exited with {server.returncode}")
                time.sleep(0.05)
            yield
        finally:
            server.terminate()


def probe(options: Sequence[str], server: Sequence[str] = (VERBENA,), client: Sequence[str] = (VERBENA,)) -> Any:
    """Over loopback, any RDMA device will do, so that no key is needed."""
    address = f"127.0.0.1:{SERVE_PORT}"
    with listening([*server, "serve", "--listen", address], SERVE_PORT):
        return json.loads(output_of([*client, "probe", address, "--json", *options]))


def mib_per_second(report: Any) -> float:
    return float(report["bytes_per_second"]) / MIB


def large_messages(count: int) -> list[str]:
    return ["--test", "bandwidth", "--size", str(LARGE), "--count", str(count)]


def ucx(test: str, size: int, count: int) -> list[float]:
    """Iterations; median, average and overall latency in us; average and overall MiB/s; message rates."""
    program = ["env", "UCX_TLS=tcp", "UCX_NET_DEVICES=lo", "ucx_perftest", "-p", str(PEER_PORT)]
    options = ["-t", test, "-s", str(size), "-n", str(count), "-w", str(count // 10), "-f", "-v"]
    with listening([*ON_FIRST_CPU, *program], PEER_PORT):
        row = output_of([*ON_LAST_CPU, *program, "127.0.0.1", *options]).split()[-1]
    return [float(word) for word in row.split(",")]


def ib_write_bw(count: int) -> float:
    program = ["ib_write_bw", "-d", "rxe0", "-x", "1", "-F", "-p", str(PEER_PORT), "-s", str(LARGE), "-n", str(count)]
    with listening(program, PEER_PORT):
        rows = [line.split() for line in output_of([*program, RXE_ADDRESS]).splitlines()]
    return next(float(row[3]) for row in rows if row[:1] == [str(LARGE)])


def compare(title: str, peer: str, rounds: int, ours: Callable[[], float], theirs: Callable[[], float]) -> float:
    pairs = [(ours(), theirs()) for _ in range(rounds)]
    print(title)
    medians = []
    for name, values in zip(("verbena", peer), zip(*pairs)):
        medians.append(float(statistics.median(values)))
        print(f"  {name:14}{medians[-1]:10.2f}   ({min(values):.2f} to {max(values):.2f})")
    return medians[0] / medians[1]


def verdict(ratio: float, target: str, met: bool) -> bool:
    print(f"  {'ratio':14}{ratio:10.2f}   target {target}: {'met' if met else 'MISSED'}", flush=True)
    return met


def tcp_probe(options: Sequence[str]) -> Any:
    return probe(["--transport", "tcp", *options], [*ON_FIRST_CPU, VERBENA], [*ON_LAST_CPU, VERBENA])


def tcp_bandwidth(rounds: int, congestion_control: str) -> bool:
    ratio = compare(
        f"TCP, 8 MiB messages, MiB/s (the system's congestion control is {congestion_control})",
        "UCX tag_bw",
        rounds,
        lambda: mib_per_second(tcp_probe(large_messages(200))),
        lambda: ucx("tag_bw", LARGE, 200)[5],
    )
    return verdict(ratio, "at least 1", ratio >= 1)


def on_loopback(rounds: int) -> bool:
    delay = compare(
        "TCP, 8 bytes, median one-way us",
        "UCX tag_lat",
        rounds,
        lambda: float(tcp_probe(["--test", "latency", "--size", "8", "--count", "20000"])["latency_us"]["p50"]),
        lambda: ucx("tag_lat", 8, 20000)[1],
    )
    setting = Path("/proc/sys/net/ipv4/tcp_congestion_control")
    default = setting.read_text().strip()
    met = [verdict(delay, "at most 1.1", delay <= 1.1), tcp_bandwidth(rounds, default)]
    if default != "reno":
        # verbena picks Reno on loopback. This gives UCX the same.
        setting.write_text("reno")
        met.append(tcp_bandwidth(rounds, "reno"))
    return all(met)


def limited(program: str, limit: str, end: str) -> list[str]:
    if limit.startswith("memlock"):
        return ["prlimit", f"--{limit}", *AS_USER, program]
    Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("+rdma")
    group = Path("/sys/fs/cgroup") / f"bench-{end}"
    group.mkdir(exist_ok=True)
    (group / "rdma.max").write_text(f"rxe0 {limit}")
    return ["sh", "-c", f'echo $$ >{group}/cgroup.procs && exec "$@"', "sh", *AS_USER, program]


def under_limits(program: str) -> None:
    print("Soft-RoCE, 8 MiB messages, the limit at both ends, MiB/s")
    options = ["--transport", "auto", "--device", "rxe0", "--duration", "1s", *large_messages(100)]
    for limit in (*(f"memlock={size}" for size in (8 * MIB, 64 << 10, 0)), "hca_object=4", "hca_object=3"):
        report = probe(options, limited(program, limit, "server"), limited(program, limit, "client"))
        way = max(("rdma", "copied", "tcp"), key=lambda name: int(report[f"{name}_bytes"]))
        print(f"  {limit:18}{mib_per_second(report):8.1f}   {way}", flush=True)


def under_small_memlock(program: str, rounds: int) -> bool:
    def speed(limit: str) -> float:
        ends = [limited(program, f"memlock={limit}", end) for end in ("server", "client")]
        return mib_per_second(probe(["--device", "rxe0", *large_messages(16)], *ends))

    title = "Soft-RoCE, 8 MiB messages, memlock of 1 MiB at both ends, MiB/s"
    ratio = compare(title, "no limit", rounds, lambda: speed(str(MIB)), lambda: speed("unlimited"))
    return verdict(ratio, "at least 0.9", ratio >= 0.9)


def on_rxe(rounds: int) -> bool:
    verbs = ["--transport", "verbs", "--device", "rxe0"]
    speed = compare(
        "Soft-RoCE, 8 MiB messages, MiB/s",
        "ib_write_bw",
        rounds,
        lambda: mib_per_second(probe([*verbs, *large_messages(16)])),
        lambda: ib_write_bw(16),
    )
    met = [verdict(speed, "at least 0.9", speed >= 0.9)]
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        program = shutil.copy(VERBENA, folder)
        met.append(under_small_memlock(program, rounds))
        under_limits(program)
    return all(met)


def on_two_rails(rounds: int) -> bool:
    """The second guest serves until the first has ended."""
    output_of(["rdma", "link", "add", "rxe1", "type", "rxe", "netdev", "eth1"])
    with tempfile.NamedTemporaryFile("w") as key:
        print("the key of two guests", file=key, flush=True)
        if os.environ["VERBENA_LAB_NODE"] == "2":
            output_of([VERBENA, "serve", "--listen", f":{SERVE_PORT}", "--key-file", key.name])
        for netdev in ("eth0", "eth1"):
            output_of(["tc", "qdisc", "add", "dev", netdev, "root", "netem", "rate", RAIL_RATE])
        output_of(["bash", "-c", f"until (: </dev/tcp/{PEER_ADDRESS}/{SERVE_PORT}) 2>/dev/null; do sleep 0.2; done"])
        command = [VERBENA, "probe", PEER_ADDRESS, "--key-file", key.name, "--json", *large_messages(2)]
        ratio = compare(
            f"Soft-RoCE between two guests, two rails of {RAIL_RATE}/s, MiB/s",
            "one rail",
            rounds,
            lambda: mib_per_second(json.loads(output_of(command))),
            lambda: mib_per_second(json.loads(output_of([*command, "--device", "rxe0"]))),
        )
    return verdict(ratio, "at least 1.8", ratio >= 1.8)


def main() -> bool:
    two_rails = sys.argv[1:2] == ["rails"]
    rounds = int(sys.argv[-1]) if sys.argv[1 + two_rails :] else 5
    if "verbena_lab" in Path("/proc/cmdline").read_text().split():
        return on_two_rails(rounds) if two_rails else on_rxe(rounds)
    if two_rails:
        sys.exit("two rails are measured in the lab: see the top of this file")
    if not os.environ.get("VERBENA_BENCH_ISOLATED"):
        # ucx_perftest listens on every address, so it gets a network that has only loopback.
        os.environ["VERBENA_BENCH_ISOLATED"] = "1"
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", sys.executable, *sys.argv])
    output_of(["ip", "link", "set", "lo", "up"])
    return on_loopback(rounds)


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
