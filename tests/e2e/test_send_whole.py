"""`send` stores all of its source as it was at one moment, or nothing."""

import io
import mmap
import os
import socket
import subprocess
import tarfile
import threading
import time

import pytest

from support.processes import run
from support.transfer import RawClient, Serve, make_file
from support.waiting import DEADLINE_S, wait_until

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


def relay(source, sink, midway=None):
    moved = 0
    with source, sink:
        try:
            while data := source.recv(65536):
                sink.sendall(data)
                if midway and (moved := moved + len(data)) > MIB:
                    midway = midway()
            sink.shutdown(socket.SHUT_WR)
        except OSError:
            pass


@pytest.mark.parametrize("way", ["mapping", "write, with the time put back"])
def test_a_change_that_leaves_the_size_and_time_fails_the_send(spawn, verbena, serve, tmp_path, way):
    path = make_file(tmp_path / "model", 64 * MIB)
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        memory[:4] = b"old!"
        before = path.stat()

        def change():
            if way == "mapping":
                memory[:4] = b"new!"
            else:
                os.pwrite(file.fileno(), b"new!", 0)
                os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
            listener.settimeout(DEADLINE_S)
            address = f"127.0.0.1:{listener.getsockname()[1]}"
            sender = spawn(*verbena.command("send", path, address, "--key-file", serve.key, *TCP))
            client, server = listener.accept()[0], socket.create_connection(tuple(serve.address.split(":")))
        threading.Thread(target=relay, args=(server.dup(), client.dup()), daemon=True).start()
        relay(client, server, change)
    assert sender.wait(DEADLINE_S) == 1 and "changed while it was being sent" in sender.output
    assert serve.names() == []


def test_a_folder_arrives_as_a_private_archive(verbena, serve, folder):
    assert verbena.json("send", ".", *serve.target, *TCP, cwd=folder)["name"] == "-run 42.tar"
    stored = serve.folder / "-run 42.tar"
    assert stored.stat().st_mode & 0o777 == 0o600
    with tarfile.open(stored) as archive:
        assert sorted(archive.getnames()) == ["-run 42", "-run 42/weights", "-run 42/zeros"]
        assert archive.extractfile("-run 42/weights").read() == (folder / "weights").read_bytes()


def test_a_folder_with_an_unreadable_file_is_not_stored(spawn, verbena, open_tmp):
    serve = Serve(spawn, verbena, open_tmp)
    (open_tmp / "run").mkdir(mode=0o755)
    (open_tmp / "run/secret").touch(mode=0)
    done = verbena.unprivileged()("send", open_tmp / "run", *serve.target, *TCP, status=1)
    assert "tar exited with status 2" in done.stderr and serve.names() == []


def test_a_folder_whose_tar_is_killed_is_not_stored(verbena, serve, folder, tmp_path):
    (tmp_path / "tar").write_text("#!/bin/sh\necho start; kill -9 $$\n")
    (tmp_path / "tar").chmod(0o755)
    said = verbena("send", folder, *serve.target, *TCP, env={"PATH": tmp_path}, status=1).stderr
    assert "tar was ended by signal 9" in said and serve.names() == []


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


def test_serve_removes_only_abandoned_parts(spawn, verbena, serve, tmp_path):
    def part(name, age_s):
        (path := serve.folder / f".verbena-part-{name}").write_text("half")
        os.utime(path, (time.time() - age_s,) * 2)
        return path

    with RawClient(serve.address).set_up(serve.key.read_bytes()) as client:
        assert client.offer_file(b"slow", 10) is None
        # The file that the first server is writing gets the name and age that it would have on NFS.
        fds = f"/proc/{serve.process.pid}/fd"
        (link,) = (f"{fds}/{fd}" for fd in os.listdir(fds) if os.readlink(f"{fds}/{fd}") in serve.open_files())
        run("ln", "-L", link, in_use := serve.folder / f".verbena-part-{'0' * 16}")
        os.utime(in_use, (0, 0))
        kept = [in_use, part("1" * 16, 60), part("0-notes", 86400)]
        abandoned = part("f" * 16, 3600)
        Serve(spawn, verbena, tmp_path)
        wait_until(lambda: not abandoned.exists(), "the part to go")
        assert serve.names() == sorted(path.name for path in kept)


def test_a_host_alone_means_the_default_port(spawn, verbena, serve, tmp_path):
    host = f"127.71.{os.getpid() >> 8 & 255}.{os.getpid() % 254 + 1}"
    key = ("--key-file", serve.key)
    spawn(*verbena.command("serve", "--listen", host, *key, "--dir", serve.folder)).wait_for_output(f"{host}:7471")
    verbena("send", make_file(tmp_path / "small", 10), host, *key, *TCP)
    verbena("probe", host, *key, *TCP, "--test", "latency", "--count", "1")
    assert serve.names() == ["small"]
