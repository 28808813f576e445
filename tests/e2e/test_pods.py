"""Pods go by namespace and name, and VFs that have moved into pods are counted. All from trees of files."""

import os

import pytest

from support import servers
from support.agent import Agent, Metrics
from support.placement import POD, cgroup_v2, machine
from support.sysfs import Link, write_tree
from support.waiting import wait_until

OTHER = "7d1c2b3a-1111-4222-8333-444455556666"
HASH = "6576683a93d91d8e2119df2c2755f2f1"
HISTORY = '[history]\nperiod = "1s"\n'


def pod(uid, folder=None, device="mlx5_0", cpus="0-15"):
    path = f"kubepods.slice/kubepods-pod{uid.replace('-', '_')}.slice"
    files = cgroup_v2("kubepods.slice") | cgroup_v2(path, cpus, rdma_current=f"{device} hca_handle=1 hca_object=9")
    return files | ({f"var/log/pods/{folder}_{uid}": {}} if folder else {})


def pods_of(report):
    return {each["name"]: each["pod"] and "{namespace}/{name}".format(**each["pod"]) for each in report["cpu"]["workloads"]}


def test_names_come_from_the_log_folders_and_travel_in_a_snapshot(verbena, make_root, tmp_path):
    files = machine() | pod(POD, "ml_trainer-0", cpus="0-1") | pod(HASH, "kube-system_etcd-gpu001", cpus="2-3")
    files |= pod("my_uid", "ml_static", cpus="4-5") | pod(OTHER, cpus="6-7")
    # An ended pod of the same name, and folders that name nothing.
    files |= {f"var/log/pods/{name}": {} for name in ("ml_trainer-0_ended", "plain", f"__{OTHER}", f"ml_{OTHER}")}
    root = make_root(files)
    verbena("snapshot", "--root", root, "-o", tmp_path / "snapshot")
    wanted = {POD: "ml/trainer-0", HASH: "kube-system/etcd-gpu001", "my-uid": "ml/static", OTHER: None}
    for source in (["--root", root], ["--from", tmp_path / "snapshot"]):
        assert pods_of(verbena.json("headroom", *source)) == {f"pod:{uid}": name for uid, name in wanted.items()}
        text = verbena("headroom", "--explain", *source).stdout
        assert "pod:ml/trainer-0" in text and POD not in text and f"pod:{OTHER}" in text


def test_the_links_to_the_logs_serve_where_the_folder_is_closed(verbena, make_root):
    root = make_root(machine() | pod(POD, "ml_trainer-0", cpus="0-1"))
    (root / "var/log/pods").chmod(0)
    assert pods_of(verbena.unprivileged().json("headroom", "--root", root)) == {f"pod:{POD}": None}
    (root / "var/log/containers").mkdir()
    (root / "var/log/containers/trainer-0_ml_main-c0ffee.log").symlink_to(f"/logs/ml_trainer-0_{POD}/main/0.log")
    assert pods_of(verbena.unprivileged().json("headroom", "--root", root)) == {f"pod:{POD}": "ml/trainer-0"}
    (root / "var/log/pods").chmod(0o755)


def test_an_odd_name_stays_text_and_a_uid_that_two_folders_claim_has_none(verbena, make_root):
    files = machine() | pod(POD, 'a"b\n\x1b[2J_' + os.fsdecode(b"\xff*"), cpus="0-1")
    root = make_root(files | pod(OTHER, "ml_one", cpus="2-3") | pod(OTHER, "ml_two", cpus="2-3"))
    shown = 'a"b\\x0a\\x1b[2J/\\xff*'
    assert pods_of(verbena.json("headroom", "--root", root)) == {f"pod:{POD}": shown, f"pod:{OTHER}": None}
    assert shown in verbena("headroom", "--explain", "--root", root).stdout


@pytest.mark.parametrize("match, lendable", [("pod:ml/trainer-*", False), ("pod:web/*", True), ("trainer-0", True)])
def test_a_headroom_rule_takes_a_name_only_with_its_namespace(verbena, make_root, tmp_path, match, lendable):
    (tmp_path / "verbena.toml").write_text(f'[[headroom.workload]]\nmatch = "{match}"\nlendable = false\n')
    root = make_root(machine() | pod(POD, "ml_trainer-0", cpus="0-7"))
    (workload,) = verbena.json("headroom", "--root", root, "--config", tmp_path / "verbena.toml")["cpu"]["workloads"]
    assert workload["lendable"] == lendable


def test_history_and_fleet_find_a_pod_by_name_after_it_has_ended(verbena, spawn, make_root, tmp_path):
    root = make_root(machine() | pod(POD) | pod(OTHER, "web_trainer-0", "mlx5_1") | pod(HASH, "web_cache", "mlx5_1"))
    agent = Agent(spawn, verbena, "--root", root, "--state-dir", tmp_path / "state", config=HISTORY)

    def history(*options, **how):
        return verbena("history", "--state-dir", tmp_path / "state", *options, **how)

    def devices(job):
        return [port["device"] for port in agent.json(f"/api/history?job={job}")["ports"]]

    wait_until(lambda: devices(POD) and devices("cache"), "the pods in the history")
    write_tree(root, {f"var/log/pods/ml_trainer-0_{POD}": {}})
    wait_until(lambda: devices("ml/trainer-0"), "a name that is learnt late")
    (root / f"var/log/pods/ml_trainer-0_{POD}").rmdir()
    write_tree(root, {path: "mlx5_0 hca_handle=0 hca_object=0" for path in pod(POD) if path.endswith("rdma.current")})
    wait_until(lambda: "job left" in history("--job", "ml/trainer-0").stdout, "the pod to leave")

    for wanted in ("ml/trainer-0", "pod:ml/trainer-0", "ml/*", f"pod:{POD}"):
        assert devices(wanted) == ["mlx5_0"]
        job = verbena.json("fleet", agent.url, "--job", wanted)["job"]
        assert (len(job["rails"]), job["pods"]) == (1, {f"pod:{POD}": {"namespace": "ml", "name": "trainer-0"}})
    report = agent.json(f"/api/history?job={POD}")
    assert [(each["name"], each["state"]) for each in report["events"] if each["kind"] == "job"] == [
        (f"pod:{POD}", "arrived"),
        (f"pod:{POD}", "left"),
    ]
    assert report["ports"][0]["jobs"] == [f"pod:{POD}"] and report["pods"][f"pod:{POD}"]["name"] == "trainer-0"
    assert "pod:ml/trainer-0" in history().stdout and POD not in history().stdout
    assert "Job pod:web/cache" in verbena("fleet", agent.url, "--job", "cache").stdout
    doubt = "may mean pod:ml/trainer-0 or pod:web/trainer-0"
    assert doubt in history("--job", "trainer-0", status=2).stderr
    assert doubt in verbena("fleet", agent.url, "--job", "trainer-0", status=2).stderr


