"""A running `verbena agent`, a reader of metric text, and a webhook receiver."""

import http.server
import json
import re
import signal
import tempfile
import threading
import urllib.error
import urllib.request
from pathlib import Path

from support.waiting import DEADLINE_S, wait_until

_SERIES = re.compile(r"(\w+)(?:\{(.*)\})? (\S+)")
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


def fetch(url, token=None, tls=None):
    """Returns the status and the text of a GET, whatever the status."""
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls)
    )
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    try:
        with opener.open(urllib.request.Request(url, headers=headers), timeout=DEADLINE_S) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def _unescape(text):
    return re.sub(r"\\(.)", lambda match: "\n" if match[1] == "n" else match[1], text)


def _has(fields, wanted):
    return all(str(fields.get(name)) == str(value) for name, value in wanted.items())


class Metrics:
    """Prometheus text, as (name, labels, value) in `rows`."""

    def __init__(self, text):
        self.text = text
        self.rows = []
        for line in text.split("\n"):
            if line and not line.startswith("#"):
                name, labels, value = _SERIES.fullmatch(line).groups()
                pairs = {key: _unescape(text) for key, text in _LABEL.findall(labels or "")}
                self.rows.append((name, pairs, float(value)))

    def series(self, name, **labels):
        return [(its, value) for each, its, value in self.rows if each == name and _has(its, labels)]

    def value(self, name, **labels):
        """The value of the one series that has these labels, or None."""
        found = self.series(name, **labels)
        assert len(found) <= 1, found
        return found[0][1] if found else None


class Agent:
    """Listens on a free port and samples every 100 ms, unless the options say otherwise."""

    def __init__(self, spawn, verbena, *options, config=None, token=None, tls=None, **popen):
        self._access = {"token": token, "tls": tls}
        words = list(options)
        for option, value in (("--listen", "127.0.0.1:0"), ("--interval", "100ms")):
            if option not in words and not re.search(rf"^{option[2:]} =", config or "", re.MULTILINE):
                words += [option, value]
        if config is not None:
            self._folder = tempfile.TemporaryDirectory(prefix="verbena-test-")
            self.config_file = Path(self._folder.name) / "verbena.toml"
            self.config_file.write_text(config)
            words += ["--config", self.config_file]
        self.process = spawn(*verbena.command("agent", *words), **popen)
        self.url, port = self.process.wait_for_output(r"listening on (https?://\S+:(\d+))$").groups()
        self.port = int(port)

    def get(self, path):
        status, text = fetch(self.url + path, **self._access)
        assert status == 200, f"{path}: {status} {text}"
        return text

    def json(self, path):
        return json.loads(self.get(path))

    def metrics(self):
        return Metrics(self.get("/metrics"))

    def wait_for_metrics(self, test, what="the metrics"):
        """Returns the first scrape that passes the test."""
        return wait_until(lambda: test(found := self.metrics()) and found, what)

    def wait_for_samples(self, count=3):
        """Returns a scrape from at least so many samples later."""
        name = "verbena_agent_samples_total"
        wanted = self.metrics().value(name) + count
        return self.wait_for_metrics(lambda metrics: metrics.value(name) >= wanted, "more samples")

    def alarms(self, rule=None, **fields):
        wanted = fields | ({"rule": rule} if rule else {})
        return [alarm for alarm in self.json("/api/alarms")["alarms"] if _has(alarm, wanted)]

    def wait_for_alarm(self, rule, **fields):
        return wait_until(lambda: self.alarms(rule, **fields), f"{rule} to fire for {fields}")[0]

    def wait_for_no_alarm(self, rule=None, **fields):
        wait_until(lambda: not self.alarms(rule, **fields), f"{rule} to resolve for {fields}")

    def reload(self, config=None):
        """Sends SIGHUP, and returns the line of the log that answers it."""
        if config is not None:
            self.config_file.write_text(config)

        def answers():
            return re.findall(r"^verbena: ((?:settings reloaded|reload refused).*)$", self.process.output, re.M)

        before = len(answers())
        self.process.send_signal(signal.SIGHUP)
        return wait_until(lambda: answers()[before:], "the reload")[0]


class Webhook:
    """Keeps the JSON of each POST that it accepts. Set `status` to make it refuse them."""

    def __init__(self, port=0, tls=None):
        self.status = 200
        self.accepted = []
        self.headers = []  # of every attempt
        receiver = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status = receiver.status
                receiver.headers.append(self.headers)
                if status == 200:
                    receiver.accepted.append(body)
                self.send_response(status)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = http.server.HTTPServer(("127.0.0.1", port), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}/hook"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def wait_for(self, count):
        """Returns (rule, device, state) of each accepted event, once there are so many."""
        wait_until(lambda: len(self.accepted) >= count, f"{count} events at the webhook")
        return [(event["rule"], event["device"], event["state"]) for event in self.accepted]
