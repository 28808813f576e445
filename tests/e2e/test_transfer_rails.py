"""Two guests with two rails: one is cut in mid-transfer, comes back, and then loses its IP address."""

import json

import pytest

from support import KERNELS, LAB_RUN, REPO
from support.preflight import with_status
from support.processes import run
from support.transfer import make_file, make_key


@pytest.mark.parametrize("kernel", KERNELS)
def test_rails_share_the_work_and_need_no_address(open_tmp, kernel):
    make_file(open_tmp / "file", 2 << 20)
    make_key(open_tmp)
    (open_tmp / "store").mkdir()
    script = ["tests/support/two-rails", str(open_tmp)]
    guests = ["--kernel", kernel, "--share", open_tmp, "--read-only", "--peer", " ".join(script)]
    # The script compares each stored file with what it sent.
    print(run(LAB_RUN, "--timeout", 800, *guests, *script, cwd=REPO, timeout=1500).stderr)

    def result(name):
        return json.loads((open_tmp / f"{name}.json").read_text())

    for name, first_rail in [("cut", (False, 1)), ("back", (True, 1)), ("plain", (True, 0))]:
        report = result(name)
        rails = report["rails"]
        assert [(rail["device"], rail["up"], rail["failures"]) for rail in rails] == [("rxe0", *first_rail), ("rxe1", True, 0)]
        assert report["tcp_bytes"] == 0 and sum(rail["bytes"] for rail in rails) >= report["bytes"] > 0
        assert all(rail["bytes"] > 0 for rail in rails), report
        steps = {(each["reason"], each["to"]) for each in report["downgrades"]}
        assert steps == (set() if name == "plain" else {("link", "fewer_rails")})

    for end in ("sender", "receiver"):
        rail = result("plain")["path"][end]
        assert rail["address"] is None and rail["gid"].startswith("fe80::")
    links = result("links")
    assert (links["transport"], links["rails"]) == ("verbs", ["rxe0/1", "rxe1/1"])
    assert [(each["note"], each["bytes_per_second"] > 0) for each in links["results"]] == [("", True)] * 4
    passed = with_status(result("check"), "pass")
    assert "fe80::" in passed["peer.rdma", "rxe0/1"]["observed"] and ("peer.rdma", "rxe1/1") in passed
