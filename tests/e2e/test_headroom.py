"""`verbena headroom` on placement files and on trees of files."""

import json

import pytest

from support import REPO
from support.hang import hung
from support.placement import CONTAINER, POD, Ticker, cgroup_v1, cgroup_v2, machine
from support.sysfs import node
from support.waiting import wait_until

SAMPLES = REPO / "tests/data/headroom"
TRAIN = {"name": "train", "class": "dedicated", "cpus": "1-23,48-71", "request": 36}
SYSTEMD_POD = f"kubepods.slice/kubepods-pod{POD.replace('-', '_')}.slice"


@pytest.fixture
def placement(tmp_path):
    def write(*workloads):
        nodes = [{"id": 0, "cpus": "0-23,48-71"}, {"id": 1, "cpus": "24-47,72-95"}]
        path = tmp_path / "placement.json"
        path.write_text(json.dumps({"nodes": nodes, "system_cpus": "0,24", "workloads": workloads}))
        return path

    return write


@pytest.fixture
def config(tmp_path):
    def write(text):
        (tmp_path / "verbena.toml").write_text(text)
        return ["--config", tmp_path / "verbena.toml"]

    return write


def workloads(report):
    return [(one["name"], one["class"], one["cpus"]) for one in report["cpu"]["workloads"]]


def figures(report):
    return [one["headroom"] for one in report["cpu"]["nodes"]]


def test_a_placement_file_gives_the_figures_and_every_term(verbena, placement):
    report = verbena.json("headroom", "--placement", placement(TRAIN))
    assert (report["format"], report["cpu"]["total"], report["rdma"]) == (1, 54, [])
    assert [(one["id"], one["role"]) for one in report["cpu"]["nodes"]] == [(0, "dedicated"), (1, "empty")]
    text = verbena("headroom", "--placement", placement(TRAIN | {"score": 50}), "--explain").stdout
    for term in ("36 = request", "max(9, 0) x score 50 / 100", "total = 4.5 + 45 = 49.5, truncated to 49"):
        assert term in text
    assert verbena.json("headroom", "--placement", placement(), "--model", "katalyst")["cpu"]["total"] == 86


def test_the_samples_of_each_format_still_read(verbena):
    assert figures(verbena.json("headroom", "--placement", SAMPLES / "placement-v1.json")) == [10, 38]
    report = verbena.json("headroom", "--from", SAMPLES / "snapshot-v1.json", "--cgroup", "/batch")
    assert workloads(report) == [(f"pod:{POD}", "dedicated", "1-7")]
    assert figures(report) == [0, 4.75]
    assert report["rdma"][0]["objects"]["qp"]["at_most"] == 60


@pytest.mark.parametrize(
    "given, cause",
    [
        ([TRAIN, TRAIN | {"name": "other"}], "'train' and 'other' overlap"),
        ([TRAIN | {"cpus": "90-100"}], "CPUs 96-100 do not exist"),
        ([TRAIN | {"headroom": -1}], "'train': line 1: headroom: -1 is negative"),
        ([TRAIN | {"headroom": 500}], "'train': a headroom of 500"),
    ],
)
def test_an_impossible_file_exits_2_and_saves_nothing(verbena, placement, tmp_path, given, cause):
    saved = tmp_path / "saved.json"
    done = verbena("headroom", "--placement", placement(*given), "--save-placement", saved, status=2)
    assert cause in done.stderr and "placement.json" in done.stderr
    assert done.stdout == "" and not saved.exists()


def test_names_stay_text_on_a_terminal(verbena, placement):
    hostile = TRAIN | {"name": "a\x1b[2Jb", "reason": "\x07", "lendable": False}
    text = verbena("headroom", "--placement", placement(hostile), "--explain").stdout
    assert "a\\x1b[2Jb" in text and "\x1b" not in text and "\x07" not in text


@pytest.mark.parametrize("cgroup", [cgroup_v1, cgroup_v2])
@pytest.mark.parametrize(
    "path, name",
    [
        (f"{SYSTEMD_POD}/cri-containerd-{CONTAINER}.scope", f"pod:{POD}"),
        (f"kubepods/pod{POD}/{CONTAINER}", f"pod:{POD}"),
        ("slurm/uid_1000/job_42", "slurm:42"),
        ("system.slice/slurmstepd.scope/job_42", "slurm:42"),
        (f"docker/{CONTAINER}", f"container:{CONTAINER}"),
        (f"system.slice/docker-{CONTAINER}.scope", f"container:{CONTAINER}"),
        ("system.slice/train.service", "unit:train.service"),
        ("train", "/train"),
    ],
)
def test_finds_the_owner_of_a_node_in_each_layout(verbena, make_root, cgroup, path, name):
    report = verbena.json("headroom", "--root", make_root(node(0) | cgroup(path, "8-12")))
    assert workloads(report) == [(name, "dedicated", "8-12")]
    assert (figures(report), report["cpu"]["usage"]) == ([6, 1], "requests")


