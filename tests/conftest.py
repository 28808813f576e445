"""Fixtures for the end-to-end and lab tests."""

import contextlib
import os
import tempfile
from pathlib import Path

import pytest

import support
from support import sysfs
from support.processes import Program, Spawner


@contextlib.contextmanager
def _open_folder():
    with tempfile.TemporaryDirectory(prefix="verbena-test-") as name:
        os.chmod(name, 0o777)
        yield Path(name)


@pytest.fixture(scope="session")
def _program():
    with _open_folder() as spare_folder:

        def find(path):
            if not path.is_file():
                pytest.fail(f"{path} is not built; run scripts/test", pytrace=False)
            return Program(path, spare_folder)

        yield find


@pytest.fixture(scope="session")
def verbena(_program):
    """build/verbena, or $VERBENA_BIN."""
    return _program(support.VERBENA)


@pytest.fixture(scope="session")
def tool(_program):
    """tool("hold") is the program built from tests/tools/hold.cpp."""
    return lambda name: _program(support.TOOLS / name)


@pytest.fixture
def spawn(open_tmp):
    """spawn(*command) starts a Background process, which is ended after the test.

    It asks for open_tmp so that the processes end before that folder, which they may write to, is removed.
    """
    with Spawner() as spawner:
        yield spawner


@pytest.fixture(scope="module")
def module_spawn():
    """As spawn, for servers that a module's tests share."""
    with Spawner() as spawner:
        yield spawner


@pytest.fixture
def open_tmp():
    """As tmp_path, but usable by an unprivileged process."""
    with _open_folder() as folder:
        yield folder


@pytest.fixture
def make_root(open_tmp):
    """make_root(files) writes a new tree for --root; see support.sysfs."""

    def make(files):
        return sysfs.write_tree(open_tmp / f"root{len(list(open_tmp.glob('root*')))}", files)

    return make


@pytest.fixture
def eight_nics(make_root):
    """The root of a healthy host with InfiniBand devices mlx5_0 to mlx5_7."""
    return make_root(sysfs.node())


@pytest.fixture(scope="session")
def public_data():
    """The folder of recordings from real hosts, which are not part of the project."""
    folder = os.environ.get("VERBENA_PUBLIC_DATA")
    if not folder:
        pytest.skip("VERBENA_PUBLIC_DATA is not set")
    assert Path(folder).is_dir(), f"VERBENA_PUBLIC_DATA: {folder} is not a folder"
    return Path(folder).resolve()
