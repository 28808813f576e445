"""After a cut or a kill, the same `send` moves only what is missing."""

import os
import time

import pytest

from support.relay import Relay
from support.transfer import Serve
from support.trees import PART, describe, parts, visible_files, write_tree
from support.waiting import DEADLINE_S, wait_until

MIB = 1 << 20
SIZE = 24 * MIB
TCP = ("--transport", "tcp")


@pytest.fixture
def serve(spawn, verbena, tmp_path):
    return Serve(spawn, verbena, tmp_path, "--timeout", "10m")


@pytest.fixture
def source(tmp_path):
    return write_tree(tmp_path / "run", {"step 1/model": os.urandom(SIZE)})


def part_of_the_model(serve):
    """Once most of what the relay let through is in it."""

    def filled():
        found = parts(serve.folder / "run")
        return found and sum(map(any, zip(*[iter(found[0].read_bytes()[::4096])] * 256))) >= 10 and found[0]

    return wait_until(filled, "the part to fill")


def interrupt(spawn, verbena, serve, source, *options):
    with Relay(serve, hold_after=SIZE // 2) as relay:
        sender = spawn(*verbena.command("send", source, *relay.target, *options))
        relay.wait_until_held()
        part = part_of_the_model(serve)
    assert sender.wait(DEADLINE_S) == 1 and "The same command sends what is missing" in sender.output
    wait_until(lambda: not serve.open_files(), "the server to let go")
    return part


@pytest.mark.parametrize("ending", ["sender killed", "server killed", "silence"])
def test_only_what_is_missing_is_sent(spawn, verbena, serve, source, tmp_path, ending):
    with Relay(serve, hold_after=SIZE // 2) as relay:
        sender = spawn(*verbena.command("send", source, *relay.target))
        relay.wait_until_held()
        part_of_the_model(serve)
        if ending == "server killed":
            serve.process.kill()
            serve.process.wait()
            serve = Serve(spawn, verbena, tmp_path)
        sender.kill()
        if ending == "sender killed":
            relay.resume()
        assert visible_files(serve.folder) == {}
        report = verbena.json("send", source, *serve.target, *TCP)
    assert report["bytes"] + report["skipped_bytes"] == SIZE and report["skipped_bytes"] >= 8 * MIB
    assert describe(serve.folder / "run") == describe(source) and parts(serve.folder) == []


@pytest.mark.parametrize("change", ["part damaged", "source rewritten", "source shorter", "source with holes"])
def test_a_part_is_trusted_only_where_its_checksums_agree(spawn, verbena, serve, source, change):
    part = interrupt(spawn, verbena, serve, source)
    model = source / "step 1/model"
    times = model.stat()
    with (part if change == "part damaged" else model).open("r+b") as file:
        if change == "source shorter":
            file.truncate(3 * MIB + 1)
        elif change == "source with holes":
            file.truncate(3 * MIB)
            file.truncate(SIZE)
        else:
            file.seek(2 * MIB)
            file.write(b"changed!")
    os.utime(model, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert verbena.json("send", source, *serve.target, *TCP)["skipped_bytes"] > 2 * MIB
    assert describe(serve.folder / "run") == describe(source) and parts(serve.folder) == []


def test_the_old_file_stays_until_its_replacement_is_whole(spawn, verbena, serve, source):
    old = {"run/step 1/model": os.urandom(SIZE)}
    write_tree(serve.folder, old)
    interrupt(spawn, verbena, serve, source, "--overwrite")
    assert visible_files(serve.folder) == old
    assert verbena.json("send", source, *serve.target, *TCP, "--overwrite")["skipped_bytes"] >= 8 * MIB
    assert describe(serve.folder / "run") == describe(source)


def test_a_part_that_is_a_link_to_elsewhere_is_not_written(spawn, verbena, serve, source, tmp_path):
    part = interrupt(spawn, verbena, serve, source)
    outside = write_tree(tmp_path / "outside", {"file": b"untouched"}) / "file"
    for link in os.symlink, os.link:
        part.unlink()
        link(outside, part)
        verbena("send", source, *serve.target, *TCP)
        assert outside.read_bytes() == b"untouched"
        assert visible_files(serve.folder / "run") == visible_files(source)
        (serve.folder / "run/step 1/model").unlink()


def test_serve_removes_only_abandoned_parts(spawn, verbena, serve, source, tmp_path):
    def aged(path, seconds):
        path.touch()
        os.utime(path, (time.time() - seconds,) * 2)
        return path

    nested = interrupt(spawn, verbena, serve, source)
    gone = [aged(path, 4 * 86400) for path in parts(serve.folder)]
    assert nested in gone and len(gone) == 2
    gone += [aged(serve.folder / f"{PART}{'f' * 16}", 3600), aged(serve.folder / f"{PART}{'f' * 32}", 4 * 86400)]
    with Relay(serve, hold_after=2 * MIB) as relay:
        spawn(*verbena.command("send", source / "step 1/model", *relay.target))
        (in_use,) = wait_until(lambda: set(parts(serve.folder)) - set(gone), "the part of the model")
        relay.wait_until_held()
        kept = [aged(in_use, 9 * 86400)]
        for name, seconds in ("1" * 16, 60), ("1" * 32, 86400), ("0-notes", 9 * 86400):
            kept.append(aged(serve.folder / f"{PART}{name}", seconds))
        Serve(spawn, verbena, tmp_path)
        wait_until(lambda: not any(path.exists() for path in gone), "the parts to go")
        assert parts(serve.folder) == sorted(kept)
