"""The Helm chart: rendered, run as an agent, and installed on a real API server."""

import base64
import re
import tomllib

import pytest
import yaml

from support import REPO
from support.agent import Agent, fetch
from support.kubernetes import CHART, helm_template, kubernetes, kubernetes_program, pod_of, render_chart  # noqa: F401
from support.placement import Ticker, cgroup_v2, machine
from support.processes import run
from support.secret import write_secret
from support.waiting import free_port, wait_until


def test_the_chart_is_of_this_version_and_has_the_rules_of_prometheus():
    version = re.search(r"project\(verbena\s+VERSION (\S+)", (REPO / "CMakeLists.txt").read_text())[1]
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert (chart["version"], chart["appVersion"]) == (version, version)
    assert (CHART / "files/alerts.yml").read_text() == (REPO / "packaging/prometheus/alerts.yml").read_text()


def test_by_default_the_pod_has_only_the_capabilities_for_reading_no_right_and_no_log():
    run(kubernetes_program("helm"), "lint", "--strict", CHART)
    objects = render_chart()
    assert set(objects) == {"ServiceAccount", "Secret", "ConfigMap", "DaemonSet"}
    pod = pod_of(objects)
    (container,) = pod["containers"]
    assert container["securityContext"]["capabilities"] == {"drop": ["ALL"], "add": ["SYSLOG", "NET_ADMIN", "NET_RAW"]}
    (without,) = pod_of(render_chart(access={"cables": False}))["containers"]
    assert without["securityContext"]["capabilities"]["add"] == ["SYSLOG"]
    assert not pod["automountServiceAccountToken"] and pod["tolerations"] == [{"operator": "Exists"}]
    assert [each["mountPath"] for each in container["volumeMounts"] if not each.get("readOnly")] == ["/var/lib/verbena"]
    paths = [each["hostPath"]["path"] for each in pod["volumes"] if "hostPath" in each]
    assert [path for path in paths if path.startswith("/var")] == ["/var/log/containers", "/var/lib/verbena"]


def test_prometheus_gets_the_job_name_that_the_rules_ask_for():
    wanted = {"enabled": True, "labels": {"release": "monitoring"}}
    objects = render_chart(podMonitor=wanted, prometheusRule=wanted)
    monitor, rule = objects["PodMonitor"], objects["PrometheusRule"]
    assert monitor["metadata"]["labels"]["release"] == rule["metadata"]["labels"]["release"] == "monitoring"
    assert rule["spec"] == yaml.safe_load((REPO / "packaging/prometheus/alerts.yml").read_text())
    template = objects["DaemonSet"]["spec"]["template"]["metadata"]
    assert monitor["spec"]["selector"]["matchLabels"].items() <= template["labels"].items()
    assert "prometheus.io/scrape" not in template["annotations"]
    (endpoint,) = monitor["spec"]["podMetricsEndpoints"]
    assert endpoint["port"] == pod_of(objects)["containers"][0]["ports"][0]["name"]
    assert {"action": "replace", "targetLabel": "job", "replacement": "verbena"} in endpoint["relabelings"]


@pytest.mark.parametrize(
    "values, options, complaint",
    [
        ({"podmonitor": {"enabled": True}}, (), "podmonitor"),
        ({"port": 70000}, (), "port"),
        ({"settings": {"agent": {"listen": ":1"}}}, (), "settings.agent.listen is the chart's"),
        ({"settings": {"headroom": {"kubernetes": {"enabled": True}}}}, (), "set headroom.publish"),
        ({"headroom": {"publish": True}}, ("--kube-version=1.29.0",), "needs Kubernetes 1.30"),
    ],
)
def test_values_that_would_not_work_are_refused(values, options, complaint):
    assert complaint in helm_template(values, *options, status=1).stderr


def test_the_agent_and_its_commands_run_on_the_charts_settings_and_token(verbena, spawn, eight_nics, tmp_path):
    rule = {"match": 'pod:ml/"odd"<*', "score": 12.5}
    settings = {"source": {"exclude": ["mlx5_7"]}, "metrics": {"max_jobs": 3}, "headroom": {"workload": [rule]}}
    objects = render_chart(settings=settings, port=free_port())
    text = objects["ConfigMap"]["data"]["verbena.toml"]
    assert tomllib.loads(text)["headroom"] == {"workload": [rule]}
    write_secret(tmp_path / "token", base64.b64decode(objects["Secret"]["data"]["token"]).decode())
    places = {"/etc/verbena-token": tmp_path, "/host": eight_nics, "/var/lib/verbena": tmp_path / "state"}
    (container,) = pod_of(objects)["containers"]
    mounts = [each["mountPath"] + "/" for each in container["volumeMounts"]]
    assert all(any(mount.startswith(place + "/") for mount in mounts) for place in places)
    (tmp_path / "verbena.toml").write_text(re.sub("|".join(places), lambda path: str(places[path[0]]), text))
    assert container["env"][0] == {"name": "VERBENA_CONFIG", "value": "/etc/verbena/verbena.toml"}
    env = {"VERBENA_CONFIG": tmp_path / "verbena.toml"}

    # Agent adds a --listen on loopback.
    agent = Agent(spawn, verbena, *container["args"][1:], env=env)
    assert len(agent.wait_for_samples(1).series("verbena_port_up")) == 7
    assert fetch(agent.url + "/api/snapshot")[0] == 401
    assert verbena.json("fleet", agent.url, "--token-file", tmp_path / "token")["compared"] == 1
    assert len(verbena.json("status", "--window", "0", env=env)["devices"]) == 7


