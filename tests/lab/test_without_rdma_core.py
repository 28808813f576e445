"""A node that has RDMA devices, but not libibverbs or librdmacm."""

import glob
import os

import pytest

from support.processes import Program
from support.transfer import Serve, make_file

INSTALL = "install libibverbs1, librdmacm1"
PATIENT = ("--timeout", "2m")  # Emulation on a busy host can outlast the usual timeout.


@pytest.fixture
def without(verbena):
    """without("libibverbs") is the program, in a mount namespace where that library is an empty file."""

    def hide(library):
        (path,) = {os.path.realpath(name) for name in glob.glob(f"/usr/lib/*-linux-gnu/{library}.so.1")}
        script = f'/run/busybox mount -o bind /dev/null {path} && exec "$@"'
        return Program(verbena.path, None, ["unshare", "--mount", "sh", "-c", script, "sh"])

    return hide


def test_status_and_res_need_no_verbs(without, hold):
    holder = hold("rxe0", mrs=3)
    verbena = without("libibverbs")
    status = verbena.json("status", "--window", "0", *PATIENT)
    assert status["result"] == "pass" and [device["name"] for device in status["devices"]] == ["rxe0", "rxe1"]
    assert status["problems"] and all(INSTALL in problem["message"] for problem in status["problems"])
    assert str(holder.pid) in verbena("res", *PATIENT).stdout


def test_check_is_undecided_and_says_what_to_install(without):
    checks = without("libibverbs").json("check", *PATIENT, status=3)["checks"]
    assert not [check for check in checks if check["status"] == "fail"]
    for name in ("verbs.open", "verbs.provider"):
        found = [check for check in checks if check["id"] == name]
        assert found and all(check["status"] == "unknown" and INSTALL in check["observed"] for check in found)


def test_send_goes_over_tcp_and_says_what_to_install(without, verbena, spawn, open_tmp):
    server = Serve(spawn, verbena, open_tmp, host="198.51.100.1")
    file = make_file(open_tmp / "data", 100_000)
    done = without("libibverbs")("send", file, *server.target)
    assert INSTALL in done.stdout + done.stderr
    assert (server.folder / "data").read_bytes() == file.read_bytes()


def test_roce_needs_no_librdmacm(without, verbena, spawn, open_tmp):
    server = Serve(spawn, verbena, open_tmp, host="198.51.100.1")
    options = ["--device", "rxe0", "--only", "peer.rdma", "--peer", *server.target, "--peer-timeout", "1m"]
    (check,) = without("librdmacm").json("check", *options, *PATIENT)["checks"]
    assert check["status"] == "pass"
