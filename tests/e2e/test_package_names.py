"""scripts/lib/packages.sh on each family of distributions, with stand-ins for their package tools."""

import pytest

from support import REPO
from support.processes import run

ROCKY = 'ID="rocky"\nID_LIKE="rhel centos fedora"\nVERSION_ID="{}"'
SYSTEMS = {
    "debian-13": ('ID=debian\nVERSION_ID="13"', "apt-get", "chromium g++ libfmt-dev"),
    "ubuntu": ('ID=ubuntu\nID_LIKE=debian\nVERSION_ID="24.04"', "apt-get", "chromium-browser g++ libfmt-dev"),
    "rocky-9": (ROCKY.format("9.4"), "dnf", "chromium fmt-devel gcc-toolset-14-gcc-c++"),
    "rocky-10": (ROCKY.format("10.0"), "dnf", "chromium fmt-devel gcc-c++"),
    "oracle-9": ('ID="ol"\nID_LIKE="fedora"\nVERSION_ID="9.5"', "dnf", "chromium fmt-devel gcc-toolset-14-gcc-c++"),
}


@pytest.fixture
def shell(tmp_path):
    def on(os_release, script):
        (tmp_path / "os-release").write_text(os_release)
        stand_ins = 'as_root() { echo "$*" >&2; }; sudo() { :; }; installed_packages() { echo cmake; }'
        words = ["bash", "-euc", f". scripts/lib/packages.sh; {stand_ins}; {script}"]
        return run(*words, cwd=REPO, env={"OS_RELEASE": tmp_path / "os-release", "LC_ALL": "C"})

    return on


@pytest.mark.parametrize("system", SYSTEMS)
def test_what_is_missing_is_installed_under_its_name_there(shell, tmp_path, system):
    os_release, tool, names = SYSTEMS[system]
    (tmp_path / "list").write_text("cmake\ng++ # the compiler\n\nlibfmt-dev\nchromium\nnothing [riscv64]\n")
    calls = shell(os_release, f"ensure_packages {tmp_path / 'list'}").stderr.splitlines()
    assert [call for call in calls if f"{tool} install" in call and call.endswith(" " + names)]


def test_elsewhere_the_packages_are_only_named(shell):
    said = shell("ID=openEuler", "ensure_packages scripts/packages/build.txt").stderr
    assert "libfmt-dev" in said and "apt-get" not in said and "dnf" not in said


def test_each_library_has_a_name_on_rhel(shell):
    lists = "scripts/packages/{build,test,lint}.txt tests/packages/*.txt"
    names = shell(ROCKY.format("9.4"), f"listed_packages {lists}").stdout.split()
    assert "rdma-core-devel" in names and not [name for name in names if name.startswith("lib") and name.endswith("-dev")]
