"""A running `verbena serve`, and a client written from docs/protocol.md alone."""

import contextlib
import hashlib
import hmac
import os
import socket
import struct

from support.secret import write_secret
from support.waiting import DEADLINE_S

HEADER = struct.Struct("<2sBBHHIQQQ")
HELLO, PROOF, PROPOSE, OFFER, VERDICT, EAGER = range(6)
ACK, FLUSH, CLOSE, ABORT = 11, 12, 16, 17


def make_key(folder):
    return write_secret(folder / "key", os.urandom(16).hex(), unprivileged=True)


def make_file(path, size):
    path.write_bytes(os.urandom(size))
    path.chmod(0o644)
    return path


class Serve:
    """Stores files in .folder. `prefix` is the words before the program's."""

    def __init__(self, spawn, program, home, *options, host="127.0.0.1", prefix=()):
        self.key = make_key(home)
        self.folder = home / "store"
        self.folder.mkdir(exist_ok=True)
        self.folder.chmod(0o777)
        own = ["--listen", f"{host}:0", "--key-file", self.key, "--dir", self.folder]
        self.process = spawn(*prefix, *program.command("serve", *own, *options))
        self.address = self.process.wait_for_output(r"listening on (\S+)\n")[1]
        self.target = [self.address, "--key-file", self.key]

    def names(self):
        return sorted(os.listdir(self.folder))

    def open_files(self):
        """What the server has open in its folder, named or not."""
        fds = f"/proc/{self.process.pid}/fd"
        links = []
        for fd in os.listdir(fds):
            with contextlib.suppress(FileNotFoundError):
                links.append(os.readlink(f"{fds}/{fd}"))
        return [link for link in links if link.startswith(f"{self.folder}/")]


def frame(kind, body=b"", message=0, offset=0, size=0, version=2):
    return HEADER.pack(b"Vb", version, kind, 0, 0, len(body), message, offset, size) + body


class RawClient:
    def __init__(self, address):
        host, _, port = address.rpartition(":")
        self.socket = socket.create_connection((host, int(port)), timeout=DEADLINE_S)
        self._reader = self.socket.makefile("rb")
        self._sent = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._reader.close()
        self.socket.close()

    def read(self, kind):
        """The body of the next frame, receipts apart, which must be of that kind."""
        while True:
            _, _, got, _, _, length, *_ = HEADER.unpack(self._reader.read(HEADER.size))
            body = self._reader.read(length)
            if got != ACK:
                assert got == kind, (got, body)
                return body

    def set_up(self, key):
        hello = b"\1" + os.urandom(32) + struct.pack("<Q", 0)
        self.socket.sendall(frame(HELLO, hello))
        hellos = hello + self.read(HELLO)

        def proof(role):
            return hmac.digest(key, b"verbena 2 %s proof" % role + hellos, hashlib.sha256)

        self.socket.sendall(frame(PROOF, proof(b"client")))
        assert self.read(PROOF) == proof(b"server")
        self.socket.sendall(frame(PROPOSE, bytes(11)))
        self.read(OFFER)
        return self

    def send(self, message):
        self.socket.sendall(frame(EAGER, message, self._sent))
        self._sent += 1

    def reply(self):
        """The message of a refusal, or None."""
        body = self.read(EAGER)
        return body[4:].decode(errors="replace") if body[0] else None
