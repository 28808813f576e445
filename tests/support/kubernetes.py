"""The Helm chart, and a real kube-apiserver with etcd on loopback. There is no kubelet and no scheduler.

A test module imports the fixture:  from support.kubernetes import kubernetes
"""

import json
import os
import secrets
import ssl
import urllib.error
import urllib.request
from pathlib import Path

import pytest
import yaml

from support import REPO
from support.processes import run
from support.waiting import DEADLINE_S, free_port, wait_until

CHART = REPO / "packaging/helm/verbena"


def kubernetes_program(name):
    """Skips the test where there is no such program."""
    path = Path(os.environ.get("VERBENA_K8S_BIN") or "/nonexistent", name)
    if not path.exists():
        pytest.skip(f"VERBENA_K8S_BIN does not name a folder with {name}")
    return path


def helm_template(values, *options, status=0):
    helm = kubernetes_program("helm")
    words = ("template", "verbena", CHART, "--kubeconfig=/dev/null", "--values=-", *options)
    return run(helm, *words, input=json.dumps(values), status=status)


def render_chart(*options, **values):
    """The chart's objects by kind."""
    return {each["kind"]: each for each in yaml.safe_load_all(helm_template(values, *options).stdout) if each}


def pod_of(objects):
    return objects["DaemonSet"]["spec"]["template"]["spec"]


class Cluster:
    def __init__(self, programs, folder, spawn):
        self._programs = programs
        self._folder = folder
        self._spawn = spawn
        self._etcd_url = f"http://127.0.0.1:{free_port()}"
        self._server = None
        self.port = free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.ca_file = folder / "certs/apiserver.crt"
        self.admin_token = secrets.token_hex(16)

        (folder / "tokens.csv").write_text(f"{self.admin_token},admin,admin,system:masters\n")
        run("openssl", "ecparam", "-genkey", "-name", "prime256v1", "-noout", "-out", folder / "accounts.key")
        self.kubeconfig = folder / "kubeconfig"
        self.kubeconfig.touch(0o600)
        self.kubeconfig.write_text(json.dumps(self._kubeconfig()))
        self._start_etcd()
        self.start()

    def _kubeconfig(self):
        cluster = {"server": self.url, "certificate-authority": str(self.ca_file)}
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self.admin_token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }

    def _start_etcd(self):
        peer = f"http://127.0.0.1:{free_port()}"
        self._spawn(
            self._programs / "etcd",
            f"--data-dir={self._folder}/etcd",
            f"--listen-client-urls={self._etcd_url}",
            f"--advertise-client-urls={self._etcd_url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
            "--log-level=error",
        )

    def start(self):
        """Starts the API server, again after stop(), and waits until it is ready."""
        self._server = self._spawn(
            self._programs / "kube-apiserver",
            f"--etcd-servers={self._etcd_url}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            "--endpoint-reconciler-type=none",
            f"--cert-dir={self._folder}/certs",
            f"--token-auth-file={self._folder}/tokens.csv",
            "--authorization-mode=RBAC",
            "--allow-privileged=true",
            "--service-cluster-ip-range=192.0.2.0/24",
            f"--service-account-issuer={self.url}",
            f"--service-account-key-file={self._folder}/accounts.key",
            f"--service-account-signing-key-file={self._folder}/accounts.key",
        )

        def ready():
            assert self._server.poll() is None, self._server.output
            return self.request("GET", "/readyz")[0] == 200

        wait_until(ready, "kube-apiserver", timeout=3 * DEADLINE_S, interval=0.25)

    def stop(self):
        """Ends the API server at once, as a crash would. Its data stays."""
        self._server.kill()
        self._server.wait()

    def request(self, method, path, body=None, token=None):
        """Returns the HTTP status, and the body, parsed if it is JSON. The default user is the admin."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {token or self.admin_token}", "Content-Type": kind}
        data = None if body is None else json.dumps(body).encode()
        secure = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=self.ca_file))
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), secure)
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        try:
            reply = opener.open(request, timeout=DEADLINE_S)
        except urllib.error.HTTPError as refusal:
            reply = refusal
        with reply:
            text = reply.read().decode()
            return reply.status, json.loads(text) if text.startswith("{") else text

    def api(self, method, path, body=None):
        """A request by the admin that must succeed."""
        status, reply = self.request(method, path, body)
        assert 200 <= status < 300, reply
        return reply

    def kubectl(self, *arguments, token=None, **options):
        """Runs kubectl against this server alone; options are those of support.processes.run."""
        return run(
            self._programs / "kubectl",
            "--kubeconfig=/dev/null",
            f"--cache-dir={self._folder}/kubectl",
            f"--server={self.url}",
            f"--certificate-authority={self.ca_file}",
            f"--token={token or self.admin_token}",
            *arguments,
            **options,
        )

    def helm(self, *arguments, **options):
        """Runs helm against this server alone."""
        homes = {f"HELM_{kind}_HOME": self._folder / "helm" for kind in ("CACHE", "CONFIG", "DATA")}
        return run(kubernetes_program("helm"), f"--kubeconfig={self.kubeconfig}", *arguments, env=homes, **options)

    def create_node(self, name):
        status = {"capacity": {"cpu": "16"}}
        return self.api("POST", "/api/v1/nodes", {"metadata": {"name": name}, "status": status})

    def node(self, name):
        return self.api("GET", f"/api/v1/nodes/{name}")

    def token(self, account, namespace="kube-system", pod=None):
        """A new token of a service account that exists; with `pod`, as that pod would be given."""
        spec = {"boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": pod}} if pod else {}
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        return self.api("POST", path, {"spec": spec})["status"]["token"]


@pytest.fixture(scope="module")
def kubernetes(module_spawn, tmp_path_factory):
    """A Cluster that the module's tests share."""
    return Cluster(kubernetes_program("kube-apiserver").parent, tmp_path_factory.mktemp("kubernetes"), module_spawn)
