"""The agent publishes headroom: in its metrics, and on a Node of a real Kubernetes API server."""

import re
import shutil
import signal
import socket
import time
from datetime import datetime, timezone

import pytest

from support.agent import Metrics, fetch
from support.hang import hung
from support.kubernetes import kubernetes  # noqa: F401
from support.placement import Ticker, cgroup_v2, machine
from support.processes import run
from support.secret import write_secret
from support.sysfs import port_path, write_tree
from support.waiting import wait_until

PREFIX = "headroom.verbena/"
FAST = '[headroom]\ninterval = "200ms"\nsmoothing_period = "200ms"\n'
# The server rewrites 12000 as 12k.
IDLE = {"millicpu": "12k", "millicpu-numa0": "6k", "millicpu-numa1": "6k"}
BANDWIDTH = {"rdma-mbps": "640k", "rdma-mbps-numa0": "320k", "rdma-mbps-numa1": "320k"}


@pytest.fixture
def root(make_root):
    return make_root(machine() | cgroup_v2("system.slice"))


@pytest.fixture
def ticker(root):
    with Ticker(root) as running:
        yield running


@pytest.fixture
def start(spawn, verbena, root, ticker, tmp_path):
    def agent(config, *options, prefix=(), env=None):
        (tmp_path / "verbena.toml").write_text(FAST + config)
        words = ["--root", root, "--listen", "127.0.0.1:0", "--interval", "200ms", *options]
        return spawn(*prefix, verbena, "agent", "--config", tmp_path / "verbena.toml", *words, env=env)

    return agent


def metric(agent, name, **labels):
    url = agent.wait_for_output(r"listening on (http://\S+)")[1]
    return Metrics(fetch(url + "/metrics")[1]).value("verbena_headroom_" + name, **labels)


class Node:
    """A Node, and an account that may do nothing but patch the status of Nodes."""

    def __init__(self, cluster, folder):
        self.cluster = cluster
        self.name = re.sub("[^a-z0-9]", "", folder.name)
        self.token_file = folder / "token"
        cluster.create_node(self.name)
        write_secret(self.token_file, cluster.token("publisher") + "\n")

    def config(self, **changes):
        keys = {"server": self.cluster.url, "ca_file": self.cluster.ca_file, "token_file": self.token_file}
        keys |= {"node": self.name} | changes
        lines = [f'{key} = "{value}"\n' for key, value in keys.items() if value]
        return "[headroom.kubernetes]\nenabled = true\n" + "".join(lines)

    def resources(self):
        status = self.cluster.node(self.name)["status"]
        assert status["capacity"] == status["allocatable"] and status["capacity"]["cpu"] == "16"
        return {key.removeprefix(PREFIX): value for key, value in status["capacity"].items() if key != "cpu"}

    def expiry(self):
        text = self.cluster.node(self.name)["metadata"].get("annotations", {}).get(PREFIX + "expires")
        return text and datetime.fromisoformat(text)

    def wait_for(self, resources):
        wait_until(lambda: self.resources() == resources, f"the resources {resources}")


@pytest.fixture(scope="module")
def cluster(kubernetes):  # noqa: F811
    rbac = "/apis/rbac.authorization.k8s.io/v1"
    named = {"metadata": {"name": "publisher"}}
    for account in ("publisher", "nobody"):
        kubernetes.api("POST", "/api/v1/namespaces/kube-system/serviceaccounts", {"metadata": {"name": account}})
    rule = {"apiGroups": [""], "resources": ["nodes/status"], "verbs": ["patch"]}
    kubernetes.api("POST", f"{rbac}/clusterroles", named | {"rules": [rule]})
    subject = {"kind": "ServiceAccount", "name": "publisher", "namespace": "kube-system"}
    binding = {"subjects": [subject], "roleRef": {"kind": "ClusterRole", "name": "publisher"}}
    kubernetes.api("POST", f"{rbac}/clusterrolebindings", named | binding)
    return kubernetes


@pytest.fixture
def node(cluster, tmp_path):
    return Node(cluster, tmp_path)


def test_metrics_follow_the_use_and_go_when_it_cannot_be_read(start, ticker, root):
    agent = start("")
    wait_until(lambda: metric(agent, "cpus") == 12)
    assert metric(agent, "bytes_per_second", device="mlx5_1", port=1, direction="receive") == 40e9
    ticker.busy = {8, 9}
    wait_until(lambda: metric(agent, "numa_cpus", numa_node=1) == 3.5)
    wait_until(lambda: metric(agent, "numa_cpus", numa_node=0) == 6)
    (root / "sys/fs/cgroup/system.slice/cpu.stat").write_text("usage_usec many\n")
    agent.wait_for_output("CPUs are not published: .*system.slice/cpu.stat")
    wait_until(lambda: metric(agent, "cpus") is None)


