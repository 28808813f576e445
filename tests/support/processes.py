"""Running programs: to the end, in the background, or without privilege."""

import contextlib
import json
import os
import re
import shutil
import signal
import stat
import subprocess
import tempfile
from pathlib import Path

from support.waiting import DEADLINE_S, wait_until

NOBODY = 65534


def _environment(extra):
    return os.environ | {name: str(value) for name, value in (extra or {}).items()}


def run(*command, status=0, env=None, timeout=2 * DEADLINE_S, **options):
    """Runs a command to its end and checks its exit status: a number, several, or None for any."""
    words = [str(word) for word in command]
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run(
        words,
        env=_environment(env),
        timeout=timeout,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        **options,
    )
    allowed = (status,) if isinstance(status, int) else status
    assert (
        allowed is None or done.returncode in allowed
    ), f"{' '.join(words)} exited with {done.returncode}\n{done.stdout}{done.stderr}"
    return done


@contextlib.contextmanager
def changed(change, undo):
    """Runs one shell script before the block, and the other after it."""
    run("sh", "-ec", change)
    try:
        yield
    finally:
        run("sh", "-ec", undo)


def unprivileged(**limits):
    """The words that start a command as an ordinary user, under limits such as memlock=0."""
    words = ["prlimit", *(f"--{name}={value}" for name, value in limits.items())] if limits else []
    if os.geteuid() == 0:
        words += ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    return words


def reachable_by_all(program, spare_folder):
    """The program itself, or a copy if it lies under a private folder such as /root."""
    if all(path.stat().st_mode & stat.S_IXOTH for path in (program, *program.parents)):
        return program
    copy = spare_folder / program.name
    if not copy.exists():
        shutil.copyfile(program, copy)
        copy.chmod(0o755)
    return copy


class Program:
    """A program under test: verbena("status").stdout, or verbena.json("status")["devices"]."""

    def __init__(self, path, spare_folder, prefix=()):
        self.path = path
        self._spare_folder = spare_folder
        self._prefix = list(prefix)

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__

    def command(self, *arguments):
        return [str(word) for word in (*self._prefix, self.path, *arguments)]

    def __call__(self, *arguments, **options):
        return run(*self.command(*arguments), **options)

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def unprivileged(self, **limits):
        path = reachable_by_all(self.path, self._spare_folder)
        return Program(path, self._spare_folder, [*self._prefix, *unprivileged(**limits)])


class Background(subprocess.Popen):
    """A process in a group of its own, with stdout and stderr kept together in a file."""

    def __init__(self, command, env=None, **options):
        self._log = tempfile.NamedTemporaryFile(prefix="verbena-test-", mode="ab")
        streams = {"stdin": subprocess.DEVNULL, "stdout": self._log, "stderr": self._log}
        words = [str(word) for word in command]
        super().__init__(words, env=_environment(env), start_new_session=True, **streams | options)

    @property
    def output(self):
        return Path(self._log.name).read_text(errors="replace")

    def wait_for_output(self, pattern, timeout=DEADLINE_S):
        """Returns the match of a regular expression; fails at once if the process ends without it."""

        def match():
            ended = self.poll() is not None
            found = re.search(pattern, self.output, re.MULTILINE)
            assert found or not ended, f"{self.args} exited with {self.returncode}\n{self.output}"
            return found

        return wait_until(match, f"{pattern!r} from {self.args}", timeout)

    def stop(self, first_signal=signal.SIGTERM):
        """Ends the process and its children, and returns its exit status."""
        for number in (first_signal, signal.SIGKILL):
            if self.poll() is None:
                os.killpg(self.pid, number)
                try:
                    self.wait(timeout=15)
                except subprocess.TimeoutExpired:
                    pass
        return self.returncode


class Spawner:
    """Starts background processes, and ends them in reverse order on leaving its `with`."""

    def __init__(self):
        self._started = []

    def __call__(self, *command, **options):
        self._started.append(Background(command, **options))
        return self._started[-1]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in reversed(self._started):
            process.stop()
            # pytest shows this only for a test that failed.
            print(f"--- {' '.join(process.args)}\n{process.output[-4000:]}")
