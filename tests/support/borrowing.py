"""Real cgroups for the headroom tests in a lab guest."""

from pathlib import Path

from support.waiting import wait_until

BUSY = ("sh", "-c", "while :; do :; done")


def inside(*groups):
    """The words that start a command in these cgroup folders."""
    joins = "".join(f"echo $$ >{group}/cgroup.procs && " for group in groups)
    return ["sh", "-c", joins + 'exec "$@"', "sh"]


class Cgroups:
    """Makes cgroups under a mount, and removes them on leaving its `with`. End their processes first."""

    def __init__(self, mount="/sys/fs/cgroup", controllers=()):
        self._mount = Path(mount)
        self._made = []
        self._controllers = controllers
        self._added = []

    def _switch(self, group, sign, controllers):
        if controllers:
            (group / "cgroup.subtree_control").write_text(" ".join(sign + name for name in controllers))

    def make(self, path, files):
        group = self._mount
        for name in path.split("/"):
            self._switch(group, "+", self._controllers)
            group /= name
            if not group.exists():
                group.mkdir()
                self._made.append(group)
        for name, text in files.items():
            (group / name).write_text(text)
        return group

    def __enter__(self):
        if self._controllers:
            enabled = (self._mount / "cgroup.subtree_control").read_text().split()
            self._added = [name for name in self._controllers if name not in enabled]
        return self

    def __exit__(self, *_):
        for group in reversed(self._made):
            wait_until(lambda: group.rmdir() is None, f"{group} to empty")
        self._switch(self._mount, "-", self._added)
