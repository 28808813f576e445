"""`res` and `rds` against the real kernel, with iproute2's `rdma` as the reference."""

import json
import os
from pathlib import Path

import pytest

from support import resources
from support.processes import Spawner, run
from support.resources import ADDRESS, CGROUPS, counts_of, in_cgroup, owners_of
from support.waiting import wait_until

JOB = "system.slice/slurmstepd.scope/job_977"
PAGE = os.sysconf("SC_PAGE_SIZE")
ODD_NAME = b"a) \x1b[2J\n\xff(b"


def owner(report, process):
    (found,) = [one for one in report["owners"] if one["pid"] == process.pid]
    return found


def test_rds_is_not_loaded_by_asking(verbena):
    if Path("/sys/module/rds").exists():
        run("modprobe", "-r", "rds_rdma", "rds")
    report = verbena.json("rds")
    assert (report["loaded"], report["connections"], report["problems"]) == (False, [], [])
    assert not Path("/sys/module/rds").exists()


class TestBusyNode:
    """Several owners, a multi-threaded one, a renamed device, a CM connection and RDS, all at once."""

    @pytest.fixture(scope="class")
    def node(self, tool):
        def start(*words):
            process = spawn(*words)
            process.wait_for_output("^ready")
            return process

        controllers = [CGROUPS / path / "cgroup.subtree_control" for path in reversed(Path(JOB).parents)]
        step = in_cgroup(f"{JOB}/step_0")
        for file in controllers:
            file.write_text("+rdma")
        (CGROUPS / JOB / "rdma.max").write_text("rxe0 hca_handle=4 hca_object=50")
        run("rdma", "dev", "set", "rxe1", "name", "renamed0")
        try:
            with Spawner() as spawn, resources.rds_pair() as sockets:
                hold = tool("hold")
                limited = hold.unprivileged(memlock=4 << 20).command
                processes = {
                    "train": start(*step, *limited(*"rxe0 --name train --mrs 30 --qps 3 --srqs 2".split())),
                    "threads": start(hold, *"renamed0 --threads 3 --mrs 2 --qps 1".split()),
                    "odd": start(hold, "rxe0", "--name", os.fsdecode(ODD_NAME)),
                }
                yield processes | {"sockets": sockets}
        finally:
            run("rdma", "dev", "set", "renamed0", "name", "rxe1")
            # Linux 7.2 panics if rds_rdma is unloaded just after it had a connection.
            if int(os.uname().release.split(".")[0]) < 7:
                run("modprobe", "-r", "rds_rdma", "rds")
            for path in (f"{JOB}/step_0", JOB):
                (CGROUPS / path).rmdir()

    @pytest.fixture(scope="class")
    def report(self, node, verbena):
        return verbena.json("res")

    @pytest.fixture(scope="class")
    def unlisted(self, node):
        """The kinds whose owners this kernel does not tell, as verbena must give them: unknown."""
        return dict.fromkeys(kind for kind in ("ctx", "srq") if not resources.kernel_lists(kind))

    def test_counts_and_owners_equal_the_kernels(self, report, unlisted):
        assert counts_of(report) == resources.kernel_counts()
        assert owners_of(report) == resources.kernel_owners([kind for kind in resources.KINDS if kind not in unlisted])
        assert set(counts_of(report)) == {"rxe0", "renamed0"}
        assert (report["incomplete"], report["problems"]) == (False, [])

    def test_threads_count_as_their_process(self, node, report, unlisted):
        counts = owner(report, node["threads"])["counts"]
        assert counts == {"pd": 3, "cq": 3, "qp": 3, "cm_id": 0, "mr": 6, "ctx": 1, "srq": 0} | unlisted

    def test_a_kind_that_the_kernel_does_not_list_is_said_to_be_so(self, report, unlisted, verbena):
        assert [note.split()[-1] for note in report["devices"][0]["notes"]] == list(unlisted)
        listing = verbena.json("res", "--list", "ctx")
        assert listing["incomplete"] == bool(listing["problems"]) == (not listing["objects"]) == ("ctx" in unlisted)

    def test_job_bytes_and_limits(self, node, report):
        train = owner(report, node["train"])
        assert (train["command"], train["job"], train["uid"]) == ("train", "slurm:977", 65534)
        assert (train["mr_bytes"], train["pinned_bytes"], train["qp_states"]) == (122880, 30 * PAGE, {"reset": 3})
        limits = {(use["subject"], use["resource"]): (use["used"], use["limit"]) for use in report["limits"]}
        assert limits[f"/{JOB}", "hca_handle"] == (1, 4)
        assert limits[f"/{JOB}", "hca_object"] == (37, 50)
        assert limits[f"train ({train['pid']})", "pinned_bytes"] == (30 * PAGE, 4 << 20)
        assert limits["rxe0", "mr"][0] == 30

    def test_odd_name_stays_text(self, node, report, verbena):
        assert owner(report, node["odd"])["command"] == ODD_NAME.decode(errors="replace")
        text = verbena("res", "--pid", node["odd"].pid).stdout
        assert r"a) \x1b[2J\x0a\xff(b" in text and "\x1b" not in text and "train" not in text

    def test_no_privilege_is_needed(self, report, verbena):
        seen = verbena.unprivileged().json("res")
        assert (seen["devices"], seen["limits"]) == (report["devices"], report["limits"])

    def test_owners_in_another_pid_namespace_are_counted(self, report, verbena):
        seen = json.loads(run("unshare", "--pid", "--fork", "--mount-proc", verbena, "res", "--json").stdout)
        assert counts_of(seen) == counts_of(report)
        (hidden,) = [one for one in seen["owners"] if one["module"] is None]
        assert (hidden["owner"], hidden["pid"], hidden["counts"]["mr"]) == ("other_namespace", None, 36)

    def test_hidden_processes_keep_their_counts(self, node, report, verbena):
        hide = ["unshare", "--mount", "sh", "-c", 'mount -t proc -o hidepid=2 proc /proc && exec "$@"', "-"]
        seen = json.loads(run(*hide, *verbena.unprivileged().command("res", "--json")).stdout)
        odd = owner(seen, node["odd"])
        assert (odd["command"], odd["pinned_bytes"], odd["counts"]["pd"]) == (None, None, 1)
        assert any("hides" in problem["message"] for problem in seen["problems"])

    def test_qps_are_listed_with_their_peers(self, node, verbena):
        listed = verbena.json("res", "--list", "qp")["objects"]
        expected = resources.kernel_objects("qp")
        assert sorted((qp["device"], qp["qp_number"], qp["remote_qp_number"] or 0, qp["state"]) for qp in listed) == (
            sorted((qp["ifname"], qp["lqpn"], qp.get("rqpn", 0), qp["state"].lower()) for qp in expected)
        )
        # Linux 5.10 books RDS's queue pairs to RDS itself.
        first, second = [qp for qp in listed if qp["module"] in ("rdma_cm", "rds_rdma")]
        assert first["peer_address"] == second["local_address"] and ADDRESS in first["peer_address"]

    def test_rds(self, node, report, verbena):
        rds = verbena.unprivileged().json("rds")
        assert {(c["local"], c["remote"], c["transport"], c["state"]) for c in rds["connections"]} == {
            (ADDRESS, ADDRESS, "infiniband", "up")
        }
        assert [(one["local"], one["inode"]) for one in rds["sockets"]] == [
            (f"{ADDRESS}:{port}", os.fstat(one.fileno()).st_ino) for port, one in zip((4000, 4001), node["sockets"])
        ]
        assert rds["ib_connections"][0]["local_gid"] == ADDRESS and rds["ib_connections"][0]["max_send_wr"] > 0
        assert rds["counters"]["recv_delivered"] == 1
        held = {(d["name"], kind): n for d in rds["devices"] for kind, n in d["counts"].items() if n}
        assert {f"{name} rds_rdma {kind}": n for (name, kind), n in held.items()} == {
            key: n for key, n in owners_of(report).items() if " rds_rdma " in key
        } | {"rxe0 rds_rdma qp": 2}  # The kernel books these to rdma_cm.
        assert {d["name"]: d["addresses"] for d in rds["devices"]} == {"rxe0": [ADDRESS], "renamed0": []}

    def test_a_snapshot_gives_the_live_answers(self, node, report, verbena, tmp_path):
        saved = tmp_path / "node.json"
        verbena("snapshot", "--window", "0", "-o", saved)
        assert verbena.json("res", "--from", saved) | {"time": ""} == report | {"time": ""}
        live, replayed = (verbena("rds", *source).stdout for source in ([], ["--from", saved]))
        assert replayed.split("Counters")[0] == live.split("Counters")[0]


