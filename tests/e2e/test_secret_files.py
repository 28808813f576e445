"""Which key and token files are taken."""

import os
import re
import shlex

import pytest

from support import sysfs
from support.agent import Agent
from support.processes import NOBODY, run
from support.secret import write_secret
from support.tls import make_certificate
from support.waiting import free_port

SECRET = "0123456789abcdef0123\n"


@pytest.fixture
def root(make_root):
    return make_root(sysfs.node(1))


def is_taken(verbena, token, prefix=()):
    """Whether `fleet` gets past its token file, to an agent that is not there."""
    words = verbena.command("fleet", f"127.0.0.1:{free_port()}", "--token-file", token)
    said = run(*prefix, *words, status=(1, 2)).stderr
    assert ("chmod" in said) != ("Connection refused" in said), said
    return "chmod" not in said


USES = {
    "token": "agent {agent} --token-file {secret}",
    "tls key": "agent {agent} --tls-cert-file {certificate} --tls-key-file {secret}",
    "webhook": "agent {agent} --config webhook_token_file.toml",
    "alertmanager": "agent {agent} --config alertmanager_token_file.toml",
    "fleet": "fleet {address} --token-file {secret}",
    "serve": "serve --listen 127.0.0.1:0 --key-file {secret}",
    "send": "send {certificate} {address} --key-file {secret}",
    "probe": "probe {address} --key-file {secret}",
    "check": "check --peer {address} --key-file {secret}",
    "pairwise": "pairwise {address} {address} --key-file {secret}",
}


@pytest.mark.parametrize("use", USES)
def test_an_open_secret_is_refused_with_a_chmod_that_works(verbena, root, tmp_path, use):
    secret = write_secret(tmp_path / "it's open", SECRET)
    secret.chmod(0o644)
    for key in ("webhook_token_file", "alertmanager_token_file"):
        (tmp_path / f"{key}.toml").write_text(f'[notify]\n{key} = "{secret}"\n')
    line = USES[use].format(
        agent=f"--root {root} --listen 127.0.0.1:0",
        secret=shlex.quote(str(secret)),
        certificate=make_certificate(tmp_path)[0],
        address=f"127.0.0.1:{free_port()}",
    )
    said = verbena(*shlex.split(line), cwd=tmp_path, status=2).stderr
    run("sh", "-c", re.search("run: (chmod .*)", said)[1])
    assert secret.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("mode, taken", [(0o400, True), (0o604, False), (0o602, False), (0o620, False), (0o640, False)])
def test_a_users_secret_is_theirs_alone(verbena, tmp_path, mode, taken):
    token = write_secret(tmp_path / "token", SECRET, unprivileged=True)
    token.chmod(mode)
    (tmp_path / "link").symlink_to(token)
    assert is_taken(verbena, tmp_path / "link") == taken


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make a file of root's")
def test_root_may_share_a_secret_as_systemd_shares_a_credential(verbena, open_tmp):
    token = write_secret(open_tmp / "token", SECRET)
    os.chown(token, 0, NOBODY)
    token.chmod(0o440)
    assert is_taken(verbena.unprivileged(), token)


def test_a_secret_may_come_through_a_pipe(verbena):
    done = verbena("fleet", f"127.0.0.1:{free_port()}", "--token-file", "/dev/stdin", input=SECRET, status=1)
    assert "Connection refused" in done.stderr


def test_a_kubernetes_volume_is_taken_with_its_default_mode(verbena, tmp_path):
    (version := tmp_path / "..2026_01_31_03_12_00.123456789").mkdir()
    write_secret(version / "token", SECRET).chmod(0o644)
    (tmp_path / "..data").symlink_to(version.name)
    (tmp_path / "token").symlink_to("..data/token")
    assert is_taken(verbena, tmp_path / "token")


@pytest.mark.parametrize("token, taken", [("subpath", True), ("volume/token", False)])
def test_a_subpath_is_taken_but_not_any_file_of_a_read_only_tmpfs(verbena, tmp_path, token, taken):
    if run("unshare", "-rm", "true", status=None).returncode != 0:
        pytest.skip("this user may not make a mount namespace")
    script = """
        cd "$0" && mkdir volume && mount -t tmpfs tmpfs volume && echo word >volume/token && chmod 644 volume/token &&
        mount -o remount,ro volume && touch subpath && mount --bind volume/token subpath && exec "$@"
    """
    assert is_taken(verbena, token, ("unshare", "-rm", "sh", "-c", script, tmp_path)) == taken


def test_a_reload_refuses_a_token_that_was_opened(verbena, spawn, root, tmp_path):
    token = write_secret(tmp_path / "token", SECRET)
    agent = Agent(spawn, verbena, "--root", root, "--token-file", token)
    token.chmod(0o644)
    assert re.match("reload refused.*chmod 600", agent.reload())
