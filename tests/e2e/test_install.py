"""The Debian packages and `cmake --install`, made from the build under test and used outside the checkout."""

import json
import platform
import re
import shutil

import pytest

from support import LAB_RUN, REPO, VERBENA
from support.dashboard import dashboard_queries, real_prometheus
from support.processes import run

BUILD = VERBENA.parent
CAPABILITIES = 1 << 12 | 1 << 13 | 1 << 34  # NET_ADMIN, NET_RAW and SYSLOG
CONSUMER = REPO / "tests/data/consumer"


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    for name, components in (("verbena", ["program", "settings"]), ("libverbena-dev", ["library"])):
        for component in components:
            options = ["--prefix", "/usr", "--component", component, "--strip"]
            run("cmake", "--install", BUILD, *options, env={"DESTDIR": folder / name})
        run(REPO / "packaging/debian/make-deb", name, "1.0", platform.machine(), folder / name, folder, timeout=600)
    return {path.name.split("_")[0]: path for path in folder.glob("*.deb")}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD, "--prefix", folder)
    return folder


@pytest.fixture(scope="module")
def service(packages, tmp_path_factory):
    """The folder of what installed_agent.sh saw."""
    results = tmp_path_factory.mktemp("service")
    script = REPO / "tests/e2e/installed_agent.sh"
    options = ["--kernel", "6.12", "--read-only", "--timeout", 1200, "--share", results]
    run(LAB_RUN, *options, script, packages["verbena"], results, timeout=1300)
    return results


def test_the_program_starts_without_rdma_core(verbena):
    symbols = run("readelf", "--wide", "--dynamic", "--dyn-syms", verbena).stdout
    assert "libc.so" in symbols
    assert re.findall(r"libibverbs|librdmacm| _?ibv_\w+| rdma_\w+", symbols) == [], "see src/cli/rdma_core.cpp"


def test_the_package_recommends_rdma_core_and_keeps_the_settings(packages):
    recommended = run("dpkg-deb", "--field", packages["verbena"], "Recommends").stdout.strip().split(", ")
    assert {"ibverbs-providers", "libibverbs1", "librdmacm1"} <= set(recommended)
    assert run("dpkg-deb", "--info", packages["verbena"], "conffiles").stdout == "/etc/verbena/verbena.toml\n"


def test_the_packages_hold_what_they_should_and_no_file_twice(packages):
    listings = {name: run("dpkg-deb", "--contents", path).stdout for name, path in packages.items()}
    files = {name: set(re.findall(r"^-.* \.(/\S+)$", text, re.M)) for name, text in listings.items()}
    assert {"/usr/share/man/man1/verbena.1.gz", "/usr/share/bash-completion/completions/verbena"} <= files[
        "verbena"
    ]
    assert {"/usr/include/verbena/node.hpp", "/usr/include/verbena/transfer.hpp"} <= files["libverbena-dev"]
    assert not files["verbena"] & files["libverbena-dev"]
    for text in listings.values():
        assert all(re.match(r"[-d]rw.r-.r-. root/root", line) for line in text.splitlines())


def test_the_unit_is_valid_and_hardened(prefix):
    unit = prefix / "lib/systemd/system/verbena-agent.service"
    assert f"ExecStart={prefix}/bin/verbena " in unit.read_text()
    for key in ("Wants", "After"):
        assert re.search(rf"^{key}=.*\bmodprobe@ib_uverbs.service", unit.read_text(), re.M)
    assert "verbena" not in run("systemd-analyze", "verify", "--man=no", *unit.parent.iterdir()).stderr
    # Exposure runs from 0 to 100. Reading optics and LLDP takes about 5 of that.
    run("systemd-analyze", "security", "--offline=true", "--threshold=30", unit)


def test_the_installed_program_sees_a_real_kernel(service):
    devices = json.loads((service / "status.json").read_text())["devices"]
    assert [device["name"] for device in devices] == ["rxe0", "rxe1"]


def test_the_hardened_service_has_three_capabilities_and_still_sees_everything(service, verbena):
    process = (service / "process").read_text()
    assert re.search(r"^Uid:\t[1-9]", process, re.M)
    assert re.search(rf"^CapBnd:\t{CAPABILITIES:016x}$", process, re.M) and re.search(r"^Seccomp:\t2", process, re.M)
    assert verbena.json("status", "--from", service / "snapshot.json")["problems"] == []
    metrics = (service / "metrics").read_text()
    assert 'verbena_job_resources{device="rxe0",job_id="unit:train.service",kind="qp"} 3\n' in metrics