def test_cgroups_without_processes_own_nothing(verbena, make_root):
    for left_over in (cgroup_v1("old", "0-7", procs=""), cgroup_v2("old", "0-7", cgroup_events="populated 0")):
        assert workloads(verbena.json("headroom", "--root", make_root(node(0) | left_over))) == []


def test_a_reader_that_sees_no_processes_takes_no_cgroup_for_empty(verbena, make_root):
    root = make_root(node(0) | cgroup_v1("", procs="") | cgroup_v1("train", "0-7", procs=""))
    assert workloads(verbena.json("headroom", "--root", root)) == [("/train", "dedicated", "0-7")]


def test_reads_kubelets_state_and_pods_requests(verbena, make_root):
    state = {"policyName": "static", "defaultCpuSet": "0,8-15", "checksum": 1}
    state["entries"] = {POD: {"init": "1-2", "main": "1-7"}}
    files = machine() | cgroup_v2(SYSTEMD_POD) | cgroup_v2("kubepods/burstable/pod12", cpu_weight=79)
    root = make_root(files | {"var/lib/kubelet/cpu_manager_state": json.dumps(state)})
    report = verbena.json("headroom", "--root", root)
    assert sorted(workloads(report)) == [(f"pod:{POD}", "dedicated", "1-7"), ("pod:12", "shared", "0,8-15")]
    assert sorted(one["request"] for one in report["cpu"]["workloads"]) == [pytest.approx(2, abs=0.01), 7]

    (root / "var/lib/kubelet/cpu_manager_state").write_text('{"policyName": "none", "defaultCpuSet": ""}')
    assert {one[1] for one in workloads(verbena.json("headroom", "--root", root))} == {"shared"}


def test_sparse_unequal_and_cpuless_nodes_with_offline_cpus(verbena, make_root):
    lists = {"node0": "0-3", "node8": "4-15", "node252": ""}
    files = {f"sys/devices/system/node/{name}/cpulist": cpus for name, cpus in lists.items()}
    files |= {"sys/devices/system/cpu/online": "0-13"} | cgroup_v1("slurm/uid_1/job_1", "6-15")
    report = verbena.json("headroom", "--root", make_root(files))
    assert [(one["id"], one["cpus"], one["headroom"]) for one in report["cpu"]["nodes"]] == [
        (0, 4, 2),
        (8, 10, 0),
        (252, 0, 0),
    ]
    without_numa = make_root({"sys/devices/system/cpu/online": "0-15"})
    assert figures(verbena.json("headroom", "--root", without_numa)) == [12]


@pytest.mark.parametrize(
    "files, cause",
    [
        (cgroup_v2("a", "0-3", cpu_stat="usage_usec -5"), "/sys/fs/cgroup/a/cpu.stat"),
        (cgroup_v2("a", "0-x"), "/sys/fs/cgroup/a/cpuset.cpus.effective"),
        (cgroup_v2("a", "8-40"), "CPUs 16-40 do not exist"),
        ({"var/lib/kubelet/cpu_manager_state": '{"policyName": "sta'}, "cpu_manager_state"),
        ({"proc/stat": "cpu0 1 2 three 4 5"}, "/proc/stat"),
        ({"sys/devices/system/node/node1/cpulist": "7-15"}, "overlaps another node"),
    ],
)
def test_an_unreadable_figure_is_an_error_and_the_rdma_part_survives(verbena, make_root, files, cause):
    done = verbena("headroom", "--json", "--root", make_root(machine() | files), status=1)
    report = json.loads(done.stdout)
    assert cause in done.stderr
    assert report["cpu"]["total"] is None and len(report["rdma"]) == 2


def test_unreadable_siblings_are_a_problem_unless_another_list_names_them(verbena, make_root, tmp_path):
    lists = {2: "zz", 6: "zz", 7: ""}
    files = {f"sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list": text for cpu, text in lists.items()}
    verbena("snapshot", "--root", make_root(machine(0) | files), "-o", tmp_path / "snapshot.json")
    (problem,) = verbena.json("headroom", "--from", tmp_path / "snapshot.json")["problems"]
    assert "cpu6/topology/thread_siblings_list" in problem["message"] and "CPUs 6-7" in problem["message"]


def test_a_read_that_hangs_gives_no_figure(verbena, make_root):
    root = make_root(machine(0) | cgroup_v2("a", "0-3"))
    with hung(root / "sys/fs/cgroup/a/cpu.stat"):
        assert "timed out" in verbena("headroom", "--root", root, "--timeout", "300ms", status=1).stderr


