"""`send` with folders and several paths."""

import os
import pty
import random
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.relay import Relay
from support.transfer import Serve, make_file
from support.trees import describe, parts, visible_files, write_tree
from support.waiting import wait_until

MIB = 1 << 20
TCP = ("--transport", "tcp")


@pytest.fixture
def serve(spawn, verbena, tmp_path):
    return Serve(spawn, verbena, tmp_path)


def make_checkpoint(top):
    sizes = [0, 1, 4096, 256 << 10, (256 << 10) + 1, MIB - 4096, MIB, 3 * MIB + 7]
    names = ["with space", "-dash", "ü\n\x1b[2J", os.fsdecode(b"\xff\xfe"), "x" * 255, ".hidden"]
    write_tree(top, {f"shards/{size}": os.urandom(size) for size in sizes})
    write_tree(top, {f"odd/{name}/{name}": b"odd" for name in names})
    (top / "empty/inner").mkdir(parents=True)
    for name, target in {"latest": "shards/1", "outside": "/etc", "dangling": "../nowhere", "loop": "loop"}.items():
        (top / name).symlink_to(target)
    with (top / "sparse").open("wb") as file:
        file.seek(9 * MIB)
        file.write(b"island")
        file.truncate(20 * MIB)
    for name, mode in {"shards/1": 0o777, "shards/4096": 0o400, f"shards/{MIB}": 0o444, "shards": 0o555}.items():
        (top / name).chmod(mode)
    (top / "empty").chmod(0o1777)
    for number, path in enumerate(top.rglob("*")):
        os.utime(path, ns=(0, (number - 2) * 10**15 + 123_456_789), follow_symlinks=False)
    return top


@pytest.mark.parametrize("place", [None, "/dev/shm"])
def test_a_folder_arrives_as_it_is_and_is_not_sent_twice(spawn, verbena, place):
    with tempfile.TemporaryDirectory(dir=place) as name:
        (home := Path(name)).chmod(0o777)
        serve = Serve(spawn, verbena.unprivileged(), home)
        source = make_checkpoint(home / "run 42")
        expected = describe(source)
        first = verbena.json("send", ".", *serve.target, *TCP, cwd=source)
        assert describe(serve.folder / "run 42") == expected and serve.names() == ["run 42"]
        assert (serve.folder / "run 42").stat().st_mtime_ns == source.stat().st_mtime_ns
        assert (serve.folder / "run 42/sparse").stat().st_blocks * 512 < 5 * MIB
        total = sum(path.lstat().st_size for path in source.rglob("*") if path.is_file() and not path.is_symlink())
        assert (first["name"], first["files"], first["links"], first["folders"]) == ("run 42", 15, 4, 11)
        assert first["bytes"] + first["skipped_bytes"] == total and first["skipped_bytes"] > 15 * MIB

        # The folder that gets a new file is read-only at the server.
        (source / "shards").chmod(0o755)
        make_file(source / "shards/new", 10)
        (source / "shards").chmod(0o555)
        (source / "shards/0").chmod(0o700)
        again = verbena.json("send", f"{source}/", *serve.target, *TCP)
        assert (again["bytes"], again["skipped_bytes"], again["identical_files"]) == (10, total, 15)
        assert describe(serve.folder / "run 42") == describe(source)


def test_several_paths_arrive_side_by_side(verbena, serve, tmp_path):
    write_tree(tmp_path, {"a/one": b"1", "a/data/two": b"22", "b/one": b"other"})
    (tmp_path / "named").symlink_to("b/one")
    report = verbena.json("send", "a/one", *TCP, "a/data", "named", *serve.target, cwd=tmp_path)
    assert visible_files(serve.folder) == {"one": b"1", "data/two": b"22", "named": b"other"}
    assert (report["name"], report["names"], report["xxh3"]) == (None, ["one", "data", "named"], None)
    for words, paths in [("would both be 'one'", ["a/one", "b/one"]), ("one path", ["a", "b", "--name", "c"])]:
        assert words in verbena("send", *paths, *serve.target, cwd=tmp_path, status=2).stderr
    assert "HOST[:PORT] is required" in verbena("send", "a", cwd=tmp_path, status=2).stderr


def test_the_umask_of_the_server_guards_what_lands_in_its_folder(spawn, verbena, tmp_path):
    serve = Serve(spawn, verbena, tmp_path, prefix=["sh", "-c", 'umask 077 && exec "$@"', "sh"])
    (write_tree(tmp_path / "data", {"tool": b"x"}) / "tool").chmod(0o6775)
    verbena("send", tmp_path / "data", tmp_path / "data/tool", *serve.target, *TCP)
    modes = [(serve.folder / name).stat().st_mode & 0o7777 for name in ("data", "data/tool", "tool")]
    assert modes == [0o700, 0o775, 0o700]


def test_more_files_than_either_end_may_open(spawn, verbena, tmp_path):
    few = ["prlimit", "--nofile=100"]
    serve = Serve(spawn, verbena, tmp_path, prefix=few)
    pick = random.Random(1)
    files = {f"{pick.randrange(20)}/{pick.randrange(20)}/f{n}": pick.randbytes(pick.randrange(99)) for n in range(700)}
    source = write_tree(tmp_path / "data", files)
    subprocess.run([*few, *verbena.command("send", source, *serve.target, *TCP)], check=True, timeout=120)
    assert describe(serve.folder / "data") == describe(source)