def test_watch_finds_a_leak(verbena, hold, spawn):
    leaker, steady = hold("rxe0", leak=5), hold("rxe0", mrs=3)
    watch = spawn(*verbena.command("res", "--watch", "--interval", "500ms", "--json"))

    def growth():
        reports = [json.loads(line) for line in watch.output.split("\n")[1:-1]]
        rates = [[owner(one, p)["growth_per_minute"]["counts"]["mr"] for p in (leaker, steady)] for one in reports]
        return next((pair for pair in rates if pair[0] > 0), None)

    assert wait_until(growth, "the leak to show")[1] == 0


def test_a_device_that_is_being_removed_is_unknown(verbena, hold, spawn):
    run("ip", "link", "add", "going0", "up", "type", "dummy")
    run("rdma", "link", "add", "going", "type", "rxe", "netdev", "going0")
    holder = hold("going")
    removal = spawn("rdma", "link", "delete", "going")
    try:
        wait_until(lambda: "going" not in resources.kernel_counts(), "netlink to omit the device")
        report = verbena.json("res")
        counts = counts_of(report)
        assert counts.pop("going") == dict.fromkeys(resources.KINDS)
        assert counts == resources.kernel_counts()
        assert report["incomplete"] and any("being removed" in one["message"] for one in report["problems"])
    finally:
        holder.stop()
        removal.wait(60)
        run("ip", "link", "delete", "going0")