@pytest.mark.parametrize("mount_point_stays", [False, True])
def test_no_cpus_are_published_while_no_cgroups_are_seen(start, root, mount_point_stays):
    mount = root / "sys/fs/cgroup"
    mount.rename(root / "cgroups")
    if mount_point_stays:
        mount.mkdir()
    agent = start("")
    agent.wait_for_output("CPUs are not published: workloads cannot be seen: .*/sys/fs/cgroup")
    assert metric(agent, "cpus") is None
    (root / "cgroups").rename(mount)
    wait_until(lambda: metric(agent, "cpus") == 12)


def test_no_cpus_are_published_from_a_containers_own_cgroups(start, root):
    (root / "sys/fs/cgroup/cgroup.type").write_text("domain\n")
    agent = start("")
    agent.wait_for_output("CPUs are not published: .*a container's own cgroups")
    assert metric(agent, "cpus") is None


def test_no_server_is_contacted_unless_publishing_is_on(start, tmp_path):
    (tmp_path / "token").write_text("secret")
    with socket.create_server(("127.0.0.1", 0)) as server:
        pod = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": server.getsockname()[1]}
        agent = start('[headroom.kubernetes]\ntoken_file = "token"\nnode = "a"\n', env=pod)
        wait_until(lambda: metric(agent, "cpus") == 12)
        assert metric(agent, "kubernetes_up") is None and agent.stop() == 0
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    "keys, cause",
    [("", "this is not a pod"), ('server = "https://127.0.0.1:1"\ntoken_file = "absent"\nnode = "a"', "absent")],
)
def test_publishing_that_cannot_work_refuses_the_start(start, keys, cause):
    agent = start(f"[headroom.kubernetes]\nenabled = true\n{keys}\n", env={"KUBERNETES_SERVICE_HOST": ""})
    assert agent.wait(timeout=60) == 2 and cause in agent.output


def test_resources_appear_change_and_go(start, node, ticker):
    assert node.cluster.request("GET", f"/api/v1/nodes/{node.name}", token=node.token_file.read_text().strip())[0] == 403
    agent = start(node.config())
    node.wait_for(IDLE | BANDWIDTH)
    assert 0 < (node.expiry() - datetime.now(timezone.utc)).total_seconds() <= 600
    ticker.busy = set(range(8, 16))
    node.wait_for(IDLE | BANDWIDTH | {"millicpu": "6k", "millicpu-numa1": "0"})
    ticker.busy = set()
    # A last rise of up to one CPU waits for the next write.
    wait_until(lambda: int(node.resources()["millicpu"].replace("k", "000")) >= 10700, "the figure to climb back")
    assert metric(agent, "kubernetes_up") == 1
    assert agent.stop() == 0
    assert (node.resources(), node.expiry()) == ({}, None)


def test_small_changes_do_not_rewrite_the_node_until_the_expiry_is_renewed(start, node, root):
    def version():
        return node.cluster.node(node.name)["metadata"]["resourceVersion"]

    def set_rate(gbps):
        write_tree(root, {port_path("mlx5_0", "rate"): f"{gbps} Gb/sec (4X NDR)"})
        wait_until(lambda: metric(agent, "total_bytes_per_second") == pytest.approx((400 + gbps) * 1e8))

    agent = start(node.config(expires_after="1h"))
    node.wait_for(IDLE | BANDWIDTH)
    first = version()
    for gbps in range(399, 394, -1):
        set_rate(gbps)
    assert version() == first
    set_rate(390)
    node.wait_for(IDLE | BANDWIDTH | {"rdma-mbps": "632k", "rdma-mbps-numa0": "312k"})
    agent.stop()

    agent = start(node.config(expires_after="20s"))
    wait_until(lambda: node.resources().get("rdma-mbps") == "632k" and "millicpu" in node.resources())
    set_rate(389)
    wait_until(lambda: node.resources().get("rdma-mbps") == "631200", "the renewal")


def process(pid, name, memlock, uid=0):
    files = {"comm": name, "status": f"Uid:\t{uid}\t{uid}\t{uid}\t{uid}", "cgroup": f"0::/system.slice/{name}.service"}
    files["limits"] = f"Max locked memory         {memlock}   {memlock}   bytes"
    return {f"proc/{pid}/{file}": text for file, text in files.items()}


@pytest.mark.parametrize(
    "others, pinned",
    [
        ({}, 1 << 35),
        (process(900, "slurmd", "unlimited"), 1 << 35),
        (process(900, "slurmd", "unlimited") | process(901, "containerd", 1 << 26), 1 << 26),
        (process(902, "slurmd", 4096, uid=1000), 1 << 35),
    ],
)
def test_pinned_memory_is_bound_by_what_starts_jobs_and_not_by_the_agent(start, root, verbena, others, pinned):
    write_tree(root, process("self", "verbena", 65536, 61000) | others | {"proc/meminfo": "MemAvailable: 33554432 kB"})
    agent = start("")
    assert wait_until(lambda: metric(agent, "pinned_bytes", device="mlx5_0")) == pinned
    assert verbena.json("headroom", "--root", root)["rdma"][0]["objects"]["pinned_bytes"]["headroom"] == 65536