def test_what_differs_is_replaced_only_when_asked_and_no_link_is_followed(verbena, serve, tmp_path):
    content = os.urandom(3 * MIB)
    source = write_tree(tmp_path / "data", {"sub/file": b"new", "big": content, "small": b"new", "fresh": b"new"})
    (source / "link").symlink_to("new")
    outside = write_tree(tmp_path / "outside", {"file": b"old"})
    copy = write_tree(serve.folder / "data", {"big": content[:-1] + bytes([content[-1] ^ 1])})
    for name, target in {"sub": outside, "small": outside / "file", "link": "old"}.items():
        (copy / name).symlink_to(target)
    before, untouched = describe(copy), describe(outside)

    said = verbena("send", source, *serve.target, *TCP, status=1).stderr
    assert said.count("--overwrite replaces it") == 4 and "4 paths were not stored" in said
    assert describe(copy) == before | {"fresh": describe(source)["fresh"]}
    verbena("send", source, *serve.target, *TCP, "--overwrite")
    assert describe(copy) == describe(source) and describe(outside) == untouched and parts(serve.folder) == []


def test_a_file_that_has_a_name_outside_is_not_touched(verbena, serve, tmp_path):
    source = write_tree(tmp_path / "data", {"file": b"same"})
    (source / "file").chmod(0o666)
    outside = write_tree(tmp_path / "outside", {"file": b"same"})
    os.link(outside / "file", serve.folder / "file")
    untouched = describe(outside)
    for options in (), ("--overwrite",):
        verbena("send", source / "file", *serve.target, *TCP, *options)
        assert describe(outside) == untouched


def test_a_folder_is_never_replaced_by_a_file(verbena, serve, tmp_path):
    write_tree(serve.folder, {"name/kept": b"kept"})
    said = verbena("send", make_file(tmp_path / "name", 1), *serve.target, *TCP, "--overwrite", status=1).stderr
    assert "a folder has that name" in said and visible_files(serve.folder) == {"name/kept": b"kept"}


def test_what_cannot_be_read_is_named_and_the_rest_arrives(spawn, verbena, open_tmp):
    serve = Serve(spawn, verbena, open_tmp)
    source = write_tree(open_tmp / "run", {"secret": b"s", "closed/file": b"c", "open": b"o"})
    (source / "secret").chmod(0)
    (source / "closed").chmod(0)
    os.mkfifo(source / "pipe")
    said = verbena.unprivileged()("send", source, *serve.target, *TCP, status=1).stderr
    assert len(re.findall(r"run/(secret|closed) was not stored: Permission denied", said)) == 2
    assert "run/pipe is left out" in said and visible_files(serve.folder) == {"run/open": b"o"}


def test_the_folder_of_the_server_is_not_sent_into_itself(spawn, verbena, tmp_path):
    serve = Serve(spawn, verbena, write_tree(tmp_path / "home", {"file": b"x"}))
    assert "store is left out" in verbena("send", tmp_path / "home", *serve.target, *TCP).stderr
    assert "the server's own folder" in verbena("send", serve.folder, *serve.target, *TCP, status=1).stderr
    assert sorted(visible_files(serve.folder)) == ["home/file", "home/key"]


@pytest.mark.parametrize("place", ["run/run", "run"])
def test_a_source_is_not_overwritten_by_its_own_copy(verbena, serve, place):
    files = {"f": b"outer", "run/f": b"inner"}
    source = write_tree(serve.folder / place, files)
    assert "would write over it" in verbena("send", source, *serve.target, *TCP, "--overwrite", status=1).stderr
    assert visible_files(source) == files


def test_one_bad_path_does_not_stop_the_others(verbena, serve, tmp_path):
    write_tree(tmp_path, {"good": b"x"})
    said = verbena("send", "absent", "good", *serve.target, *TCP, cwd=tmp_path, status=1).stderr
    assert "absent was not stored: No such file" in said and visible_files(serve.folder) == {"good": b"x"}


def test_a_client_that_leaves_a_read_only_folder_locks_no_other_out(spawn, verbena, open_tmp):
    serve = Serve(spawn, verbena.unprivileged(), open_tmp)
    first = write_tree(open_tmp / "first/data", {str(number): os.urandom(200_000) for number in range(40)})
    second = write_tree(open_tmp / "second/data", {"other": b"x"})
    for folder in (first, second):
        folder.chmod(0o555)
    with Relay(serve, hold_after=MIB) as relay:
        sending = spawn(*verbena.command("send", first, *relay.target))
        relay.wait_until_held()
        wait_until((serve.folder / "data").exists, "the folder")
        verbena("send", second, *serve.target, *TCP)
        assert (serve.folder / "data").stat().st_mode & 0o200
        sending.stop()


def test_a_terminal_gets_files_bytes_and_the_time_left(verbena, serve, tmp_path):
    paths = [make_file(tmp_path / name, 2 * MIB) for name in "ab"]
    ours, theirs = pty.openpty()
    subprocess.run(verbena.command("send", *paths, *serve.target), stderr=theirs, check=True, timeout=60)
    assert re.search(rb"\[#* *\] +\d+%  \d/2 files  [\d.]+ \w+ of 4 MiB  .*/s  \w+ left", os.read(ours, 4096))
    os.close(ours)
    os.close(theirs)
    assert verbena("send", *paths, *serve.target).stderr == ""
