"""The built image, in the chart's pod, under a real kubelet and containerd in a lab guest.

An API server is too slow under emulation, so the pods are static ones. Those cannot mount a ConfigMap or a Secret,
and get the chart's as folders. tests/e2e/test_chart.py installs the chart on a real API server.
"""

import base64
import hashlib
import io
import json
import os
import platform
import sys
import tarfile
from pathlib import Path

import pytest

from support import LAB_RUN, REPO, TOOLS
from support.agent import Metrics
from support.kubelet_scene import BUSYBOX_IMAGE, NODE, PATIENCE_S
from support.kubernetes import kubernetes_program, pod_of, render_chart
from support.processes import run
from support.secret import write_secret

UID = "0b5e7c1a-1111-4222-8333-444455556666"
# The kubelet adds the node's name to a static pod's.
TRAINER, PROBE = f"trainer-{NODE}", f"probe-{NODE}"


def built_image():
    if "VERBENA_DIST" not in os.environ:
        run(REPO / "scripts/package", timeout=None)
    (image,) = Path(os.environ.get("VERBENA_DIST", REPO / "dist")).glob(f"verbena-*-{platform.machine()}.oci.tar")
    return image


def tar_of(files):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(data), 0o755
            archive.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


def busybox_image():
    """It sleeps, so it serves for the pods' sandboxes too. The form is that of `docker save`."""
    layer = tar_of({"busybox": Path("/bin/busybox").read_bytes()})
    config = {"os": "linux", "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]}
    config["config"] = {"Entrypoint": ["/busybox", "sleep", "1000000"]}
    config["rootfs"] = {"type": "layers", "diff_ids": ["sha256:" + hashlib.sha256(layer).hexdigest()]}
    manifest = [{"Config": "config.json", "RepoTags": [BUSYBOX_IMAGE], "Layers": ["layer.tar"]}]
    texts = {"config.json": json.dumps(config).encode(), "manifest.json": json.dumps(manifest).encode()}
    return tar_of(texts | {"layer.tar": layer})


def holding_pod(qps):
    """It has a pid namespace of its own, and runs the node's `hold`."""
    container = {"name": "main", "image": BUSYBOX_IMAGE, "securityContext": {"privileged": True}}
    container["command"] = ["/busybox", "chroot", "/node", str(TOOLS / "hold"), "rxe0", "--qps", str(qps)]
    container["volumeMounts"] = [{"name": "node", "mountPath": "/node"}]
    return {"hostNetwork": True, "containers": [container], "volumes": [{"name": "node", "hostPath": {"path": "/"}}]}


def agent_pod(folder):
    # An emulated guest is slow, and has only just booted.
    settings = {"source": {"timeout": "2m"}, "agent": {"owners_interval": "10s"}, "alarms": {"boot_grace": "0s"}}
    objects = render_chart(settings=settings)
    (folder / "settings").mkdir()
    (folder / "settings/verbena.toml").write_text(objects["ConfigMap"]["data"]["verbena.toml"])
    (folder / "token").mkdir()
    write_secret(folder / "token/token", base64.b64decode(objects["Secret"]["data"]["token"]).decode())
    pod = pod_of(objects)
    del pod["serviceAccountName"]
    for volume in pod["volumes"]:
        if volume.pop("configMap", None) or volume.pop("secret", None):
            volume["hostPath"] = {"path": str(folder / volume["name"])}
    return pod


def visiting_pod():
    """It has the privilege of access.podNamespaces, in a network namespace of its own.

    Soft-RoCE cannot move into a pod. To this pod, though, the node's devices are in another namespace.
    """
    pod = pod_of(render_chart(access={"podNamespaces": True}))
    container = {key: pod["containers"][0][key] for key in ("name", "image", "securityContext")}
    container["args"] = ["res", "--watch", "--interval", "1h"]
    container["volumeMounts"] = [{"name": "log-links", "mountPath": "/var/log/containers", "readOnly": True}]
    volumes = [volume for volume in pod["volumes"] if volume["name"] == "log-links"]
    return {"hostPID": pod["hostPID"], "containers": [container], "volumes": volumes}


def write_scene(folder):
    (folder / "verbena.tar").symlink_to(built_image().resolve())
    (folder / "busybox.tar").write_bytes(busybox_image())
    (folder / "pods").mkdir()
    for metadata, spec in (
        ({"namespace": "verbena", "name": "verbena"}, agent_pod(folder)),
        ({"namespace": "verbena", "name": "visitor"}, visiting_pod()),
        ({"namespace": "ml", "name": "trainer", "uid": UID}, holding_pod(qps=7)),
        ({"namespace": "kube-system", "name": "probe"}, holding_pod(qps=2)),
    ):
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
        (folder / f"pods/{metadata['name']}.json").write_text(json.dumps(pod))


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    kubernetes_program("kubelet")
    folder, shared = tmp_path_factory.mktemp("scene"), tmp_path_factory.mktemp("answers")
    write_scene(folder)
    options = ("--kernel", "6.12", "--read-only", "--share", shared, "--timeout", 3 * PATIENCE_S)
    scene = (sys.executable, "-m", "support.kubelet_scene", folder, shared / "answers.json")
    print(run(LAB_RUN, *options, *scene, cwd=REPO / "tests", timeout=None).stdout)
    return json.loads((shared / "answers.json").read_text())


def test_res_in_the_charts_pod_names_another_pod_and_its_queue_pairs(answers):
    assert f"pod:ml/{TRAINER}" in answers["res"]
    (owner,) = json.loads(answers["job"])["owners"]
    assert (owner["command"], owner["counts"]["qp"]) == ("hold", 7)
    assert (owner["job"], owner["pod"]) == (f"pod:{UID}", {"namespace": "ml", "name": TRAINER})


def test_a_pod_whose_uid_is_a_hash_is_named_too(answers):
    assert f"pod:kube-system/{PROBE}" in answers["res"]


def test_the_agent_names_the_pod_in_its_metrics_and_history(answers):
    metrics = Metrics(answers["metrics"])
    assert metrics.value("verbena_job_pod_info", job_id=f"pod:{UID}", namespace="ml", pod=TRAINER) == 1
    assert metrics.value("verbena_job_resources", job_id=f"pod:{UID}", kind="qp") == 7
    assert f"pod:ml/{TRAINER}" in answers["history"]


def test_the_default_pod_finds_the_node_healthy_and_raises_no_alarm(answers):
    status = json.loads(answers["status"])
    assert (status["result"], status["problems"]) == ("pass", [])
    assert Metrics(answers["metrics"]).series("verbena_alarms_firing") == []


def test_the_option_for_namespaces_gives_enough_privilege_to_read_another(answers):
    report = json.loads(answers["from_another_namespace"])
    assert report["unseen_devices"]["count"] == 0
    assert [device["name"] for device in report["devices"] if device["network_namespace"]] == ["rxe0", "rxe1"]
    assert {job["pod"]["name"]: job["counts"]["qp"] for job in report["jobs"]} == {TRAINER: 7, PROBE: 2}


def test_an_unprivileged_agent_can_list_the_links_that_name_pods(answers):
    assert answers["modes"]["/var/log/containers"] & 0o005 == 0o005
