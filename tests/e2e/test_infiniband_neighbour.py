"""The far end of an InfiniBand cable, from the fabric simulator ibsim."""

import json
import os
import re

import pytest

from support.processes import run
from support.waiting import wait_until

FABRIC = """\
Hca 1 "gpu001"
[1] "leaf07"[12]

Hca 1 "gpu002"
[1] "leaf08"[3]

Hca 1 "lonely"

Switch 36 "leaf07"
[12] "gpu001"[1]
[30] "leaf08"[30]

Switch 36 "leaf08"
[3] "gpu002"[1]
[30] "leaf07"[30]
"""


@pytest.fixture
def on(spawn, tmp_path):
    """on(host) gives the options that run a command under ibsim-run on that host."""
    (tmp_path / "fabric").write_text(FABRIC)
    env = {"IBSIM_SOCKNAME": f"verbena-test-{os.getpid()}"}
    spawn("stdbuf", "-oL", "ibsim", "-s", "-n", tmp_path / "fabric", env=env).wait_for_output("simulator ready")
    return lambda host: {"cwd": tmp_path, "env": env | {"SIM_HOST": host, "OSM_TMP_DIR": tmp_path, "OSM_CACHE_DIR": tmp_path}}


def test_the_neighbour_is_smpquerys_before_and_after_a_subnet_manager_runs(verbena, on, spawn, tmp_path):
    def link(host):
        (found,) = json.loads(run("ibsim-run", verbena, "link", "--json", "--window", "0", **on(host)).stdout)["links"]
        return found

    def query(host, *words):
        return run("ibsim-run", "smpquery", "-D", *words, **on(host)).stdout

    def far_end(host):
        found = link(host)
        assert found["neighbour"]["guid"] == re.search(r"^Guid:\.+(\S+)", query(host, "nodeinfo", "0,1"), re.M)[1]
        return found["state"], found["neighbour"]["name"], found["neighbour"]["port"]

    # ibsim has room for ten clients, and keeps that of each run of verbena.
    assert far_end("gpu001") == ("init", "leaf07", "12")
    spawn("ibsim-run", "opensm", "-f", tmp_path / "opensm.log", **on("leaf07"))
    wait_until(lambda: re.search(r"^LinkState:\.+Active", query("gpu002", "portinfo", "0", "1"), re.M), "opensm")
    assert far_end("gpu002") == ("active", "leaf08", "3")
    lonely = link("lonely")
    assert (lonely["neighbour"], lonely["unknown"]["neighbour"]) == (None, "the link is down")
