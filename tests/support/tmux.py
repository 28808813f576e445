"""A terminal to type into and read from: one tmux server of the test's own, with one window."""

import re
import shlex

from support import in_guest
from support.processes import run
from support.waiting import wait_until


class Terminal:
    def __init__(self, spawn, socket, command, size=(80, 24), env=None):
        """When the command ends, the screen shows "exit STATUS" and the terminal's settings."""
        self._tmux = ["tmux", "-u", "-f", "/dev/null", "-S", socket]
        spawn(*self._tmux, "-D")
        wait_until(socket.exists, "tmux to start")
        variables = {"LC_ALL": "C.UTF-8", "TERM": "screen-256color", "NO_COLOR": ""} | (env or {})
        words = shlex.join(["env", *(f"{name}={value}" for name, value in variables.items()), *command])
        script = f"trap : INT; {words}; echo exit $? $(stty -a | grep -ow -- '-\\?icanon'); exec sleep 600"
        self._run("new-session", "-d", "-x", size[0], "-y", size[1], "bash", "-c", script)

    def _run(self, *arguments):
        return run(*self._tmux, *arguments).stdout

    def screen(self, escapes=False):
        return self._run("capture-pane", "-p", *(["-e"] if escapes else []))

    def wait_for(self, pattern):
        """Returns the first screen that matches a regular expression."""
        seen = []

        def matches():
            seen[:] = [self.screen()]
            return re.search(pattern, seen[0], re.MULTILINE)

        try:
            wait_until(matches, repr(pattern), interval=0.5 if in_guest() else 0.1)
        finally:
            print(*seen)
        return seen[0]

    def press(self, *keys):
        self._run("send-keys", *keys)

    def resize(self, columns, rows):
        self._run("resize-window", "-x", columns, "-y", rows)

    def command_pid(self):
        shell = int(self._run("display-message", "-p", "#{pane_pid}"))
        with open(f"/proc/{shell}/task/{shell}/children") as children:
            return int(children.read())
