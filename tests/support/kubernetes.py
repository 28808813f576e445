"""Kubernetes' programs, the chart, and a cluster as a fixture.

A test module imports the fixture:  from support.kubernetes import kubernetes
"""

import os
from pathlib import Path

import pytest

from support import REPO
from support.cluster import Cluster

CHART = REPO / "packaging/helm/verbena"


def kubernetes_program(name):
    """Skips the test where there is no such program."""
    path = Path(os.environ.get("VERBENA_K8S_BIN") or "/nonexistent", name)
    if not path.exists():
        pytest.skip(f"VERBENA_K8S_BIN does not name a folder with {name}")
    return path


@pytest.fixture(scope="module")
def kubernetes(module_spawn, tmp_path_factory):
    """A Cluster that the module's tests share."""
    return Cluster(kubernetes_program("kube-apiserver").parent, tmp_path_factory.mktemp("kubernetes"), module_spawn)
