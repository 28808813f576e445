"""Folders to send, and a description by which to compare them."""

import hashlib
import os
import stat

PART = ".verbena-part-"


def describe(top):
    """The mode, time and content of everything beneath `top`, by its path."""
    found = {}
    for path in top.rglob("*"):
        facts = path.lstat()
        content = None
        if stat.S_ISLNK(facts.st_mode):
            content = os.readlink(path)
        elif stat.S_ISREG(facts.st_mode):
            content = hashlib.md5(path.read_bytes()).hexdigest()
        found[str(path.relative_to(top))] = (stat.filemode(facts.st_mode), facts.st_mtime_ns, content)
    return found


def write_tree(top, files):
    for name, content in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_bytes(content)
    return top


def visible_files(top):
    """The content of each file that is no part, by its path."""
    paths = (path for path in top.rglob("*") if path.is_file() and not path.name.startswith(PART))
    return {str(path.relative_to(top)): path.read_bytes() for path in paths}


def parts(top):
    return sorted(top.rglob(f"{PART}*"))
