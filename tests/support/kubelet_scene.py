"""Runs in a lab guest: starts containerd and a kubelet, and records what verbena says in their pods.

usage: python3 -m support.kubelet_scene FOLDER ANSWERS

FOLDER has the images to load as *.tar, and the pods to run under pods/. ANSWERS is the JSON file to write.
"""

import json
import os
import ssl
import sys
import time
import urllib.parse
import urllib.request
from pathlib import Path

from support import in_guest
from support.agent import fetch
from support.processes import Spawner, run
from support.waiting import wait_until

NODE, ADDRESS = "lab1", "198.51.100.1"
BUSYBOX_IMAGE = "localhost/busybox:test"
# An emulated guest on a busy host can be a hundred times slower than on an idle one.
PATIENCE_S = 900
SOCKET = "/run/containerd/containerd.sock"
CONTAINERD = f"""
version = 2
root = "/run/containerd-root"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{BUSYBOX_IMAGE}"
disable_apparmor = true
cni = {{bin_dir = "/usr/lib/cni", conf_dir = "/run/cni"}}
"""
NETWORK = {"type": "ptp", "ipam": {"type": "host-local", "subnet": "10.88.0.0/24"}}
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "containerRuntimeEndpoint": f"unix://{SOCKET}",
    "runtimeRequestTimeout": f"{PATIENCE_S}s",
    "readOnlyPort": 10255,
    "resolvConf": "",
    "makeIPTablesUtilChains": False,
    "localStorageCapacityIsolation": False,
    "evictionHard": {"memory.available": "1Mi"},
    "imageGCHighThresholdPercent": 100,
}
STARTED = time.monotonic()


def tell(step):
    print(f"{time.monotonic() - STARTED:4.0f} s  {step}", flush=True)


def start_containerd(spawn, images):
    run("modprobe", "veth")
    Path("/run/cni").mkdir()
    Path("/run/cni/pods.conflist").write_text(json.dumps({"cniVersion": "1.0.0", "name": "pods", "plugins": [NETWORK]}))
    Path("/run/containerd.toml").write_text(CONTAINERD)
    spawn("containerd", "--config=/run/containerd.toml").wait_for_output("successfully booted", PATIENCE_S)
    for image in images:
        run("ctr", "--namespace=k8s.io", "images", "import", image, timeout=PATIENCE_S)


def start_kubelet(spawn, pods):
    Path("/run/kubelet.json").write_text(json.dumps(KUBELET | {"staticPodPath": str(pods)}))
    options = (f"--node-ip={ADDRESS}", "--root-dir=/run/kubelet", "--cert-dir=/run/kubelet-certs")
    kubelet = Path(os.environ["VERBENA_K8S_BIN"], "kubelet")
    return spawn(kubelet, "--config=/run/kubelet.json", "--housekeeping-interval=5m", *options)


def wait_for_pods(kubelet, count):
    def all_ready():
        assert kubelet.poll() is None, kubelet.output
        pods = json.loads(fetch("http://127.0.0.1:10255/pods")[1])["items"] or []
        states = {pod["metadata"]["name"]: pod["status"].get("containerStatuses", [{}])[0] for pod in pods}
        tell({name: state.get("state") for name, state in states.items()})
        assert not any(state.get("restartCount") for state in states.values()), states
        return sum(state.get("ready", False) for state in states.values()) == count

    wait_until(all_ready, "the pods", PATIENCE_S, interval=15)


def run_in_pod(pod, command):
    """Through the kubelet, which asks the runtime as it does for `kubectl exec`."""
    tls = ssl.create_default_context(cafile="/run/kubelet-certs/kubelet.crt")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls))
    url = f"https://{NODE}:10250/run/verbena/{pod}-{NODE}/agent?cmd={urllib.parse.quote(command)}"
    with opener.open(url, data=b"", timeout=PATIENCE_S) as reply:
        return reply.read().decode()


def ask():
    def metrics():
        text = fetch(f"http://{ADDRESS}:9742/metrics")[1]
        return text.count("verbena_job_pod_info{") == 2 and text

    return {
        "metrics": wait_until(metrics, "the agent to name both pods", PATIENCE_S, interval=5),
        "res": run_in_pod("verbena", "verbena res"),
        "job": run_in_pod("verbena", f"verbena res --job ml/trainer-{NODE} --json"),
        "status": run_in_pod("verbena", "verbena status --json"),
        "history": run_in_pod("verbena", f"verbena history --job trainer-{NODE}"),
        "from_another_namespace": run_in_pod("visitor", "verbena res --json --timeout 2m"),
        "modes": {path: os.stat(path).st_mode & 0o777 for path in ("/var/log/pods", "/var/log/containers")},
    }


def main(folder, answers):
    assert in_guest()
    run("rdma", "system", "set", "netns", "exclusive")
    run("mount", "--make-rshared", "/")
    with Spawner() as spawn:
        start_containerd(spawn, sorted(folder.glob("*.tar")))
        tell("containerd has the images")
        wait_for_pods(start_kubelet(spawn, folder / "pods"), len(os.listdir(folder / "pods")))
        answers.write_text(json.dumps(ask()))
        tell("verbena has answered")
        # Ending the guest is quicker than ending each server.
        os._exit(0)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
