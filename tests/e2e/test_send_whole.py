"""`send` stores all of its source as it was at one moment, or nothing."""

import io
import mmap
import os
import subprocess
import tarfile

import pytest

from support.relay import Relay
from support.transfer import Serve, make_file
from support.waiting import DEADLINE_S

MIB = 1 << 20
TCP = ("--transport", "tcp")


@pytest.fixture
def serve(spawn, verbena, tmp_path):
    return Serve(spawn, verbena, tmp_path)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "-run 42").mkdir()
    make_file(tmp_path / "-run 42/weights", MIB + 1)
    (tmp_path / "-run 42/zeros").write_bytes(bytes(MIB))
    return tmp_path / "-run 42"


@pytest.mark.parametrize("way", ["mapping", "write, with the time put back"])
def test_a_change_that_leaves_the_size_and_time_fails_the_send(spawn, verbena, serve, tmp_path, way):
    path = make_file(tmp_path / "model", 64 * MIB)
    with Relay(serve, hold_after=8 * MIB) as relay:
        with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
            memory[:4] = b"old!"
            before = path.stat()
            sender = spawn(*verbena.command("send", path, *relay.target))
            relay.wait_until_held()
            if way == "mapping":
                memory[:4] = b"new!"
            else:
                os.pwrite(file.fileno(), b"new!", 0)
                os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        # The writer is gone before the send ends.
        relay.resume()
        assert sender.wait(DEADLINE_S) == 1 and "changed while it was being sent" in sender.output
    assert serve.names() == []


@pytest.mark.parametrize("layout", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_an_archive_that_is_cut_in_a_pipe_is_not_stored(verbena, serve, folder, layout):
    def send(data, name="run.tar"):
        command = verbena.command("send", "-", *serve.target, *TCP, "--name", name)
        return subprocess.run(command, input=data, capture_output=True, timeout=DEADLINE_S)

    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w", format=layout) as archive:
        archive.add(folder, "n" * 200)
        members_end = archive.offset
    whole = packed.getvalue()
    for size in (0, 512, 10240, 100_001, members_end - 10240, members_end):
        assert b"cut short" in send(whole[:size]).stderr, size
    assert b"cut short" in send(whole[:10240], "run42").stderr and b"cut short" in send(b"", "run.tgz").stderr
    assert serve.names() == []
    for data, name in ((whole, "run.tar"), (whole[:10240], "run.tar.aa"), (b"\x1f\x8b" * 999, "packed.tar")):
        assert send(data, name).returncode == 0
        assert (serve.folder / name).read_bytes() == data


def test_a_host_alone_means_the_default_port(spawn, verbena, serve, tmp_path):
    host = f"127.71.{os.getpid() >> 8 & 255}.{os.getpid() % 254 + 1}"
    key = ("--key-file", serve.key)
    spawn(*verbena.command("serve", "--listen", host, *key, "--dir", serve.folder)).wait_for_output(f"{host}:7471")
    verbena("send", make_file(tmp_path / "small", 10), host, *key, *TCP)
    verbena("probe", host, *key, *TCP, "--test", "latency", "--count", "1")
    assert serve.names() == ["small"]
