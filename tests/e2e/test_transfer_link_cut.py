"""Two guests, with the RDMA link broken in mid-transfer and TCP on a second link."""

import json
import os
import platform

import pytest

from support import KERNELS, LAB_RUN, REPO
from support.processes import run
from support.transfer import make_file, make_key
from support.trees import visible_files

SIZE = 16 << 20
GUEST = ["--arch", os.environ.get("VERBENA_ARCH") or platform.machine()]
GUEST += ["--transport", os.environ.get("VERBENA_TRANSPORT") or "rxe"]


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_transfer_outlives_its_link(open_tmp, kernel):
    content = make_file(open_tmp / "file", SIZE).read_bytes()
    make_key(open_tmp)
    (open_tmp / "store").mkdir()
    (open_tmp / "store").chmod(0o777)
    script = ["tests/support/cut-link", str(open_tmp)]
    guests = ["--kernel", kernel, "--share", open_tmp, "--read-only", "--peer", " ".join(script), "--wait-peer"]
    # The lab's own time limit comes first, since that keeps the guests' output.
    print(run(LAB_RUN, "--timeout", 800, *GUEST, *guests, *script, cwd=REPO, timeout=1500).stderr)

    def result(name):
        return (open_tmp / name).read_text()

    assert json.loads(result("late.json"))["downgrades"] == []
    for name in ("cut", "down"):
        assert result(f"{name}.status") == "0\n", result(f"{name}.err")
        assert (open_tmp / "store" / name).read_bytes() == content
        report = json.loads(result(f"{name}.json"))
        assert report["rdma_bytes"] > 0 and report["tcp_bytes"] > 0
        assert report["rdma_bytes"] + report["tcp_bytes"] == SIZE
        assert {(each["reason"], each["to"]) for each in report["downgrades"]} == {("link", "tcp")}

    assert result("forbidden.status") == "1\n" and "TCP is not allowed" in result("forbidden.err")
    # The link was dead before this one began.
    assert {each["reason"] for each in json.loads(result("dead.json"))["downgrades"]} == {"link"}
    # The send that failed may have left a hidden part for its next try.
    assert sorted(visible_files(open_tmp / "store")) == ["cut", "down", "key", "late"]
    for node in "12":
        before, after = (json.loads(result(f"{when}{node}.json"))["devices"][0] for when in ("before", "after"))
        assert after["counts"] == before["counts"]
