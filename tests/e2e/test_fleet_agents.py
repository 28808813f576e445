"""`fleet` against real agents on loopback."""

import json
import socket

import pytest

from support import sysfs
from support.agent import Agent
from support.processes import run
from support.secret import write_secret
from support.traffic import RECEIVE_WORDS, RETRANSMITS, SYMBOL_ERRORS, TRANSMIT_WAIT, TRANSMIT_WORDS, rising, slurm_job
from support.waiting import free_port, wait_until

RAILS = ["mlx5_0", "mlx5_1"]


def test_a_hostlist_finds_the_odd_agent_and_lists_those_that_do_not_answer(spawn, verbena, make_root):
    port = free_port()
    roots = [make_root(sysfs.node(nics=1, hostname=f"gpu{number}")) for number in (1, 2, 3)]
    sysfs.write_tree(roots[1], {"sys/class/infiniband/mlx5_0/fw_ver": "28.39.1002"})
    for number, root in enumerate(roots, start=1):
        Agent(spawn, verbena, "--root", root, "--listen", f"127.0.0.{number}:{port}").wait_for_samples(1)

    with rising({(roots[2], "mlx5_0", SYMBOL_ERRORS): 50}):

        def survey():
            # A proxy that the environment names is not used.
            proxy = {"http_proxy": f"http://127.0.0.1:{free_port()}", "no_proxy": ""}
            report = verbena.json("fleet", "127.0.0.[1-4]", "--port", port, "--window", "500ms", env=proxy)
            return report if any(each["property"] == "errors" for each in report["outliers"]) else None

        report = wait_until(survey, "rising errors")
    found = {(each["property"], *each["nodes"]) for each in report["outliers"] if "check" not in each["property"]}
    assert found == {("firmware", "gpu2"), ("errors", "gpu3")}
    assert report["unreachable"] == [{"subject": "127.0.0.4", "message": "Connection refused"}]


def test_silent_agents_are_waited_for_side_by_side(verbena):
    with socket.create_server(("127.0.0.1", 0), backlog=64) as silent:
        # One after another these would outlast the test's deadline.
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/node[1-60]"
        done = verbena("fleet", url, "--timeout", "1500ms", status=1, timeout=60)
    assert "node[1-60]  no answer within" in done.stdout


