"""The generated man page and bash completion."""

import re

import pytest

from support.processes import run


@pytest.fixture(scope="module")
def commands(verbena):
    listing = verbena("--help").stdout.split("Commands:")[1].split("Examples:")[0]
    return re.findall(r"^  (\w+)", listing, re.MULTILINE)


@pytest.fixture(scope="module")
def complete(verbena, tmp_path_factory):
    """complete("status", "--j") gives what bash would offer, in a folder with a file and a subfolder."""
    folder = tmp_path_factory.mktemp("completion")
    (folder / "before job.json").touch()
    (folder / "bundle").mkdir()
    script = verbena("manual", "--format", "bash").stdout
    script += 'COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _verbena; printf "%s\\n" "${COMPREPLY[@]}"'

    def offered(*words):
        done = run("bash", "-s", "verbena", *words, input=script, cwd=folder)
        assert done.stderr == ""
        return set(done.stdout.splitlines()) - {""}

    return offered


def test_the_man_page_formats_cleanly_and_has_every_command_and_option(verbena, commands):
    done = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=500n", input=verbena("manual").stdout)
    assert done.stderr == ""
    sections = dict(re.findall(r"^   verbena (\w+) \[OPTIONS\](.*?)(?=^ {0,3}\S)", done.stdout, re.M | re.S))
    assert list(sections) == commands
    for command in commands:
        for option in re.findall(r"^  (--[\w-]+)", verbena(command, "--help").stdout, re.MULTILINE):
            assert option in sections[command]


def test_the_completion_script_passes_shellcheck(verbena):
    assert run("shellcheck", "-", input=verbena("manual", "--format", "bash").stdout).stdout == ""


def test_commands_are_completed(complete, commands):
    assert complete("") == set(commands)
    assert complete("--root", "top", "sna") == {"snapshot"}
    assert complete("--root", "=", "top", "sna") == {"snapshot"}


def test_options_and_their_values_are_completed(complete):
    assert complete("snapshot", "--ro") == {"--root"}
    assert complete("snapshot", "--root", "b") == {"bundle"}
    assert complete("snapshot", "-o", "b") == {"before job.json", "bundle"}
    assert complete("snapshot", "--timeout", "") == set()
    assert complete("diff", "be") == {"before job.json"}
    assert complete("metrics", "--compat", "") == {"node_exporter"}
    assert complete("metrics", "--compat", "=", "no") == {"node_exporter"}
    assert complete("no-such-command", "") == set()
