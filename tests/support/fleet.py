"""Snapshots of many nodes, and a slow path to a server, for the tests of `fleet` and `pairwise`."""

import contextlib
import socket
import threading
import time
from html.parser import HTMLParser

HOSTILE_NAME = "<img src=x onerror=document.title=1>\"'&amp;"

# A probe does not time its first bytes, so slowing those would only lengthen the test.
WARM_UP_BYTES = 2 << 20


class Page(HTMLParser):
    """The tags, attributes and texts of a page."""

    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), [], []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes += attrs

    def handle_data(self, data):
        self.texts.append(data)


def _relay(source, sink, bytes_per_second):
    relayed = 0
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
            if (relayed := relayed + len(data)) > WARM_UP_BYTES:
                time.sleep(len(data) / bytes_per_second)
        sink.shutdown(socket.SHUT_WR)


def _relay_both_ways(client, port, bytes_per_second):
    with contextlib.suppress(OSError), client, socket.create_connection(("127.0.0.1", port)) as server:
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        back = threading.Thread(target=_relay, args=(server, client, bytes_per_second), daemon=True)
        back.start()
        _relay(client, server, bytes_per_second)
        back.join()


@contextlib.contextmanager
def slow_path(port, bytes_per_second):
    """Yields a loopback port that leads to `port` at that speed."""

    def accept_all():
        with contextlib.suppress(OSError):
            while True:
                client, _ = listener.accept()
                threading.Thread(target=_relay_both_ways, args=(client, port, bytes_per_second), daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept_all, daemon=True).start()
        try:
            yield listener.getsockname()[1]
        finally:
            listener.shutdown(socket.SHUT_RDWR)
