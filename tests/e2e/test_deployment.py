"""The files under packaging/, given to the systems that they are written for."""

import re

from support import REPO
from support.processes import run
from support.slurm import slurm_cluster
from support.sysfs import node, port_path, write_tree
from support.waiting import wait_until

PACKAGING = REPO / "packaging"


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
