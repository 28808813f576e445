"""Object headroom against the limits that the kernel enforces."""

import json

import pytest

from support.borrowing import Cgroups, inside
from support.processes import run


@pytest.fixture
def cgroups():
    with Cgroups(controllers=["rdma"]) as made:
        yield made


def objects(report, device="rxe0"):
    return next(one["objects"] for one in report["rdma"] if one["device"] == device)


def test_rdma_max_bounds_the_headroom_and_the_kernel_agrees(cgroups, spawn, verbena, tool):
    cgroups.make("lent", {"rdma.max": "rxe0 hca_object=40"})
    group = cgroups.make("lent/job", {"rdma.max": "rxe0 hca_object=100"})
    spawn(*inside(group), tool("hold"), "rxe0", "--qps", 8).wait_for_output("^ready")

    report = json.loads(run(*inside(group), *verbena.command("headroom", "--json", "--window", "0")).stdout)
    for kind in ("qp", "cq", "mr"):
        assert objects(report)[kind]["headroom"] == 30
        assert objects(report)[kind]["limit"] == "cgroup /lent hca_object"
    assert objects(report, "rxe1")["qp"]["limit"] == "device max_qp"
    device = objects(report)["qp"]["limits"][0]
    assert device["used"] >= 8 and device["free"] == device["limit"] - device["used"]

    # Besides its MRs, the borrower has a PD and a CQ.
    assert run(*inside(group), tool("hold"), "rxe0", "--mrs", 29, status=None).returncode != 0
    spawn(*inside(group), tool("hold"), "rxe0", "--mrs", 28).wait_for_output("^ready")
    options = ["--cgroup", "/lent/job", "--device", "rxe0", "--window", "0"]
    short = verbena("headroom", *options, "--fit", "qps=1", status=1).stdout
    assert "qps is short: 1 wanted, 0 left (cgroup /lent hca_object)" in short


def test_a_cgroup_without_handles_can_borrow_nothing(cgroups, verbena):
    group = cgroups.make("lent", {"rdma.max": "rxe0 hca_handle=0"})
    command = verbena.unprivileged(memlock=65536).command("headroom", "--json", "--window", "0")
    lent = objects(json.loads(run(*inside(group), *command).stdout))
    assert (lent["qp"]["headroom"], lent["qp"]["limit"]) == (0, "cgroup /lent hca_handle")
    assert (lent["pinned_bytes"]["headroom"], lent["pinned_bytes"]["limit"]) == (65536, "memlock")
