"""Key and token files that verbena accepts."""

import os

from support.processes import NOBODY


def write_secret(path, content, unprivileged=False):
    """Returns the path of a private file. With `unprivileged` it belongs to the user of Program.unprivileged."""
    path.touch(mode=0o600)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    if unprivileged and os.geteuid() == 0:
        os.chown(path, NOBODY, NOBODY)
    return path