def test_the_service_may_read_modules_and_the_kernels_log_and_hear_lldp(service, verbena):
    links = verbena.json("link", "--from", service / "snapshot.json")
    assert [link["events"] for link in links["links"]] == [[], []]
    assert {link["unknown"]["module"] for link in links["links"]} == {"this driver or kernel does not read modules"}
    assert {link["unknown"]["neighbour"] for link in links["links"]} == {"no LLDP frame has come"}


def test_the_agent_brings_the_timer_that_reads_infiniband_as_root(service):
    assert (service / "timer").read_text().split() == ["active", "success"]


def test_the_service_opens_the_devices_of_a_driver_that_loads_after_it(service):
    assert (service / "verbs-at-start").read_text() == "0\n"
    assert 'verbena_resource_limit{device="rxe0",kind="qp"}' in (service / "metrics").read_text()


def test_the_service_saves_the_kernels_symbols_with_their_addresses(service):
    saved, real = (service / "symbols").read_text().splitlines()
    assert saved == real and int(saved.split()[0], 16) > 0


def test_root_reads_the_services_history_and_alarms(service):
    assert "unit:train.service" in (service / "history.json").read_text()
    assert "firing" in json.loads((service / "alarms.json").read_text())
    assert "history.db" in (service / "state").read_text()
    # A history that cannot be read is reported by its path.
    checked = (service / "check.json").read_text()
    assert json.loads(checked)["checks"] and "history.db" not in checked


def test_with_the_manuals_addition_ascends_tools_open_their_devices_and_the_history_stays(service):
    assert (service / "npu").read_text() == "opened\n"
    assert "unit:train.service" in (service / "history-as-root.json").read_text()


def test_purging_stops_the_service_and_leaves_nothing(service):
    assert (service / "after-purge").read_text() == "inactive\n"


def test_every_dashboard_query_has_an_answer(service, verbena, spawn, tmp_path):
    known = set(re.findall(r"verbena_\w+", (REPO / "docs/metrics.md").read_text()))
    with real_prometheus(verbena, spawn, tmp_path, recorded=service / "metrics") as prometheus:
        for query in dashboard_queries():
            assert set(re.findall(r"verbena_\w+", query)) <= known
            # Paused time comes only from a real NIC's ethtool counters.
            prometheus.wait_for_answer(query, may_be_empty="verbena_port_paused_ratio" in query)


def test_the_examples_build_with_find_package(prefix, tmp_path, eight_nics):
    shutil.copytree(CONSUMER, tmp_path / "source")
    examples = prefix / "share/doc/libverbena-dev/examples"
    run(
        "cmake",
        "-GNinja",
        "-S",
        "source",
        "-B",
        ".",
        f"-DCMAKE_PREFIX_PATH={prefix}",
        f"-DEXAMPLES={examples}",
        cwd=tmp_path,
    )
    run("ninja", cwd=tmp_path, timeout=600)
    assert run(tmp_path / "count_devices", eight_nics).stdout == "8\n"


@pytest.mark.parametrize("library", ["node", "transfer"])
def test_each_library_links_whole_into_a_shared_object_with_pkg_config(prefix, tmp_path, library):
    env = {"PKG_CONFIG_PATH": next(prefix.rglob("pkgconfig"))}
    flags = run("pkg-config", "--cflags", "--libs", f"verbena-{library}", env=env).stdout.split()
    (tmp_path / "user.cpp").write_text(f"#include <verbena/{library}.hpp>\n")
    whole = ["-Wl,--no-undefined,--whole-archive", f"-lverbena-{library}", "-Wl,--no-whole-archive"]
    run(
        "g++",
        "-std=c++20",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-shared",
        "-fPIC",
        "user.cpp",
        *whole,
        *flags,
        cwd=tmp_path,
    )
    needed = run("readelf", "--dynamic", tmp_path / "a.out").stdout
    assert "libibverbs" in needed
    assert not re.search("curl|microhttpd|curses|sqlite|kdump", needed)