class Release:
    """The chart in a namespace of its own. No controller runs here, so it makes the DaemonSet's pods itself."""

    def __init__(self, cluster, namespace):
        self.cluster, self.namespace = cluster, namespace
        labels = {"pod-security.kubernetes.io/enforce": "privileged"}
        cluster.api("POST", "/api/v1/namespaces", {"metadata": {"name": namespace, "labels": labels}})

    def apply(self, *settings):
        words = [f"--set={setting}" for setting in settings]
        done = self.cluster.helm("upgrade", "--install", "verbena", CHART, "-n", self.namespace, *words)
        assert "warning" not in done.stderr.lower()
        daemons = f"/apis/apps/v1/namespaces/{self.namespace}/daemonsets/verbena"
        return self.cluster.api("GET", daemons)["spec"]["template"]

    def secret(self):
        return self.cluster.request("GET", f"/api/v1/namespaces/{self.namespace}/secrets/verbena-token")

    def pod_token(self, template, node):
        self.cluster.create_node(node)
        pod = {"metadata": {"name": node}, "spec": template["spec"] | {"nodeName": node}}
        self.cluster.api("POST", f"/api/v1/namespaces/{self.namespace}/pods", pod)
        return self.cluster.token("verbena", self.namespace, pod=node)


def test_an_upgrade_keeps_the_token_and_restarts_the_agents_only_for_a_change(kubernetes):  # noqa: F811
    release = Release(kubernetes, "upgrades")
    first, token = release.apply(), release.secret()[1]["data"]
    assert release.apply() == first
    changed = release.apply("settings.metrics.max_jobs=7", "access.podNamespaces=true")
    assert changed["metadata"]["annotations"] != first["metadata"]["annotations"]
    assert release.secret()[1]["data"] == token
    patch = ("PATCH", "/api/v1/nodes/gpu000/status", {"status": {}})
    assert kubernetes.request(*patch, token=release.pod_token(changed, "gpu000"))[0] == 403

    own = release.apply("token.existingSecret=mine", "token.key=word", "access.verbs=true")
    (secret,) = [each["secret"] for each in own["spec"]["volumes"] if "secret" in each]
    assert (secret["secretName"], secret["items"]) == ("mine", [{"key": "word", "path": "token"}])
    assert release.secret()[0] == 404


def test_an_agent_may_publish_headroom_on_its_own_node_and_do_nothing_else(
    kubernetes, verbena, spawn, make_root, tmp_path  # noqa: F811
):
    release = Release(kubernetes, "headroom")
    token = release.pod_token(release.apply("headroom.publish=true"), "gpu001")
    kubernetes.create_node("gpu002")
    kubernetes.api("PATCH", "/api/v1/nodes/gpu001", {"metadata": {"labels": {"a": "b"}, "annotations": {"c": "d"}}})
    kubernetes.api("PATCH", "/api/v1/nodes/gpu001/status", {"status": {"conditions": [{"type": "Ready", "status": "True"}]}})

    def refusal(node, patch):
        status, reply = kubernetes.request("PATCH", f"/api/v1/nodes/{node}/status?dryRun=All", patch, token=token)
        return "" if status == 200 else reply["message"]

    offer = {"status": {"capacity": {"headroom.verbena/millicpu": "1"}}}
    wait_until(lambda: "only the Node that it runs on" in refusal("gpu002", offer), "the role and the policy")
    assert refusal("gpu001", offer) == ""
    for patch in (
        {"status": {"capacity": {"cpu": "64"}}},
        {"status": {"allocatable": {"cpu": None}}},
        {"status": {"conditions": None}},
        {"status": {"addresses": [{"type": "InternalIP", "address": "192.0.2.7"}]}},
        {"metadata": {"labels": {"a": "other"}}},
        {"metadata": {"annotations": {"c": None}}},
    ):
        assert "an agent may change only" in refusal("gpu001", patch), patch

    def rights(account):
        user = f"--as=system:serviceaccount:headroom:{account}"
        rows = kubernetes.kubectl("auth", "can-i", "--list", "--no-headers", user).stdout.split("\n")
        return {tuple(row.split()) for row in rows}

    assert rights("verbena") - rights("default") == {("nodes/status", "[]", "[]", "[patch]")}

    write_secret(tmp_path / "token", token)
    keys = {"server": kubernetes.url, "ca_file": kubernetes.ca_file, "token_file": tmp_path / "token", "node": "gpu001"}
    config = "[headroom.kubernetes]\nenabled = true\n" + "".join(f'{key} = "{it}"\n' for key, it in keys.items())
    with Ticker(root := make_root(machine() | cgroup_v2("system.slice"))):
        agent = Agent(spawn, verbena, "--root", root, config=config)
        wait_until(lambda: len(kubernetes.node("gpu001")["status"]["capacity"]) > 1, "the agent's resources")
        agent.process.stop()
    assert kubernetes.node("gpu001")["status"]["capacity"] == {"cpu": "16"}
