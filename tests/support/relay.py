"""A relay between one `send` and its server, which can read, hold up and edit their frames."""

import contextlib
import socket
import threading

from support.transfer import HEADER
from support.waiting import DEADLINE_S


class Relay:
    """`up` and `down` get each frame's header and body, and give the bytes to pass on.

    With `hold_after`, it passes on no more from the client after that many bytes, until `resume()`.
    """

    def __init__(self, server, up=bytes.__add__, down=bytes.__add__, hold_after=None):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
        self._sockets = [self._listener]
        self._held, self._resumed = threading.Event(), threading.Event()
        self.target = [f"127.0.0.1:{self._listener.getsockname()[1]}", *server.target[1:], "--transport", "tcp"]
        self.seen = bytearray()
        threading.Thread(target=self._accept, args=(server.address, up, down, hold_after), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for each in self._sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()
        self.resume()

    def wait_until_held(self):
        assert self._held.wait(DEADLINE_S)

    def resume(self):
        self._resumed.set()

    def _accept(self, address, up, down, hold_after):
        with contextlib.suppress(OSError):
            client, server = self._listener.accept()[0], socket.create_connection(tuple(address.split(":")))
            self._sockets += [client, server]
            for end in client, server:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._pump, args=(server, client, down, None), daemon=True).start()
            self._pump(client, server, up, hold_after)

    def _pump(self, source, sink, edit, hold_after):
        moved = 0
        with contextlib.suppress(OSError), source.makefile("rb") as frames:
            while len(header := frames.read(HEADER.size)) == HEADER.size:
                body = frames.read(HEADER.unpack(header)[5])
                self.seen += header + body
                sink.sendall(edit(header, body))
                if hold_after is not None and (moved := moved + len(body)) > hold_after:
                    self._held.set()
                    self._resumed.wait()
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_WR)