def test_objects_are_bound_by_the_cgroups_of_borrowers_and_not_by_the_agents(start, root):
    def limit(path, **most):
        lines = {"rdma.max": [], "rdma.current": []}
        for device in ("mlx5_0", "mlx5_1"):
            lines["rdma.max"].append(f"{device} hca_handle=max hca_object={most.get(device, 'max')}")
            lines["rdma.current"].append(f"{device} hca_handle=1 hca_object=10")
        return {f"sys/fs/cgroup/{path}/{name}": "\n".join(text) for name, text in lines.items()}

    files = process("self", "verbena", 65536) | limit("system.slice", mlx5_0=10) | limit("kubepods")
    write_tree(root, files | limit("kubepods/besteffort", mlx5_1=10) | limit("kubepods/burstable", mlx5_0=10))
    agent = start("")
    # Files do not tell a device's own limits, so only a cgroup that is full gives a figure.
    wait_until(lambda: metric(agent, "objects", device="mlx5_1", kind="qp") == 0)
    assert metric(agent, "objects", device="mlx5_0", kind="qp") is None


def test_a_figure_that_cannot_be_refreshed_is_withdrawn(start, node, root):
    start(node.config(expires_after="1s"), "--timeout", "40s")
    node.wait_for(IDLE | BANDWIDTH)
    first = wait_until(node.expiry)
    wait_until(lambda: (node.expiry() or first) > first, "the expiry to be renewed")
    with hung(root / "sys/fs/cgroup/system.slice/cpu.stat"):
        node.wait_for({})
        assert node.expiry() is None
    node.wait_for(IDLE | BANDWIDTH)


def test_what_a_killed_agent_left_is_cleared_by_the_next(start, node):
    killed = start(node.config())
    node.wait_for(IDLE | BANDWIDTH)
    killed.stop(signal.SIGKILL)
    assert node.expiry() and node.resources().keys() >= BANDWIDTH.keys()
    start(node.config(), "--exclude", "*")
    node.wait_for(IDLE)


def test_a_reload_that_turns_publishing_off_withdraws(start, node, tmp_path):
    agent = start(node.config())
    node.wait_for(IDLE | BANDWIDTH)
    (tmp_path / "verbena.toml").write_text(FAST)
    agent.send_signal(signal.SIGHUP)
    node.wait_for({})


def test_it_backs_off_while_refused_and_takes_up_a_rotated_token(start, node):
    good = node.token_file.read_text()
    node.token_file.write_text(node.cluster.token("nobody"))
    began = time.monotonic()
    agent = start(node.config())
    agent.wait_for_output('HTTP 403: .*cannot patch resource "nodes/status"')
    wait_until(lambda: metric(agent, "kubernetes_failures_total") >= 3)
    # Each wait is twice the last, from 0.375 s. A slow machine only makes this easier to meet.
    assert 0.375 * (2 ** (metric(agent, "kubernetes_failures_total") - 1) - 1) <= time.monotonic() - began
    assert metric(agent, "kubernetes_up") == 0 and node.resources() == {}
    node.token_file.write_text(good)
    node.wait_for(IDLE | BANDWIDTH)
    assert agent.output.count("HTTP 403") == 1 and good.strip() not in agent.output


def test_a_service_accounts_token_is_taken_with_the_mode_that_kubernetes_gives_it(start, node):
    node.token_file.chmod(0o644)
    start(node.config())
    node.wait_for(IDLE | BANDWIDTH)


def test_a_server_that_the_ca_did_not_sign_gets_nothing(start, node, tmp_path):
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", tmp_path / "key"]
    run("openssl", "req", "-x509", *key, "-subj", "/CN=other", "-out", tmp_path / "other.crt")
    for ca_file in (tmp_path / "other.crt", None):
        agent = start(node.config(ca_file=ca_file))
        agent.wait_for_output("cannot update Node .*certificate")
        assert agent.stop() == 0 and node.resources() == {}


def test_in_a_pod_it_uses_the_service_account(start, node, tmp_path):
    if run("unshare", "-rm", "true", status=None).returncode != 0:
        pytest.skip("this user may not make a mount namespace")
    account = tmp_path / "run/secrets/kubernetes.io/serviceaccount"
    account.mkdir(parents=True)
    shutil.copy(node.token_file, account / "token")
    (account / "token").chmod(0o644)
    shutil.copy(node.cluster.ca_file, account / "ca.crt")
    pod = ["unshare", "-rm", "sh", "-c", 'mount --bind "$0" /var/run && exec "$@"', tmp_path / "run"]
    env = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": node.cluster.port}
    start("[headroom.kubernetes]\nenabled = true\n", prefix=pod, env=env | {"NODE_NAME": node.name})
    node.wait_for(IDLE | BANDWIDTH)


def test_it_outlasts_a_restart_of_the_server(start, node, ticker):
    agent = start(node.config())
    node.wait_for(IDLE | BANDWIDTH)
    node.cluster.stop()
    ticker.busy = set(range(16))
    agent.wait_for_output("cannot update Node")
    node.cluster.start()
    node.wait_for(dict.fromkeys(IDLE, "0") | BANDWIDTH)
