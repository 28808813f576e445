"""A client of the agent's sealed exchange, written from docs/agent.md alone, and a relay that listens in."""

import contextlib
import ctypes
import hashlib
import json
import os
import socket
import threading

from support.agent import fetch

_TAG_BYTES = 16
_sodium = ctypes.CDLL("libsodium.so.23")


def _call(function, size, *arguments):
    result = ctypes.create_string_buffer(size)
    assert getattr(_sodium, function)(result, *arguments) == 0, function
    return result.raw


def _hash(*parts):
    return hashlib.sha512(b"".join(b"%d:%s" % (len(part), part) for part in parts)).digest()


def _multiply(scalar, point):
    return _call("crypto_scalarmult_ristretto255", 32, scalar, point)


class SealedCall:
    """Makes the handshake. `url` then asks for the target, and open() gives the status and text of its answer."""

    def __init__(self, agent_url, token, target):
        nonce, scalar = os.urandom(16), os.urandom(31) + b"\0"
        generator = _call("crypto_core_ristretto255_from_hash", 32, _hash(b"verbena 1 generator", token.encode(), nonce))
        share = _multiply(scalar, generator)
        answer = json.loads(fetch(f"{agent_url}/api/handshake?nonce={nonce.hex()}&share={share.hex()}")[1])
        theirs = bytes.fromhex(answer["share"])
        keys = _hash(b"verbena 1 keys", nonce, _multiply(scalar, theirs), share, theirs)
        self._reply_key = keys[32:]
        text, none = target.encode(), ctypes.c_ulonglong(0)
        sealed = _call(
            "crypto_aead_xchacha20poly1305_ietf_encrypt",
            len(text) + _TAG_BYTES,
            *(None, text, ctypes.c_ulonglong(len(text)), None, none, None, bytes(24), keys[:32]),
        )
        self.url = f"{agent_url}/api/sealed?ticket={answer['ticket']}&request={sealed.hex()}"

    def open(self, body):
        plain = _call(
            "crypto_aead_xchacha20poly1305_ietf_decrypt",
            len(body) - _TAG_BYTES,
            *(None, None, body, ctypes.c_ulonglong(len(body)), None, ctypes.c_ulonglong(0), bytes(24), self._reply_key),
        )
        return int(plain[:3]), plain[3:].decode()


@contextlib.contextmanager
def recording_relay(port):
    """Gives the address of a relay to a port on loopback, and the bytes that have passed it either way."""
    heard = bytearray()

    def pump(source, sink):
        with contextlib.suppress(OSError), source:
            while chunk := source.recv(65536):
                heard.extend(chunk)
                sink.sendall(chunk)
            sink.shutdown(socket.SHUT_WR)

    def accept(listener):
        with contextlib.suppress(OSError):
            while True:
                ends = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=pump, args=pair, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, args=(listener,), daemon=True).start()
        yield f"127.0.0.1:{listener.getsockname()[1]}", heard
        listener.shutdown(socket.SHUT_RDWR)