def test_tls_and_the_token(spawn, verbena, make_root, tmp_path):
    certificate, key, token, wrong = (tmp_path / name for name in ("cert.pem", "key.pem", "token", "wrong"))
    run(*"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test".split(),
        "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate)
    write_secret(token, "0123456789abcdef0123\n")
    write_secret(wrong, "fedcba9876543210fedc\n")
    options = ["--tls-cert-file", certificate, "--tls-key-file", key, "--token-file", token]
    agent = Agent(spawn, verbena, "--root", make_root(sysfs.node(nics=1)), *options)
    host = f"127.0.0.1:{agent.port}"

    def ask(*words, status):
        return verbena("fleet", *words, status=status)

    wait_until(lambda: "1 node" in ask(host, "--ca-file", certificate, "--token-file", token, status=None).stdout)
    assert "not trusted" in ask(agent.url, "--token-file", token, status=1).stderr
    assert "needs a token" in ask(host, "--ca-file", certificate, status=1).stderr
    assert "refused the token" in ask(host, "--ca-file", certificate, "--token-file", wrong, status=1).stderr
    assert "--tls" in ask(host, status=1).stderr
    (tmp_path / "agent.toml").write_text(f'[agent]\nlisten = ":{agent.port}"\ntoken_file = "token"\n')
    assert "1 node" in ask("127.0.0.1", "--config", tmp_path / "agent.toml", "--ca-file", certificate, status=0).stdout


@pytest.fixture
def slow_job(spawn, verbena, make_root, tmp_path):
    """Job 4242 runs on gpu1 to gpu3, with gpu2's mlx5_1 congested. Another job suffers more on gpu4."""
    roots = {n: make_root(sysfs.node(2, hostname=f"gpu{n}") | slurm_job(4242 if n < 4 else 7, RAILS)) for n in (1, 2, 3, 4)}
    rates = {(root, rail, counter): 1e9 for root in roots.values() for rail in RAILS for counter in (TRANSMIT_WORDS, RECEIVE_WORDS)}
    for root, harm in ((roots[2], 10), (roots[4], 100)):
        rates |= {(root, "mlx5_1", TRANSMIT_WORDS): 1e9 / harm, (root, "mlx5_1", RECEIVE_WORDS): 1e9 / harm}
        rates |= {(root, "mlx5_1", TRANSMIT_WAIT): 1e5 * harm, (root, "mlx5_1", RETRANSMITS): 50 * harm}
    config = '[history]\nperiod = "200ms"\n'
    with rising(rates):
        yield [Agent(spawn, verbena, "--root", root, "--state-dir", tmp_path / f"gpu{n}", config=config) for n, root in roots.items()]


def test_job_names_the_one_congested_rail(verbena, slow_job, tmp_path):
    words = ["fleet", *(agent.url for agent in slow_job), "--job", "4242", "--since", "30m", "--threshold", "0.4"]

    def settled():
        job = json.loads(verbena(*words, "--json", status=None).stdout)["job"]
        return job if job and len(job["rails"]) == 6 and all(rail["seconds"] > 2 for rail in job["rails"]) else None

    job = wait_until(settled, "two seconds of history")
    assert (job["searched"], job["nodes"]) == (4, ["gpu1", "gpu2", "gpu3"])
    worst, *others = job["rails"]
    assert (worst["node"], worst["device"]) == ("gpu2", "mlx5_1")
    assert not any(rail["suspect"] for rail in others)
    for signal in ("throughput", "transmit_wait", "retransmits"):
        assert worst[signal]["stands_out"] and worst[signal]["rank"] == 1
    assert worst["pause_share"]["value"] is None

    lines = verbena(*words, "--html", tmp_path / "job.html").stdout.splitlines()
    assert lines[0] == "Job 4242: 6 rails on gpu[1-3]; 1 stands out"
    assert lines[2].split()[:2] == ["gpu2", "mlx5_1/1"]
    assert (tmp_path / "job.html").read_text().count('<td class="heat-worst"') == 1
    assert "nothing is recorded" in verbena("fleet", slow_job[0].url, "--job", "99").stdout

    for node in ("gpu1", "gpu2"):
        (tmp_path / f"{node}.json").write_text(verbena("history", "--state-dir", tmp_path / node, "--json").stdout)
    saved = verbena.json("fleet", tmp_path / "gpu[1-2].json", "--job", "slurm:4242")["job"]["rails"][0]
    assert (saved["node"], saved["device"]) == (str(tmp_path / "gpu2.json"), "mlx5_1")


def test_job_leads_with_the_link_that_went_down_and_spares_those_that_timed_out(spawn, verbena, make_root, tmp_path):
    roots = {n: make_root(sysfs.node(2, hostname=f"gpu{n}") | slurm_job(4242, RAILS)) for n in (1, 2, 3)}
    config = '[history]\nperiod = "200ms"\n'
    agents = [Agent(spawn, verbena, "--root", root, "--state-dir", tmp_path / f"gpu{n}", config=config) for n, root in roots.items()]
    words = ["fleet", *(agent.url for agent in agents), "--job", "4242"]

    def job_with(test):
        return wait_until(lambda: (job := json.loads(verbena(*words, "--json", status=None).stdout)["job"]) and test(job) and job)

    assert job_with(lambda job: len(job["rails"]) == 6)["blame"] == []
    with rising({(roots[n], "mlx5_1", "hw_counters/local_ack_timeout_err"): 200 for n in (1, 2)}):
        job = job_with(lambda job: len(job["victims"]) == 2)
    assert [(each["cause"], each["ends"]) for each in job["blame"]] == [("path_loss", [])]
    assert not any(rail["suspect"] for rail in job["rails"])

    sysfs.write_tree(roots[3], {sysfs.port_path("mlx5_1", "state"): "1: DOWN"})
    job = job_with(lambda job: job["blame"][0]["cause"] == "link_down")
    assert [(rail["node"], rail["device"]) for rail in job["rails"] if rail["suspect"]] == [("gpu3", "mlx5_1")]
    text = verbena(*words, "--strict", status=1).stdout
    assert text.startswith("Job 4242: gpu3 mlx5_1/1: the link went down (shown)\n") and "gpu[1-2]" in text
    assert text.index("ack_timeouts rose") < text.index("port down") < text.index("THROUGHPUT")
