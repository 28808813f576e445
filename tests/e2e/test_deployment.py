"""The files under packaging/, given to the systems that they are written for."""

import re

import yaml

from support import REPO
from support.agent import Agent, fetch
from support.kubernetes import kubernetes  # noqa: F401
from support.processes import run
from support.secret import write_secret
from support.slurm import slurm_cluster
from support.sysfs import node, port_path, write_tree
from support.waiting import wait_until

PACKAGING = REPO / "packaging"
MANIFEST = PACKAGING / "kubernetes/verbena.yaml"


def manifest_object(kind):
    return next(each for each in yaml.safe_load_all(MANIFEST.read_text()) if each["kind"] == kind)


def test_the_alert_rules_pass_their_tests_and_name_real_metrics(verbena):
    rules = PACKAGING / "prometheus/alerts.yml"
    tests = PACKAGING / "prometheus/alerts_test.yml"
    run("promtool", "check", "rules", rules)
    run("promtool", "test", "rules", tests)
    assert set(re.findall(r"alert: (\w+)", rules.read_text())) == set(
        re.findall(r"alertname: (\w+)", tests.read_text())
    )
    known = set(re.findall(r"verbena_\w+", verbena("metrics-reference").stdout))
    assert set(re.findall(r"verbena_\w+", rules.read_text())) <= known


def test_the_sample_settings_are_accepted_with_their_examples_too(verbena, eight_nics, tmp_path):
    sample = (PACKAGING / "verbena.toml").read_text()
    for text in (sample, re.sub(r"^# (\w+ = )", r"\1", sample, flags=re.MULTILINE)):
        (tmp_path / "verbena.toml").write_text(text)
        assert (
            len(
                verbena.json("status", "--root", eight_nics, "--config", tmp_path / "verbena.toml")["devices"]
            )
            == 8
        )


def test_kubernetes_accepts_the_manifests_and_grants_one_right_only_when_asked(kubernetes):
    def rights():
        user = "--as=system:serviceaccount:verbena:verbena"
        return set(kubernetes.kubectl("auth", "can-i", "--list", "--no-headers", user).stdout.split("\n"))

    def may_publish():
        path, token = "/api/v1/nodes/gpu001/status", kubernetes.token("verbena", "verbena")
        return kubernetes.request("PATCH", path, {"status": {}}, token=token)[0] == 200

    kubernetes.create_node("gpu001")
    assert kubernetes.kubectl("apply", "--validate=strict", "-f", MANIFEST).stderr == ""
    # No controller runs here, so the test puts the DaemonSet's pod through admission itself.
    template = kubernetes.api("GET", "/apis/apps/v1/namespaces/verbena/daemonsets/verbena")["spec"][
        "template"
    ]
    kubernetes.api(
        "POST", "/api/v1/namespaces/verbena/pods", {"metadata": {"name": "p"}, "spec": template["spec"]}
    )
    assert not may_publish()

    before = {tuple(row.split()) for row in rights()}
    kubernetes.kubectl("apply", "--validate=strict", "-f", PACKAGING / "kubernetes/headroom-rbac.yaml")
    wait_until(may_publish, "the role to take effect")
    assert {tuple(row.split()) for row in rights()} - before == {("nodes/status", "[]", "[]", "[patch]")}


def test_the_agent_starts_with_the_daemonsets_arguments_and_settings(verbena, spawn, eight_nics, tmp_path):
    container = manifest_object("DaemonSet")["spec"]["template"]["spec"]["containers"][0]
    mounts = {mount["mountPath"]: mount.get("readOnly", False) for mount in container["volumeMounts"]}
    assert [path for path, read_only in mounts.items() if not read_only] == ["/var/lib/verbena"]

    (tmp_path / "verbena.toml").write_text(manifest_object("ConfigMap")["data"]["verbena.toml"])
    places = {"/etc/verbena": tmp_path, "/host": eight_nics, "/var/lib/verbena": tmp_path / "state"}
    command, *options = (
        re.sub("|".join(places), lambda path: str(places[path[0]]), word) for word in container["args"]
    )
    assert command == "agent"
    # Agent adds a --listen on loopback.
    metrics = Agent(spawn, verbena, *options).wait_for_samples(1)
    assert len(metrics.series("verbena_port_up")) == 8


def test_the_daemonsets_optional_secret_gives_fleet_its_token(verbena, spawn, eight_nics, tmp_path):
    pod = manifest_object("DaemonSet")["spec"]["template"]["spec"]
    (volume,) = [each for each in pod["volumes"] if "secret" in each]
    (mount,) = [each for each in pod["containers"][0]["volumeMounts"] if each["name"] == volume["name"]]
    assert volume["secret"]["optional"]
    recipe = f"create secret generic {volume['secret']['secretName']} --from-file=token"
    assert recipe in (REPO / "docs/install.md").read_text()

    write_secret(tmp_path / "token", "0123456789abcdef0123\n")
    settings = manifest_object("ConfigMap")["data"]["verbena.toml"]
    settings = settings.replace(f'# token_file = "{mount["mountPath"]}', f'token_file = "{tmp_path}')
    agent = Agent(spawn, verbena, "--root", eight_nics, "--listen", "127.0.0.1:0", config=settings)
    agent.wait_for_samples(1)
    assert fetch(agent.url + "/api/snapshot")[0] == 401
    assert verbena.json("fleet", agent.url, "--token-file", tmp_path / "token")["compared"] == 1


def test_slurm_reports_on_a_job_and_refuses_one_on_a_bad_node(verbena, open_tmp):
    root = write_tree(open_tmp / "root", node(nics=2))
    options = {"CHECK_OPTIONS": f"--root {root} --only port.state", "SNAPSHOT_OPTIONS": f"--root {root}"}
    options |= {"VERBENA": verbena, "JOB_DIR": open_tmp / "jobs", "STATE_DIR": open_tmp / "state"}
    (open_tmp / "settings").write_text("".join(f"{name}='{value}'\n" for name, value in options.items()))
    hooks = {name: open_tmp / name for name in ("Prolog", "Epilog")}
    for name, path in hooks.items():
        script = PACKAGING / f"slurm/verbena-{name.lower()}"
        path.write_text(f"#!/bin/sh\nVERBENA_SLURM_SETTINGS={open_tmp}/settings exec '{script}'\n")
        path.chmod(0o755)

    with slurm_cluster(**hooks) as cluster:
        job = f"echo 1234 >{root / port_path('mlx5_1', 'counters/symbol_error')}; echo $SLURM_JOB_ID"
        report = open_tmp / f"jobs/{cluster.run('srun', 'sh', '-c', job).stdout.strip()}.n1.txt"
        wait_until(lambda: list(report.parent.iterdir()) == [report], "the epilog to leave its report alone")
        assert re.search(r"mlx5_1/1.*symbol_error", report.read_text(), re.DOTALL)

        write_tree(root, {port_path("mlx5_0", "state"): "2: INIT"})
        cluster.run("sbatch", "--output=/dev/null", "--wrap", f"touch {open_tmp}/ran")
        wait_until(lambda: "DRAIN" in cluster.state("n1"), "the prolog to drain the node")
        assert not (open_tmp / "ran").exists()
