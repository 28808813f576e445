"""What scripts/package leaves in dist/, used as an operator would on the systems that can stand in for theirs."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from support import LAB_RUN, REPO, sysfs
from support.agent import Agent
from support.processes import run
from support.roots import CACHE, Root
from support.tls import make_certificate
from support.tmux import Terminal
from support.waiting import wait_until

VERSION = re.search(r"project\(verbena VERSION (\S+)", (REPO / "CMakeLists.txt").read_text())[1]
DEBIAN_ARCH = {"x86_64": "amd64", "aarch64": "arm64"}
HERE = os.uname().machine
GLIBC = r"(libc|libm|libdl|libpthread|librt|ld-linux-[\w-]+)\.so\.\d"
FIRST_RELEASE = "36729f5"
LONG_S = 3 * 3600

each_arch = pytest.mark.parametrize("arch", DEBIAN_ARCH)


class Dist:
    def __init__(self, folder, arch):
        self.folder = folder
        self.tarball = folder / f"verbena-{VERSION}-linux-{arch}.tar.gz"
        self.deb = folder / f"verbena_{VERSION}_{DEBIAN_ARCH[arch]}.deb"
        self.rpm = folder / f"verbena-{VERSION}-1.{arch}.rpm"
        self.image = folder / f"verbena-{VERSION}-{arch}.oci.tar"

    def unpack(self, folder):
        run("tar", "-C", folder, "--strip-components=1", "-xf", self.tarball)
        return folder / "bin/verbena"


@pytest.fixture(scope="module")
def dist():
    """dist(arch) names the packages, which are built unless $VERBENA_DIST is a folder of ready ones."""
    ready, built = os.environ.get("VERBENA_DIST"), set()

    def of(arch=HERE):
        if not ready and arch not in built:
            run(REPO / "scripts/package", "--arch", arch, timeout=LONG_S)
            built.add(arch)
        return Dist(Path(ready or REPO / "dist").resolve(), arch)

    return of


def sysroot(arch):
    """The compiler's copy of glibc 2.28, which is that of the RHEL 8 family."""
    return CACHE / f"portable/compiler-{arch}/{arch}-conda-linux-gnu/sysroot"


@pytest.fixture(scope="module", params=[11, 13], ids=lambda release: f"debian-{release}")
def node(request, dist, tmp_path_factory):
    """A bare root with the tarball unpacked as the manual says, and a host of eight NICs in /host."""
    root = Root(request.param, tmp_path_factory.mktemp("node") / "root")
    dist().unpack(root / "/usr/local")
    sysfs.write_tree(root / "/host", sysfs.node())
    assert not list(root.path.glob("usr/lib/*/libibverbs*"))
    return root


@each_arch
def test_the_checksums_cover_each_package(dist, arch):
    made = dist(arch)
    checked = run("sha256sum", "--check", "SHA256SUMS", cwd=made.folder).stdout
    for file in (made.tarball, made.deb, made.rpm, made.image):
        assert f"{file.name}: OK" in checked


@each_arch
def test_the_tarball_needs_only_glibc_2_28_and_runs_on_it(dist, arch, tmp_path, eight_nics):
    names = run("tar", "-tf", dist(arch).tarball).stdout.split()
    assert {name.split("/")[0] for name in names} == {f"verbena-{VERSION}-linux-{arch}"}
    (tmp_path / "top").mkdir()
    program = dist(arch).unpack(tmp_path / "top")
    files = [file for file in (tmp_path / "top").rglob("*") if file.is_file()]
    assert [file for file in files if file.read_bytes().startswith(b"\x7fELF")] == [program]
    headers = run("readelf", "--wide", "--dynamic", "--version-info", "--program-headers", program).stdout
    assert all(re.fullmatch(GLIBC, name) for name in re.findall(r"Shared library: \[(.*)\]", headers))
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", headers)) <= 28
    assert not re.search("RPATH|RUNPATH", headers) and "BIND_NOW" in headers
    assert set(re.findall(r"^ +LOAD .* (0x\w+)$", headers, re.M)) == {"0x10000"}

    libraries = sysroot(arch) / "lib64"
    loader = [next(libraries.glob("ld-linux*")), "--library-path", libraries]
    status = run(*([] if arch == HERE else [f"qemu-{arch}"]), *loader, program, "status", "--root", eight_nics, "--json")
    assert len(json.loads(status.stdout)["devices"]) == 8