def test_the_configuration_overrides_classes_and_settings(verbena, make_root, config):
    root = make_root(machine() | cgroup_v2("system.slice/db.service", "1-2") | cgroup_v2("batch", "8-15"))
    options = config("""
        [headroom]
        system_cpus = "8"
        reserved_for_allocate = 2
        [[headroom.workload]]
        match = "db"
        class = "dedicated"
        score = 50
        [[headroom.workload]]
        match = "/sys/fs/cgroup/batch/"
        class = "best-effort"
    """)
    assert figures(verbena.json("headroom", "--root", root, *options)) == [2.5, 6]


@pytest.mark.parametrize(
    "text, cause",
    [
        ('system_cpus = "99"', "CPUs 99 do not exist"),
        ("rdma_target = 80", "line 2: rdma_target"),
        ('[[headroom.workload]]\nclass = "shared"', "'match' is missing"),
        ('[headroom.kubernetes]\nserver = "http://127.0.0.1"', "https://"),
        ('[headroom.kubernetes]\nserver = "https://127.0.0.1"', "'token_file' is missing"),
        ('[headroom.kubernetes]\nnode = "../secrets"', "not a Kubernetes name"),
    ],
)
def test_a_wrong_configuration_exits_2(verbena, make_root, config, text, cause):
    options = config(f"[headroom]\n{text}\n")
    assert cause in verbena("headroom", "--root", make_root(machine(0)), *options, status=2).stderr


def test_fit_names_the_place_or_the_short_term(verbena, make_root):
    options = ["headroom", "--root", make_root(machine() | cgroup_v2("train", "0-7")), "--window", "50ms"]
    assert "NUMA node 1, cpuset 12-15, NIC mlx5_1/1" in verbena(*options, "--fit", "cpus=4,gbps=50").stdout
    assert "cpus is short: 7 wanted, 6 left" in verbena(*options, "--fit", "cpus=7", status=1).stdout
    fit = verbena.json(*options, "--fit", "cpus=4,transmit_gbps=321", status=1)["fit"]
    assert (fit["result"], fit["cpuset"], fit["shortfalls"][0]["term"]) == ("short", None, "transmit_gbps")
    assert "qps is not known" in verbena(*options, "--fit", "qps=1", status=3).stdout
    assert "--fit: unknown term 'cpu'" in verbena(*options, "--fit", "cpu=1", status=2).stderr


@pytest.mark.parametrize("mount", ["sys/fs/cgroup", "sys/fs/cgroup/rdma"])
def test_an_ancestors_rdma_limit_binds(verbena, make_root, mount):
    files = node(1) | {"proc/self/cgroup": "5:rdma:/a/b" if mount.endswith("rdma") else "0::/a/b"}
    for path, most, used in (("a", 100, 70), ("a/b", 50, 0), ("c", 1, 0)):
        files[f"{mount}/{path}/rdma.max"] = f"mlx5_0 hca_handle=max hca_object={most}"
        files[f"{mount}/{path}/rdma.current"] = f"mlx5_0 hca_handle=0 hca_object={used}"
    root = make_root(files)
    qps = verbena.json("headroom", "--root", root)["rdma"][0]["objects"]["qp"]
    assert (qps["headroom"], qps["at_most"], qps["limit"]) == (None, 30, "cgroup /a hca_object")
    text = verbena("headroom", "--root", root, "--cgroup", "c").stdout
    assert "<=1" in text and "not known: device" in text


def test_a_snapshot_and_a_saved_placement_give_the_live_answer(verbena, make_root, tmp_path):
    root = make_root(machine() | cgroup_v2("train", "0-4") | cgroup_v2("batch", cpu_idle=1))
    snapshot, saved = tmp_path / "snapshot.json", tmp_path / "saved.json"

    def measure():
        verbena("snapshot", "--root", root, "--window", "200ms", "-o", snapshot)
        report = verbena.json("headroom", "--from", snapshot, "--fit", "cpus=2", "--save-placement", saved)
        return report["cpu"]["usage"] == "measured" and report

    with Ticker(root, busy={13, 14}):
        report = wait_until(measure, "a window in which the CPUs ticked")
    assert (figures(report), report["cpu"]["busy_cpus"], report["fit"]["cpuset"]) == ([1, 3.5], "12-15", "10-11")
    again = verbena.json("headroom", "--placement", saved, "--from", snapshot, "--fit", "cpus=2")
    assert again["cpu"].pop("usage") == "file" and report["cpu"].pop("usage")
    assert again == report
    assert "4 CPUs (node 0: 1, node 1: 3.5), 640 Gb/s" in verbena("status", "--from", snapshot).stdout
    assert verbena.json("status", "--from", snapshot)["headroom"]["cpus"] == 4


def test_recordings_of_real_hosts_give_a_report(verbena, public_data):
    roots = {path.parents[2] for path in public_data.glob("**/sys/class/infiniband")}
    assert roots
    for root in roots:
        for device in verbena.json("headroom", "--root", root, "--window", "10ms")["rdma"]:
            for port in device["ports"]:
                assert port["transmit"]["headroom_gbps"] in (None, port["ceiling_gbps"])
