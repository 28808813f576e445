#!/usr/bin/python3
"""How long, and in how much memory, does `verbena explain` read a 1 GB log of 4,096 ranks?

usage: bench/explain.py

The peer is `grep -c WARN`. There are two logs, both under `srun -l` with NCCL_DEBUG=INFO. One is nearly all progress,
and half of the other is errors that follow the first, no two alike. The two programs take turns on a file that is in the
page cache, and each figure is a median. It needs 1 GB in $TMPDIR.
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from fleet import VERBENA, Cost, measure

SIZE = 10**9
RANKS = 4096
ROUNDS = 7
MOST_RATIO = 3.0
MOST_MEGABYTES = 100.0
SICK_RANK = 2051


def address(rank: int) -> str:
    return f"198.18.{rank // 8 // 250}.{rank // 8 % 250 + 1}"


def nccl(rank: int, text: str) -> str:
    return f"{rank:4}: gpu{rank // 8:03}:{4100 + rank % 8}:{4300 + rank % 8} [{rank % 8}] {text}\n"


def start(rank: int) -> Iterator[str]:
    devices = " ".join(f"[{nic}]mlx5_{nic}:1/IB" for nic in range(8))
    yield nccl(rank, f"NCCL INFO Bootstrap: Using eth0:{address(rank)}<0>")
    yield nccl(rank, f"NCCL INFO NET/IB : Using {devices} [RO]; OOB eth0:{address(rank)}<0>")
    yield nccl(rank, "NCCL INFO Using network IB")
    for channel in range(32):
        yield nccl(rank, f"NCCL INFO Channel {channel:02}/0 : {rank}[0] -> {rank + 8}[0] [send] via NET/IB/0/GDRDMA")
    yield nccl(rank, f"NCCL INFO comm 0x55d0c0de0000 rank {rank} nranks {RANKS} cudaDev 0 busId 18000 - Init COMPLETE")


def completion(rank: int, peer: int, status: int, length: int) -> str:
    words = f"Got completion from peer {address(peer)}<40312> with status={status} opcode=0 len={length} vendor err 129"
    return nccl(rank, f"transport/net_ib.cc:1640 NCCL WARN NET/IB: {words} (Recv) hca mlx5_{rank % 8}")


def write_log(path: Path, share_of_errors: float) -> None:
    with path.open("w") as log:
        for rank in range(RANKS):
            log.writelines(start(rank))
        count = 0
        while log.tell() < SIZE * (1 - share_of_errors):
            count += 1
            log.writelines(
                f"{rank:4}: step {count} | loss {4 - rank % 97 / 100:.3f} | grad norm 0.{rank} | {800 + rank % 50} ms\n"
                for rank in range(RANKS)
            )
        log.write(nccl(SICK_RANK, "transport/net_ib.cc:115 NCCL WARN NET/IB : mlx5_3:1 Got async error event: port error"))
        log.writelines(completion(rank, SICK_RANK, 12, 0) for rank in range(3, RANKS, 8) if rank != SICK_RANK)
        while log.tell() < SIZE:
            count += 1
            for rank in range(RANKS):
                log.write(completion(rank, (rank + count) % RANKS, 5, count))
                log.write(f"{rank:4}: [rank{rank}]:[E131 03:22:05.418203114 ProcessGroupNCCL.cpp:616] [Rank {rank}] Watchdog ")
                log.write(f"caught collective operation timeout: WorkNCCL(SeqNum={count}, OpType=ALLREDUCE) ran for 600027 ms\n")


def compare(folder: Path, name: str, share_of_errors: float) -> bool:
    write_log(folder / "job.log", share_of_errors)
    ours: list[Cost] = []
    greps: list[Cost] = []
    for _ in range(ROUNDS):
        greps.append(measure(["grep", "-c", "WARN", "job.log"], folder, folder / "count"))
        ours.append(measure([VERBENA, "explain", "job.log", "--json"], folder, folder / "report"))
    verdict = json.loads((folder / "report").read_text())["verdict"]
    if (verdict["cause"], verdict["node"]) != ("link_down", f"gpu{SICK_RANK // 8}"):
        sys.exit(f"the verdict is wrong: {verdict}")
    our, grep = sorted(ours)[ROUNDS // 2], sorted(greps)[ROUNDS // 2]
    ratio = our.seconds / grep.seconds
    met = ratio <= MOST_RATIO and our.megabytes < MOST_MEGABYTES
    print(f"{name}\n  grep -c WARN     {grep}\n  verbena explain  {our}")
    print(f"  {ratio:.2f} times grep's time (at most {MOST_RATIO:g}, in {MOST_MEGABYTES:g} MB): {'met' if met else 'MISSED'}")
    return met


def main() -> int:
    with tempfile.TemporaryDirectory(prefix="verbena-bench-") as name:
        met = [compare(Path(name), "Progress", 0.005), compare(Path(name), "Half errors", 0.5)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
