"""The nodes on which tests/e2e/test_docs.py replays the manual's examples.

An example is a line `$ verbena ...` with its output below it. To have one replayed, add a row to SCENES: the page,
some words of the example that tell it from the others, and a scene. A scene is a function of (verbena, folder, words).
It fills the empty folder, in which the command then runs, and gives the arguments to run in place of the page's words.
Those must read only files. The snapshots in tests/data/docs are from one lab guest, of Linux 6.1.
When an example differs, the test prints what to paste into the page.
"""

import json
import shutil

from support import REPO, servers
from support.ascend import Ascend, pci_files
from support.doc_cluster_scenes import CLUSTER_SCENES
from support.sysfs import node, write_tree

DATA = REPO / "tests/data"


def on(make_server):
    """Runs the command with --root, on what a function of support.servers or of this file gives."""
    return lambda verbena, folder, words: [*words, "--root", write_tree(folder / "root", make_server().files)]


def recorded(snapshot):
    """Runs the command with --from and a file of tests/data, which also takes the place of a crash dump."""

    def scene(verbena, folder, words):
        at = words.index("--core") if "--core" in words else len(words)
        return [*words[:at], *words[at + 2 :], "--from", DATA / snapshot]

    return scene


def among(files, *more_words):
    """Runs the command in a copy of a folder of tests/data. `--root empty` keeps this node out of it."""

    def scene(verbena, folder, words):
        shutil.copytree(DATA / files, folder, dirs_exist_ok=True)
        (folder / "empty").mkdir()
        return [*words, *more_words]

    return scene


def slow_rail():
    server = servers.dgx_h100()
    server.rails[2].rate(200)
    return server


def dim_lane(verbena, folder, words):
    """No tree of files has a module or a switch, so they are added to a snapshot."""
    snapshot = verbena.json("snapshot", "--root", write_tree(folder / "root", servers.hgx_roce().files), "-o", "-")
    light = [-0.9, 0.1, -11.0, -0.7]
    module = {"vendor": "Example Optics", "part": "EX-400G-DR4", "serial": "EX2409001", "celsius": 43.4}
    module["lanes"] = [{"number": number, "rx_dbm": dbm, "tx_dbm": 0.5} for number, dbm in enumerate(light, 1)]
    module["rx_limits"] = {"low_warning": -9.5, "low_alarm": -13.5}
    module["celsius_limits"] = {"high_warning": 70, "high_alarm": 75}
    far_end = {"name": "leaf07", "port": "Ethernet12"}
    snapshot["devices"][3]["cables"] = [{"port": 1, "was_up": True, "module": module, "fec_mode": "rs", "neighbour": far_end}]
    (folder / "node.json").write_text(json.dumps(snapshot))
    return [*words, "--from", "node.json"]


def job_on_a_dim_lane(verbena, folder, words):
    """The log and the histories are those of the last test in tests/shipping/test_jobs.py."""
    at = words.index("--nodes")
    return among("docs/dim-lane", "--nodes", "saved", "--root", "empty")(verbena, folder, words[:at])


def ascend(verbena, folder, words):
    npus = Ascend(folder / "tools", cards=range(2))
    root = write_tree(folder / "root", node(0, hostname="npu001") | pci_files(0) | pci_files(1))
    return [*words, "--root", root, *npus.options]


SCENES = [
    ("README.md", "verbena explain", job_on_a_dim_lane),
    ("docs/explain.md", "verbena explain", job_on_a_dim_lane),
    ("docs/activity.md", "verbena res", recorded("docs/stopped.json")),
    ("docs/ascend.md", "verbena status", ascend),
    ("docs/cables.md", "verbena link", dim_lane),
    ("docs/cables.md", "verbena topo", on(servers.hgx_roce)),
    ("docs/crash-dumps.md", "verbena res", recorded("docs/crash.json")),
    ("docs/lab.md", "verbena status", recorded("docs/before.json")),
    ("docs/preflight.md", "verbena check", on(slow_rail)),
    ("docs/preflight.md", "verbena env", on(servers.dgx_h100)),
    ("docs/resources.md", "verbena res", recorded("docs/after.json")),
    ("docs/roles.md", "verbena status", on(servers.hgx_roce)),
    ("docs/status.md", "verbena status", on(slow_rail)),
    ("docs/status.md", "verbena diff", among("docs")),
    *CLUSTER_SCENES,
]

# (page, some words of the example): why no scene can give its output.
NOT_REPLAYED = {
    ("docs/run.md", "verbena run"): "it needs a kernel with RDMA; tests/lab/run/causes.py makes the same fault",
}
