"""The README's first command, in a clone on a bare Debian 13."""

import re
import shutil

import pytest

from support import REPO
from support.processes import run
from support.roots import Root


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    made = Root(13, tmp_path_factory.mktemp("debian-13") / "root")
    for name in ("/etc/hosts", "/etc/resolv.conf"):
        shutil.copy(name, made / name)
    run("git", "clone", "--quiet", f"file://{REPO}", made / "/verbena")
    return made


def test_scripts_run_installs_builds_and_shows_the_lab(root):
    command = re.search(r"^    (scripts/run)\b", (REPO / "README.md").read_text(), re.M)[1]
    shown = root("sh", "-c", f"cd /verbena && {command}", timeout=3 * 3600).stdout
    assert "rxe0/1" in shown and "slurm:4242" in shown


def test_debian_13_has_every_package_that_the_scripts_name(root):
    lists = "scripts/packages/{build,lint,package,portable,test}.txt lab/packages.txt tests/packages/*.txt"
    script = f"cd /verbena && . scripts/lib/packages.sh && apt-get -qq update && listed_packages {lists}"
    names = root("bash", "-c", script, timeout=600).stdout.split()
    assert len(names) > 40
    root("apt-get", "install", "--simulate", "--no-install-recommends", *names, timeout=600)
