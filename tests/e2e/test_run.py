"""`verbena run` as a wrapper. It runs without privilege here, so no eBPF program is loaded."""

import fcntl
import json
import os
import pty
import select
import signal
import struct
import subprocess
import termios
from pathlib import Path

import pytest

from support.processes import run
from support.waiting import DEADLINE_S, wait_until

PYTHON = "/usr/bin/python3"
# Prints each signal that it gets, and ends at SIGUSR2. Signals that are queued together would count as one.
COUNTER = """
import os, signal
wanted = {signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGUSR2}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", os.getpid(), flush=True)
while (number := signal.sigwait(wanted)) != signal.SIGUSR2:
    print(number.name, flush=True)
"""


@pytest.fixture
def user(verbena):
    return verbena.unprivileged()


@pytest.fixture
def counter(user, spawn):
    process = spawn(*user.command("run", "--", PYTHON, "-c", COUNTER))
    process.command_pid = int(process.wait_for_output(r"ready (\d+)")[1])
    return process


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


def test_input_output_and_status_pass_unchanged(user):
    data = os.urandom(3 << 20)
    words = user.command("run", "--", "sh", "-c", "cat; printf 'no newline' >&2; exit 7")
    done = subprocess.run(words, input=data, capture_output=True, timeout=DEADLINE_S)
    assert (done.returncode, done.stdout == data) == (7, True)
    assert done.stderr.startswith(b"no newline")


def test_a_healthy_command_hears_nothing_from_us(user, open_tmp):
    done = user("run", "--report", open_tmp / "report", "--", "echo", "fine")
    assert (done.stdout, done.stderr) == ("fine\n", "")
    report = json.loads((open_tmp / "report").read_text())
    assert (report["format"], report["verdict"], report["others"]) == (1, None, [])
    assert [problem["subject"] for problem in report["problems"]] == ["kernel view"]


def test_the_words_are_the_commands_own(user):
    words = ["--help", "--version", "[a,b]", "", "--", "--report", "$HOME", "a b"]
    assert user("run", "--", "printf", "%s\\n", *words).stdout.split("\n")[:-1] == words


def test_it_inherits_what_it_would_without_us(user):
    script = "env; ls /proc/$$/fd; cat /proc/$$/limits; grep -E '^Sig(Blk|Ign)' /proc/$$/status; umask; pwd"
    launcher = ["sh", "-c", "trap '' HUP; exec \"$@\" 5</dev/null", "-"]
    command = user.command("run", "--", "bash", "-c", script)
    direct = command[: command.index("run") - 1] + command[-3:]
    assert run(*launcher, *command, cwd="/").stdout == run(*launcher, *direct, cwd="/").stdout