def exclusive_server():
    server = servers.Server()
    server.gpus_with_rails(servers.CX7_ROCE, count=2)
    server.files["sys/module/ib_core/parameters/netns_mode"] = "N"
    return server


def move_away(nic, verbs_node=True):
    """What the host's sysfs keeps of a device that has moved: its emptied folders, and its verbs node."""
    nic.without_device(nic.model.driver).put(nic.folder, {"infiniband": {}, "net": {}})
    if verbs_node:
        nic.put(f"sys/class/infiniband_verbs/uverbs{nic.number}", {"ibdev": nic.name, "device": Link(nic.folder)})
    return nic


def test_vfs_in_pods_are_counted_and_are_no_fault(verbena, make_root, tmp_path):
    server = exclusive_server()
    parent = server.rails[0]
    named, unnamed = move_away(parent.vf(0)), move_away(parent.vf(1), verbs_node=False)
    root = make_root(server.files)
    verbena("snapshot", "--root", root, "--window", "50ms", "-o", tmp_path / "snapshot")
    sentence = "2 devices are in other namespaces and cannot be seen"
    for source in (["--root", root], ["--from", tmp_path / "snapshot"]):
        status, held = verbena.json("status", *source), verbena.json("res", *source)
        assert (status["result"], status["problems"], held["incomplete"]) == ("pass", [], True)
        assert status["unseen_devices"] == held["unseen_devices"] and held["unseen_devices"]["count"] == 2
        assert status["unseen_devices"]["devices"] == [
            {"name": named.name, "pci_address": named.address, "physical_function": parent.address},
            {"name": None, "pci_address": unnamed.address, "physical_function": parent.address},
        ]
        assert all(sentence in verbena(*words, *source).stdout for words in (["status"], ["status", "-v"], ["res"]))
        assert Metrics(verbena("metrics", *source).stdout).value("verbena_unseen_devices") == 2
    assert verbena.json("status", "--root", root, "--exclude", named.name)["unseen_devices"]["count"] == 1
    # Their traffic is in no counter that can be read, so their link has nothing to lend.
    lent = verbena.json("headroom", "--from", tmp_path / "snapshot")["rdma"]
    assert [device["ports"][0]["transmit"]["headroom_gbps"] is None for device in lent] == [True, False]


def test_nothing_is_hidden_in_shared_mode(verbena, make_root):
    server = exclusive_server()
    move_away(server.rails[0].vf(0))
    root = make_root(server.files | {"sys/module/ib_core/parameters/netns_mode": "Y"})
    assert verbena.json("status", "--root", root)["unseen_devices"] == {"count": 0, "reason": None, "devices": []}


def test_rails_that_pods_take_are_not_missed(verbena, spawn, make_root, tmp_path):
    server = exclusive_server()
    root = make_root(server.files)
    (tmp_path / "inventory.json").write_text(verbena("inventory", "--root", root).stdout)
    expect = ("--expect", tmp_path / "inventory.json")
    verbena("snapshot", "--root", root, "-o", tmp_path / "before")
    for rail in server.rails:
        move_away(rail)
    moved = make_root(server.files)
    for options in ((), expect):
        status = verbena.json("status", "--root", moved, *options)
        assert status["result"] == "unknown" and not any(each["problem"] for each in status["findings"])
    assert "No RDMA devices" not in verbena("status", "--root", moved).stdout
    (finding,) = [each for each in verbena.json("check", "--root", moved, status=1)["checks"] if each["status"] == "fail"]
    assert finding["blame"] == "caller"
    verbena("snapshot", "--root", moved, "-o", tmp_path / "after")
    assert "in another network namespace" in verbena("diff", tmp_path / "before", tmp_path / "after").stdout
    (tmp_path / "alike").write_bytes((tmp_path / "before").read_bytes())
    assert verbena.json("fleet", *(tmp_path / name for name in ("before", "alike", "after")))["outliers"] == []

    agent = Agent(spawn, verbena, "--root", root, "--state-dir", tmp_path / "state", "--boot-grace", "0s")
    agent.wait_for_samples()
    rail = server.rails[0]
    write_tree(root, {path: it for path, it in server.files.items() if f"uverbs{rail.number}" in path})
    (root / "sys/class/infiniband" / rail.name).unlink()
    agent.wait_for_metrics(lambda metrics: metrics.value("verbena_unseen_devices") == 1)
    assert agent.wait_for_samples(15).value("verbena_node_healthy") == 1 and agent.alarms() == []
