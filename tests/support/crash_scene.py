"""Runs in a lab guest that is dumped afterwards: makes known holdings, and records the live answers.

usage: python3 -m support.crash_scene FOLDER [--debug-data PATH] [--strip-btf]
"""

import argparse
import json
import lzma
import select
import socket
import subprocess
import tempfile
from pathlib import Path

from support import TOOLS, VERBENA, in_guest, resources
from support.processes import Background, run
from support.waiting import wait_until

JOB = "system.slice/slurmstepd.scope/job_4242"
# An emulated guest on a busy host can be a hundred times slower than on an idle one.
PATIENCE_S = 900
SOL_RDS, SO_RDS_TRANSPORT, RDS_TRANS_TCP = 276, 8, 2


def verbena(*arguments):
    patience = () if "--core" in arguments else ("--timeout", f"{PATIENCE_S}s")
    return json.loads(run(VERBENA, *arguments, *patience, "--json", timeout=2 * PATIENCE_S).stdout)


def load_ib_core_without_btf():
    """As a vendor's is. The kernel finds the section by its name."""
    path = Path(run("modinfo", "--filename", "ib_core").stdout.strip())
    signed = lzma.decompress(path.read_bytes())
    signature_bytes = int.from_bytes(signed[-32:-28], "big") + 40
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "ib_core.ko").write_bytes(signed[:-signature_bytes].replace(b"\0.BTF\0", b"\0.old\0"))
        run("insmod", Path(folder, "ib_core.ko"))
    assert not Path("/sys/kernel/btf/ib_core").exists()


def without_rdma():
    """Asks about resources while ib_core is not loaded."""
    for device in ("rxe0", "rxe1"):
        run("rdma", "link", "delete", device)
    modules = [line.split()[0] for line in Path("/proc/modules").read_text().splitlines()]
    run("rmmod", *(name for name in modules if name.startswith(("rdma_", "ib_", "iw_"))))
    answers = {"live": verbena("res"), "kcore": verbena("res", "--core", "/proc/kcore")}
    answers["loaded"] = Path("/sys/module/ib_core").exists()
    return answers


def add_devices():
    run("modprobe", "-a", "rdma_rxe", "rdma_ucm")
    run("rdma", "link", "add", "rxe0", "type", "rxe", "netdev", "eth0")
    run("rdma", "link", "add", "rxe1", "type", "rxe", "netdev", "eth1")
    run("rdma", "dev", "set", "rxe1", "name", "renamed0")


def start_holders():
    """renamed0 gets no MR and one SRQ, which an xarray keeps in its head. 4200 MRs need three levels."""
    step = resources.in_cgroup(f"{JOB}/step_0")
    for parent in reversed(Path(JOB).parents):
        (resources.CGROUPS / parent / "cgroup.subtree_control").write_text("+rdma")
    (resources.CGROUPS / JOB / "rdma.max").write_text("rxe0 hca_object=5000")
    hold = TOOLS / "hold"
    run(*step, hold, *"rxe0 --name train --mrs 4200 --qps 70 --detach".split(), timeout=PATIENCE_S)
    run(hold, *"renamed0 --name threads --threads 1 --srqs 1 --detach".split(), timeout=PATIENCE_S)


def leave_rds_messages(sender, receiver):
    """One that nobody reads, and one over TCP to a host that is not there. The sockets outlive this program."""
    sender.sendto(bytes(27183), receiver.getsockname())
    assert select.select([receiver], [], [], PATIENCE_S)[0]
    run("modprobe", "rds_tcp")
    stuck = socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK)
    stuck.setsockopt(SOL_RDS, SO_RDS_TRANSPORT, RDS_TRANS_TCP)
    stuck.bind((resources.ADDRESS, 4002))
    stuck.connect(("198.51.100.77", 4003))
    stuck.send(bytes(314))
    unbound = socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET)
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    kept = [one.fileno() for one in (sender, receiver, stuck, unbound)]
    subprocess.Popen(["sleep", "infinity"], pass_fds=kept, start_new_session=True, **quiet)


def save_through_agent(state):
    agent = Background([VERBENA, "agent", "--listen", "127.0.0.1:0", "--state-dir", state, "--timeout", f"{PATIENCE_S}s"])
    last = "rds_tcp" if Path("/sys/kernel/btf/rds_tcp").exists() else "vmlinux"
    wait_until(lambda: list(state.glob(f"boots/*/btf/{last}")), "the agent's files", timeout=PATIENCE_S)
    agent.stop()


def main(folder, debug_data, strip_btf):
    assert in_guest(), "this runs only inside a lab guest"
    answers = {"without_rdma": without_rdma()}
    if debug_data:  # As if the package were installed.
        run("mount", "--mkdir", "--bind", Path(debug_data, "usr/lib/debug"), "/usr/lib/debug")
    if strip_btf:
        load_ib_core_without_btf()
    add_devices()
    start_holders()
    with resources.rds_pair() as pair:
        leave_rds_messages(*pair)
        save_through_agent(folder / "state")
        # Older kernels count contexts but do not list them, and know nothing of SRQs.
        unlisted = [kind for kind in ("ctx", "srq") if not run("rdma", "res", "show", kind, status=None).stdout.strip()]
        listed = [kind for kind in resources.KINDS if kind not in unlisted]
        answers |= {
            "listed": listed,
            "counts": resources.kernel_counts(),
            "owners": resources.kernel_owners(listed),
            "res": verbena("res"),
            "rds": verbena("rds"),
            "kcore": verbena("res", "--core", "/proc/kcore"),
            "status": verbena("status"),
            "ib_core_build_id": Path("/sys/module/ib_core/notes/.note.gnu.build-id").read_bytes()[16:].hex(),
        }
        (folder / "live.json").write_text(json.dumps(answers))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--debug-data")
    parser.add_argument("--strip-btf", action="store_true")
    main(**vars(parser.parse_args()))