def test_two_streams_to_one_file_keep_their_order(user, spawn):
    process = spawn(*user.command("run", "--", "sh", "-c", "for n in $(seq 500); do echo $n; echo $n >&2; done"))
    assert process.wait(DEADLINE_S) == 0
    assert process.output.split() == [str(n // 2) for n in range(2, 1002)]


@pytest.mark.parametrize("command, status, said", [("no-such-program", 127, "No such file"), ("/dev/null", 126, "denied")])
def test_a_command_that_cannot_start(user, command, status, said):
    done = user("run", "--", command, status=status, env={"PATH": "/usr/bin:/bin"})
    assert command in done.stderr and said in done.stderr


def test_wrong_usage_starts_nothing(user, open_tmp):
    touch = ("touch", open_tmp / "started")
    assert "after --" in user("run", *touch, status=2).stderr
    assert "missing" in user("run", "--report", open_tmp / "missing/report", "--", *touch, status=2).stderr
    assert "--report" in user("run", "--report", open_tmp, "--", *touch, status=2).stderr
    assert not (open_tmp / "started").exists()


def test_a_signal_that_ends_the_command_ends_us(user, open_tmp):
    user("run", "--report", open_tmp / "report", "--", "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)
    assert json.loads((open_tmp / "report").read_text())["format"] == 1


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_arrives_once(counter, send):
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
        send(counter.pid, number)
        counter.wait_for_output(number.name)
    counter.send_signal(signal.SIGUSR2)
    assert counter.wait(DEADLINE_S) == 0
    assert counter.output.split()[2:] == ["SIGINT", "SIGTERM", "SIGUSR1"]


def test_killing_us_kills_the_command(counter):
    counter.kill()
    wait_until(lambda: state_of(counter.command_pid) == "Z", "the command to end")


def test_job_control_stops_and_continues_both(user):
    # A group that has no parent in its session cannot be stopped.
    process = subprocess.Popen(user.command("run", "--", PYTHON, "-c", COUNTER), stdout=subprocess.PIPE, process_group=0)
    try:
        both = (process.pid, int(process.stdout.readline().split()[1]))
        os.killpg(process.pid, signal.SIGTSTP)
        wait_until(lambda: {state_of(pid) for pid in both} == {"T"}, "both to stop")
        os.killpg(process.pid, signal.SIGCONT)
        process.send_signal(signal.SIGUSR2)
        assert process.wait(DEADLINE_S) == 0
    finally:
        process.kill()


def test_a_reader_that_leaves_ends_the_command(user):
    done = run("bash", "-c", '"$@" | head -n 1; echo ${PIPESTATUS[0]}', "-", *user.command("run", "--", "yes"))
    assert (done.stdout, done.stderr) == ("y\n141\n", "")


def test_output_that_is_lost_is_a_failure(user):
    done = run("sh", "-c", '"$@" >/dev/full', "-", *user.command("run", "--", "echo", "lost"), status=1)
    assert "No space left" in done.stderr


def test_a_process_that_is_left_behind_goes_on_and_is_heard(user, spawn, open_tmp):
    script = '(until [ -e "$0" ]; do sleep 0.05; done; echo late) & echo early'
    process = spawn(*user.command("run", "--", "sh", "-c", script, open_tmp / "go"))
    try:
        assert process.wait(DEADLINE_S) == 0
    finally:
        (open_tmp / "go").touch()
        wait_until(lambda: process.output == "early\nlate\n", "the late line")


def test_closed_streams_stay_closed(user):
    script = "[ ! -e /proc/$$/fd/0 ] && [ ! -e /proc/$$/fd/1 ] && echo closed >&2"
    assert run("sh", "-c", '"$@" <&- >&-', "-", *user.command("run", "--", "sh", "-c", script)).stderr == "closed\n"


def test_on_a_terminal_the_command_has_one(user):
    ours, theirs = pty.openpty()
    fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 33, 111, 0, 0))
    script = "import os; print(os.isatty(1), os.isatty(2), *os.get_terminal_size(1))"
    subprocess.run(user.command("run", "--", PYTHON, "-c", script), stdin=theirs, stdout=theirs, stderr=theirs, check=True)
    shown = b""
    while not shown.endswith(b"\n") and select.select([ours], [], [], DEADLINE_S)[0]:
        shown += os.read(ours, 1000)
    assert shown == b"True True 111 33\r\n"


def test_the_output_is_explained_after_it_has_passed(user, open_tmp):
    host = os.uname().nodename.split(".")[0]
    line = f"{host}:41:43 [0] misc/ibvwrap.cc:262 NCCL WARN Call to ibv_reg_mr failed with error Cannot allocate memory"
    limited = ("prlimit", "--memlock=65536", "sh", "-c", 'echo "$0"; exit 3', line)
    done = user("run", "--report", open_tmp / "report", "--", *limited, status=3)
    verdict = json.loads((open_tmp / "report").read_text())["verdict"]
    assert (done.stdout, verdict["cause"]) == (line + "\n", "memlock")
    assert "64 KiB" in done.stderr and "ulimit -l" in done.stderr


def test_a_low_limit_is_not_blamed_for_another_failure(user, open_tmp):
    user("run", "--report", open_tmp / "report", "--", "prlimit", "--memlock=0", "false", status=1)
    assert json.loads((open_tmp / "report").read_text())["verdict"] is None
