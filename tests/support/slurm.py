"""A real Slurm on loopback: munged, slurmctld and one slurmd for each node.

    @pytest.fixture(scope="module")
    def cluster():
        with slurm_cluster(nodes=4) as cluster:
            yield cluster

    cluster.run("srun", "-N4", "hostname").stdout
"""

import contextlib
import os
import pwd
import re
import shutil
import socket
import tempfile
from pathlib import Path

import pytest

from support.processes import Spawner, run
from support.waiting import free_port, wait_until

PROGRAMS = ("munged", "slurmctld", "slurmd", "scontrol", "srun")


def _find(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")


class Cluster:
    """Nodes n1, n2, ..., or those of a list. A job finds its own in $SLURMD_NODENAME."""

    def __init__(self, folder, nodes):
        self.folder = folder
        self.nodes = nodes if isinstance(nodes, list) else [f"n{number + 1}" for number in range(nodes)]
        self.conf = folder / "slurm.conf"
        self.env = {"SLURM_CONF": str(self.conf)}

    def run(self, *command, env=None, **options):
        return run(*command, env=self.env | (env or {}), **options)

    def _show(self, node, pattern):
        shown = self.run("scontrol", "show", "node", node, status=None).stdout
        found = re.search(pattern, shown, re.MULTILINE)
        return found[1] if found else ""

    def state(self, node):
        """Such as "IDLE" or "IDLE+DRAIN"."""
        return self._show(node, r"^ *State=(\S+)")

    def reason(self, node):
        return self._show(node, r"^ *Reason=(.*) \[[^][]*\]$")


def _configuration(cluster, settings):
    host = socket.gethostname().split(".")[0]
    user = pwd.getpwuid(os.geteuid()).pw_name
    ports = set()
    while len(ports) <= len(cluster.nodes):
        ports.add(free_port())
    values = {
        "ClusterName": "test",
        "SlurmctldHost": f"{host}(127.0.0.1)",
        "SlurmctldPort": ports.pop(),
        "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
        "SlurmUser": user,
        "SlurmdUser": user,
        "AuthInfo": f"socket={cluster.folder}/munge.socket",
        "ProctrackType": "proctrack/pgid",
        "MpiDefault": "none",
        "MailProg": "/bin/true",
        "ReturnToService": 1,
        "StateSaveLocation": cluster.folder / "state",
        "SlurmctldPidFile": cluster.folder / "slurmctld.pid",
        "SlurmdSpoolDir": cluster.folder / "spool-%n",
        "SlurmdPidFile": cluster.folder / "slurmd-%n.pid",
    }
    lines = [f"{key}={value}" for key, value in (values | settings).items()]
    for node in cluster.nodes:
        lines.append(f"NodeName={node} NodeHostname={host} NodeAddr=127.0.0.1 Port={ports.pop()}")
    return "\n".join([*lines, "PartitionName=all Nodes=ALL Default=YES State=UP", ""])


def _start_munge(spawn, folder):
    key = folder / "munge.key"
    key.touch(mode=0o600)
    key.write_bytes(os.urandom(128))
    files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
    spawn(_find("munged"), "--foreground", "--force", f"--socket={folder}/munge.socket", *files)
    wait_until((folder / "munge.socket").exists, "munged's socket")


@contextlib.contextmanager
def slurm_cluster(nodes=1, **settings):
    """Yields a Cluster whose nodes have all registered. `settings` are added to slurm.conf."""
    if missing := [name for name in PROGRAMS if not _find(name)]:
        pytest.skip(f"Slurm is not installed: no {', '.join(missing)}")
    with tempfile.TemporaryDirectory(prefix="verbena-slurm-") as name, Spawner() as spawn:
        cluster = Cluster(Path(name), nodes)
        cluster.folder.chmod(0o755)
        cluster.conf.write_text(_configuration(cluster, settings))
        _start_munge(spawn, cluster.folder)
        spawn(_find("slurmctld"), "-D", "-i", env=cluster.env).wait_for_output("Running as primary")
        for node in cluster.nodes:
            (cluster.folder / f"spool-{node}").mkdir()
            spawn(_find("slurmd"), "-D", "-N", node, env=cluster.env)
        for node in cluster.nodes:
            wait_until(lambda: re.fullmatch(r"IDLE(\+DRAIN)?", cluster.state(node)), f"{node} to register")
        yield cluster
