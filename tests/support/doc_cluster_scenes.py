"""The scenes of the pages on installing, history, many nodes and headroom. doc_scenes.py says what a scene is.

The histories in tests/data/docs are those of real agents on made-up trees, whose counters rose and whose link fell.
"""

import itertools
import json

from support import REPO
from support.docs import PAGES
from support.placement import Ticker, cgroup_v2, machine
from support.sysfs import node, write_tree

DATA = REPO / "tests/data/docs"


def healthy_node(verbena, folder, words):
    return [*words, "--root", write_tree(folder / "root", node(2))]


def history_in(file):
    def scene(verbena, folder, words):
        dated = ["2026-01-31 03:12" if word == "03:12" else word for word in words]
        return [*dated, *([] if "--at" in words else ["--at", "2026-01-31 03:12"]), "--file", DATA / file]

    return scene


def histories_in(saved):
    """What `verbena history HOST --json` saved stands in for each agent."""
    return lambda verbena, folder, words: ["fleet", DATA / saved, "--job", words[words.index("--job") + 1]]


def odd_nodes(verbena, folder, words):
    write_tree(folder, {"snapshots": {}})
    for number in range(1, 9):
        name = f"gpu{number:03}"
        files = node(3 if number == 4 else 4, hostname=name)
        if number in (2, 3):
            files |= {f"sys/class/infiniband/mlx5_{index}/fw_ver": "28.39.1002" for index in range(4)}
        if number == 7:
            files["sys/devices/pci0000:12/0000:12:00.0/current_link_width"] = 8
        verbena("snapshot", "--root", write_tree(folder / name, files), "-o", folder / f"snapshots/{name}.json")
    return words


def bad_cables(verbena, folder, words):
    """Each rail has a leaf of its own. One cable is on the wrong leaf, and one has a dim lane."""
    snapshot = verbena.json("snapshot", "--root", write_tree(folder / "root", node(4)), "-o", "-")
    for number in range(1, 9):
        name = snapshot["host"]["hostname"] = f"gpu{number:03}"
        for rail, device in enumerate(snapshot["devices"]):
            leaf, port = (3, 12) if (number, rail) == (4, 1) else (rail + 1, number)
            light = [-1, -1, -9 if (number, rail) == (6, 2) else -1, -1]
            module = {"lanes": [{"number": lane, "rx_dbm": dbm, "tx_dbm": 0} for lane, dbm in enumerate(light, 1)]}
            module["rx_limits"] = {"low_warning": -8, "low_alarm": -11}
            far_end = {"name": f"leaf{leaf:02}", "port": str(port)}
            device["cables"] = [{"port": 1, "was_up": True, "module": module, "neighbour": far_end}]
        write_tree(folder, {f"snapshots/{name}.json": json.dumps(snapshot)})
    return ["fleet", "snapshots"]


def slow_links(verbena, folder, words):
    """A slow node, a slow rail of another, and a pair that fails on one rail."""

    def result(rail, *ends):
        common = {"rail": rail, "from": ends[0], "to": ends[1]}
        if rail == 2 and set(ends) == {8, 10}:
            return common | {"note": "transport retry counter exceeded"}
        gbps = 93 if rail == 1 and 2 in ends else 186 if 6 in ends else 377
        return common | {"note": "", "bytes_per_second": gbps * 1e9 / 8}

    links = json.loads((REPO / "tests/data/fleet/links-format-1.json").read_text()) | {"transport": "verbs", "rounds": 11}
    links |= {"nodes": [f"gpu{number:03}" for number in range(1, 13)], "rails": [f"mlx5_{rail}/1" for rail in range(3)]}
    links["results"] = [result(rail, *ends) for rail in range(3) for ends in itertools.permutations(range(12), 2)]
    write_tree(folder, {"links.json": json.dumps(links)})
    return words


def half_owned(verbena, folder, words):
    """A Slurm job sleeps on the whole of NUMA node 0."""
    slurm = "system.slice/slurmstepd.scope"
    files = machine() | cgroup_v2("system.slice") | cgroup_v2(slurm) | cgroup_v2(f"{slurm}/job_4242", "0-7")
    root = write_tree(folder / "root", files)
    with Ticker(root):
        verbena("snapshot", "--root", root, "--window", "1s", "-o", folder / "snapshot.json")
    return [*words, "--from", "snapshot.json"]


def placement_on_the_page(verbena, folder, words):
    (placement,) = PAGES["docs/headroom.md"].blocks("json")
    write_tree(folder, {"node.json": placement})
    return [*words, "--root", write_tree(folder / "root", node(0))]


CLUSTER_SCENES = [
    ("docs/fleet.md", "--since 30m", histories_in("job-died")),
    ("docs/fleet.md", "--since 10m", histories_in("job-slow")),
    ("docs/fleet.md", "fleet snapshots/", odd_nodes),
    ("docs/fleet.md", "gpu[001-008]", bad_cables),
    ("docs/fleet.md", "fleet links.json", slow_links),
    ("docs/headroom.md", "6 of 16 CPUs", half_owned),
    ("docs/headroom.md", "--fit", half_owned),
    ("docs/headroom.md", "--placement", placement_on_the_page),
    ("docs/history.md", "verbena history", history_in("link-fell.db")),
    ("docs/install.md", "verbena check", healthy_node),
    ("docs/kubernetes.md", "verbena history", history_in("link-fell-under-pod.db")),
]
