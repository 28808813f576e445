"""Runs in a lab guest that is dumped afterwards: makes known holdings, and records the live answers.

usage: python3 -m support.crash_scene FOLDER
"""

import json
import sys
from pathlib import Path

from support import TOOLS, VERBENA, in_guest, resources
from support.processes import Background, run
from support.waiting import wait_until

JOB = "system.slice/slurmstepd.scope/job_4242"


def verbena(*arguments):
    return json.loads(run(VERBENA, *arguments, "--json").stdout)


def without_rdma():
    """Asks about resources while ib_core is not loaded, and then sets the devices up again."""
    for device in ("rxe0", "rxe1"):
        run("rdma", "link", "delete", device)
    modules = [line.split()[0] for line in Path("/proc/modules").read_text().splitlines()]
    run("rmmod", *(name for name in modules if name.startswith(("rdma_", "ib_", "iw_"))))
    answers = {"live": verbena("res"), "kcore": verbena("res", "--core", "/proc/kcore")}
    answers["loaded"] = Path("/sys/module/ib_core").exists()
    run("modprobe", "-a", "rdma_rxe", "rdma_ucm")
    run("rdma", "link", "add", "rxe0", "type", "rxe", "netdev", "eth0")
    run("rdma", "link", "add", "rxe1", "type", "rxe", "netdev", "eth1")
    run("rdma", "dev", "set", "rxe1", "name", "renamed0")
    return answers


def start_holders():
    """renamed0 gets no MR and one SRQ, which an xarray keeps in its head. 4200 MRs need three levels."""
    step = resources.in_cgroup(f"{JOB}/step_0")
    for parent in reversed(Path(JOB).parents):
        (resources.CGROUPS / parent / "cgroup.subtree_control").write_text("+rdma")
    (resources.CGROUPS / JOB / "rdma.max").write_text("rxe0 hca_object=5000")
    hold = TOOLS / "hold"
    run(*step, hold, *"rxe0 --name train --mrs 4200 --qps 70 --detach".split())
    run(hold, *"renamed0 --name threads --threads 1 --srqs 1 --detach".split())


def save_through_agent(state):
    agent = Background([VERBENA, "agent", "--listen", "127.0.0.1:0", "--state-dir", state])
    wait_until(lambda: list(state.glob("boots/*/btf/rds_rdma")), "the agent's files", timeout=240)
    agent.stop()


def main(folder):
    assert in_guest(), "this runs only inside a lab guest"
    answers = {"without_rdma": without_rdma()}
    start_holders()
    with resources.rds_pair():
        save_through_agent(folder / "state")
        answers |= {
            "counts": resources.kernel_counts(),
            "owners": resources.kernel_owners(),
            "res": verbena("res"),
            "rds": verbena("rds"),
            "kcore": verbena("res", "--core", "/proc/kcore"),
        }
        (folder / "live.json").write_text(json.dumps(answers))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
