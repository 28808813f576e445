"""Someone on the path of a `send` learns no content or name, and gets no wrong file stored."""

import contextlib
import os
import random
import socket
import subprocess

import pytest

from support.relay import Relay
from support.transfer import EAGER, HEADER, Serve
from support.trees import describe, visible_files, write_tree
from support.waiting import DEADLINE_S, wait_until

MIB = 1 << 20
TCP = ("--transport", "tcp")


@pytest.fixture
def serve(spawn, verbena, tmp_path):
    return Serve(spawn, verbena, tmp_path, "--allow-plaintext")


@pytest.fixture
def source(tmp_path):
    files = {"private-folder/private-name": b"private content", "private-model": b"private weights " * 200_000}
    top = write_tree(tmp_path / "private-run", files)
    (top / "link").symlink_to("private-target")
    return top


def test_a_reader_finds_no_content_or_name(verbena, serve, source):
    with Relay(serve) as relay:
        assert verbena.json("send", source, *relay.target)["encrypted"] is True
    assert len(relay.seen) > 3 * MIB and b"private" not in relay.seen
    # The same text does not look the same twice.
    blocks = [bytes(relay.seen[at : at + 16]) for at in range(0, len(relay.seen), 16)]
    assert len(blocks) - len(set(blocks)) < 200

    (source / "private-model").write_bytes(b"other")
    with Relay(serve) as relay:
        assert "private-model was not stored" in verbena("send", source, *relay.target, status=1).stderr
    assert b"private" not in relay.seen


def test_plaintext_needs_both_ends(spawn, verbena, serve, source, tmp_path):
    with Relay(serve) as relay:
        assert verbena.json("send", source, *relay.target, "--no-encrypt")["encrypted"] is False
    assert all(word in relay.seen for word in (b"private-name", b"private-target", b"private content"))
    assert describe(serve.folder / source.name) == describe(source)

    (home := tmp_path / "strict").mkdir()
    with Relay(strict := Serve(spawn, verbena, home)) as relay:
        assert "--allow-plaintext" in verbena("send", source, *relay.target, "--no-encrypt", status=1).stderr
    assert b"private" not in relay.seen and strict.names() == []


def test_a_relay_cannot_turn_encryption_off(verbena, serve, source):
    greeted = []

    def offer_no_cipher(header, body):
        # The ciphers follow the call's version, its service and the length of its record.
        if HEADER.unpack(header)[2] == EAGER and not greeted:
            greeted.append(body)
            body = body[:-44] + b"\1" + body[-43:]
        return header + body

    with Relay(serve, offer_no_cipher) as relay:
        assert "not offered" in verbena("send", source, *relay.target, status=1).stderr
    assert b"private" not in relay.seen and serve.names() == []


def flip(pick, header, body, earlier):
    at = pick.randrange(len(body))
    return header + body[:at] + bytes([body[at] ^ 1 << pick.randrange(8)]) + body[at + 1 :]


def drop_bytes(pick, header, body, earlier):
    return header + body[: pick.randrange(len(body))]


def drop_frame(pick, header, body, earlier):
    return b""


def repeat_frame(pick, header, body, earlier):
    return (header + body) * 2


def replay_content(pick, header, body, earlier):
    """The framing stays right, so only the seal can tell."""
    return header + (earlier + body[len(earlier) :])[: len(body)]


@pytest.mark.parametrize(
    "edit, options",
    [(edit, ()) for edit in (flip, drop_bytes, drop_frame, repeat_frame, replay_content)]
    + [(edit, ("--no-encrypt",)) for edit in (flip, replay_content)],
)
def test_no_edit_gets_a_wrong_file_stored(spawn, verbena, serve, tmp_path, edit, options):
    pick = random.Random(edit.__name__)
    source = write_tree(tmp_path / "run", {"model": pick.randbytes(5 * MIB), "config": b"small"})
    large = []

    def edit_the_third(header, body):
        if len(body) < 64 << 10:
            return header + body
        large.append(body)
        return edit(pick, header, body, large[1]) if len(large) == 3 else header + body

    with Relay(serve, edit_the_third) as relay:
        sender = spawn(*verbena.command("send", source, *relay.target, *options))
        wait_until(lambda: len(large) >= 3, "the edit")
        # After a drop both ends may wait for each other, until their timeout or the end of the relay.
        with contextlib.suppress(subprocess.TimeoutExpired):
            sender.wait(0.5 if edit in (drop_bytes, drop_frame) else DEADLINE_S)
    assert sender.wait(DEADLINE_S) == 1
    assert visible_files(serve.folder).items() <= {"run/config": b"small"}.items()
    verbena("send", source, *serve.target, *TCP)
    assert visible_files(serve.folder / "run") == visible_files(source)


def test_a_changed_answer_is_not_believed(verbena, serve, source):
    answers = []

    def edit_the_third(header, body):
        if HEADER.unpack(header)[2] == EAGER:
            answers.append(body)
            if len(answers) == 3:
                return flip(random.Random(1), header, body, None)
        return header + body

    with Relay(serve, down=edit_the_third) as relay:
        assert "changed on its way" in verbena("send", source, *relay.target, status=1).stderr


def test_a_recorded_send_cannot_be_played_again(verbena, serve, tmp_path):
    recording = []
    with Relay(serve, lambda header, body: recording.append(header + body) or header + body) as relay:
        verbena("send", "-", *relay.target, "--name", "file", input="content")
    os.unlink(serve.folder / "file")
    with socket.create_connection(tuple(serve.address.split(":"))) as player:
        player.sendall(b"".join(recording))
        serve.process.wait_for_output("keys differ")
    assert serve.names() == []
