"""lab/run as seen from the host."""

import io
import sys

import pytest

from support import KERNELS, LAB_RUN, REPO
from support.processes import run

sys.path.insert(0, str(REPO / "lab"))

from launcher.output import Output

LAB = (LAB_RUN, "--kernel", KERNELS[0])


def test_a_guest_gets_arguments_and_variables_and_gives_back_output_files_and_status(tmp_path):
    folder = tmp_path / "a folder, with a comma"
    folder.mkdir()
    script = """
        printf '%s|' "$1" "$CHOSEN" "$SET" "$VERBENA_X" "${OTHER-unset}" "$(nproc)"
        echo complaint >/dev/stderr; echo kept >file; echo discarded >../file
        sleep 1000 & exit 7
    """
    done = run(
        *(*LAB, "--cpus", 1, "--env", "CHOSEN", "--env", "SET=a=b", "sh", "-c", script, "sh", "it's $x"),
        env={"CHOSEN": "two words", "VERBENA_X": "x", "OTHER": "private"},
        cwd=folder,
        status=7,
        timeout=600,
    )
    assert done.stdout == "it's $x|two words|a=b|x|unset|1|"
    assert done.stderr.endswith("complaint\n")
    assert (folder / "file").read_text() == "kept\n"
    assert not (tmp_path / "file").exists()


def test_running_out_of_time_is_a_failure_of_the_lab():
    assert "no end after 0.1 s" in run(*LAB, "--timeout", 0.1, "true", status=125, timeout=600).stderr


@pytest.mark.parametrize(
    "arguments, message",
    [
        ([], "COMMAND is missing"),
        (["--kernel", "5.4", "true"], "invalid choice"),
        (["--memory", "lots", "true"], "not a size"),
        (["--core", "/no/such/folder/core", "true"], "not a folder"),
        (["--numa", "--cpus", "3", "true"], "multiple of 4"),
        (["--wait-peer", "true"], "needs --peer"),
    ],
)
def test_wrong_usage_is_named(arguments, message):
    assert message in run(LAB_RUN, *arguments, status=2).stderr


@pytest.mark.parametrize("script", sorted((REPO / "lab/guest/bin").iterdir()), ids=lambda path: path.name)
def test_guest_scripts_refuse_to_run_on_the_host(script):
    # With nothing on PATH, a script whose guard was broken could still do no harm.
    shell = script.read_text().splitlines()[0].split()[-1].split("/")[-1]
    done = run(f"/bin/{shell}", script, env={"VERBENA_LAB": "1", "PATH": "/nonexistent"}, status=2)
    assert "only inside a lab guest" in done.stderr


def test_output_is_the_same_wherever_the_stream_is_cut():
    stream = b"one\x1eEN\x1e two\x1eEND:42\nlate"
    for cut in range(len(stream)):
        sink = io.BytesIO()
        output = Output(b"\x1eEND:", sink)
        output.feed(stream[:cut])
        output.feed(stream[cut:])
        assert (sink.getvalue(), output.status) == (b"one\x1eEN\x1e twolate", 42)