@each_arch
def test_each_package_carries_the_unit_the_manual_the_integrations_and_the_licences(dist, arch):
    made = dist(arch)
    wanted = ["bin/verbena", "verbena-agent.service", "man1/verbena.1.gz", "completions/verbena", "docs/install.md"]
    wanted += ["verbena-prolog", "alerts.yml", "verbena.json", "Chart.yaml", "verbena.toml"]
    wanted += ["LICENSE", "NOTICE", "VERSIONS", "gnutls28.txt", "lzo2.txt", "gcc.txt", "common-licenses/GPL-3"]
    for listing in (("tar", "-tf", made.tarball), ("dpkg-deb", "--contents", made.deb), ("rpm", "-qlp", made.rpm)):
        names = run(*listing).stdout.splitlines()
        assert [end for end in wanted if not any(name.endswith("/" + end) for name in names)] == []


def test_status_check_and_the_agent_run_in_a_bare_root(node, spawn):
    verbena = node.program("verbena")
    assert "Healthy" in verbena("status", "--root", "/host").stdout
    assert "no RDMA device" in (lambda done: done.stdout + done.stderr)(verbena("status", status=None))
    verbena("check", "--root", "/host")
    assert "fail" in {check["status"] for check in verbena.json("check", status=1)["checks"]}
    agent = Agent(spawn, verbena, "--root", "/host", "--state-dir", "/var/lib/verbena")
    assert len(agent.wait_for_samples().series("verbena_port_up")) == 8
    assert agent.process.stop() == 0
    assert "mlx5_7" in verbena("history", "--json").stdout


@pytest.mark.parametrize(
    "bundle", ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"]
)
def test_tls_trusts_the_authorities_wherever_a_distribution_keeps_them(node, spawn, bundle):
    verbena = node.program("verbena")
    certificate, _ = make_certificate(node / "/tmp")
    tls = ["--tls-cert-file", "/tmp/server.crt", "--tls-key-file", "/tmp/server.key"]
    agent = Agent(spawn, verbena, "--root", "/host", *tls)
    assert "not trusted" in verbena("fleet", agent.url, status=1).stderr
    (node / bundle).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(certificate, node / bundle)
    try:
        wait_until(lambda: "1 node" in verbena("fleet", agent.url, status=None).stdout)
    finally:
        (node / bundle).unlink()


def test_top_finds_the_terminals_where_rhel_keeps_them(node, spawn, tmp_path):
    entry = node / "/usr/share/terminfo/r/rhel-only"
    entry.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(next(node.path.rglob("terminfo/s/screen-256color")), entry)
    top = node.program("verbena", "TERM=rhel-only").command("top", "--root", "/host")
    terminal = Terminal(spawn, tmp_path / "tmux", top)
    terminal.wait_for("mlx5_7")
    terminal.press("q")
    terminal.wait_for("exit 0")


@pytest.mark.parametrize(
    "tests",
    ["e2e/test_agent_http.py", "e2e/test_fleet_agents.py", "e2e/test_history.py", "e2e/test_transfer.py", "e2e/test_manual.py", "e2e/test_crash_dumps.py"],
)
def test_the_features_that_rest_on_a_linked_library_pass_their_own_tests(dist, tmp_path, tests):
    program = dist().unpack(tmp_path)
    for helpers in ("tests", "examples"):
        (program.parent / helpers).symlink_to(REPO / "build" / helpers)
    run(sys.executable, "-m", "pytest", REPO / "tests" / tests, env={"VERBENA_BIN": program}, cwd=REPO, timeout=LONG_S)


def test_on_a_real_kernel_it_moves_data_with_the_guests_rdma_core_and_does_without_it(dist, tmp_path):
    program = dist().unpack(tmp_path)
    (program.parent / "tests").symlink_to(REPO / "build/tests")
    tests = ["tests/lab/test_transfer.py", "tests/lab/test_without_rdma_core.py"]
    tests += ["tests/lab/test_agent_live.py::test_the_agent_samples_on_after_the_clock_is_set_back"]
    run(REPO / "lab/test", "--kernel", "6.12", *tests, env={"VERBENA_BIN": program}, timeout=LONG_S)


@each_arch
def test_the_rpm_asks_for_nothing_that_rhel_8_lacks(dist, arch):
    # What rpm 4.14 and the base system give, and each symbol version of glibc 2.28.
    offered = {"/bin/sh", "/bin/bash", "/usr/bin/env", "rtld(GNU_HASH)", "config(verbena)"}
    features = ("BuiltinLuaScripts", "CompressedFileNames", "FileDigests", "PayloadFilesHavePrefix", "PayloadIsXz")
    offered |= {f"rpmlib({feature})" for feature in features}
    for library in (sysroot(arch) / "lib64").glob("*.so.*"):
        defined = run("readelf", "--wide", "--version-info", library).stdout.split("Version needs")[0]
        offered |= {f"{library.name}({version})(64bit)" for version in ["", *re.findall(r"Name: (\S+)", defined)]}
    required = {line.split()[0] for line in run("rpm", "-qp", "--requires", dist(arch).rpm).stdout.splitlines()}
    assert "libc.so.6()(64bit)" in required and required - offered == set()
    assert run("rpm", "-qp", "--queryformat", "%{ARCH}", dist(arch).rpm).stdout == arch


def test_rpm_installs_and_removes_it_and_keeps_edited_settings(dist, tmp_path):
    root = Root(11, tmp_path / "root")

    def rpm(*words):
        # The root's glibc is not in rpm's database.
        done = run("rpm", "--root", root.path, "--nodeps", *words)
        assert not re.search("error|scriptlet", done.stderr)

    rpm("--install", dist().rpm)
    assert VERSION in root("verbena", "--version").stdout
    rpm("--verify", "verbena")
    settings = root / "/etc/verbena/verbena.toml"
    settings.write_text("# mine\n")
    rpm("--upgrade", "--force", dist().rpm)
    assert settings.read_text() == "# mine\n"
    rpm("--erase", "verbena")
    assert [path.name for path in root.path.rglob("*verbena*") if not path.is_dir()] == ["verbena.toml.rpmsave"]


@pytest.fixture(scope="module")
def first_deb():
    """The package of the first release, which its own script builds once."""
    folder = CACHE / f"release-{FIRST_RELEASE}"
    if not list(folder.glob("build/verbena_*.deb")):
        if run("git", "cat-file", "-e", FIRST_RELEASE, cwd=REPO, status=None).returncode != 0:
            pytest.skip(f"this checkout's history lacks {FIRST_RELEASE}")
        folder.mkdir(parents=True, exist_ok=True)
        run("sh", "-c", f'git archive {FIRST_RELEASE} | tar -xC "$0"', folder, cwd=REPO)
        run(folder / "scripts/package", timeout=LONG_S)
    return next(folder.glob("build/verbena_*.deb"))


def test_an_upgrade_from_the_first_deb_keeps_the_service_the_settings_and_the_history(dist, first_deb, tmp_path):
    options = ["--kernel", "6.12", "--read-only", "--timeout", 1800, "--share", tmp_path]
    run(LAB_RUN, *options, Path(__file__).with_name("upgrade_deb.sh"), first_deb, dist().deb, tmp_path, timeout=1900)
    before, after = ((tmp_path / f"{when}.txt").read_text() for when in ("before", "after"))
    assert 'version="0.1.0"' in before and f'version="{VERSION}"' in after
    assert (tmp_path / "before.toml").read_text() == (tmp_path / "after.toml").read_text()
    assert "unit:old-job.service" in (tmp_path / "history.json").read_text()


@each_arch
def test_the_image_is_valid_and_has_the_providers_and_the_authorities(dist, arch, tmp_path):
    image = dist(arch).image
    for form in ("oci-archive", "docker-archive"):
        assert json.loads(run("skopeo", "inspect", f"{form}:{image}").stdout)["Architecture"] == DEBIAN_ARCH[arch]
    run("skopeo", "copy", f"oci-archive:{image}", f"dir:{tmp_path / 'copy'}")
    (layer,) = json.loads((tmp_path / "copy/manifest.json").read_text())["layers"]
    run("tar", "-C", tmp_path, "-xf", tmp_path / "copy" / layer["digest"].removeprefix("sha256:"))
    assert (tmp_path / "etc/ssl/certs/ca-certificates.crt").read_text().count("\n-----BEGIN") > 100
    assert (tmp_path / "etc/libibverbs.d/mlx5.driver").exists()
    assert VERSION in run(f"qemu-{arch}", "-L", tmp_path, tmp_path / "usr/bin/verbena", "--version").stdout
    present = {path.name for path in tmp_path.glob("usr/lib/**/*.so*")}
    for library in tmp_path.glob("usr/lib/**/*.so*"):
        assert set(re.findall(r"Shared library: \[(.*)\]", run("readelf", "-d", library).stdout)) <= present
