"""The Grafana dashboard's queries, and a real Prometheus to put them to."""

import contextlib
import http.server
import json
import re
import threading
import urllib.parse

from support import REPO
from support.agent import Agent, fetch
from support.ascend import Ascend
from support.sysfs import node, port_path, write_tree
from support.waiting import free_port, wait_until

DASHBOARD = REPO / "packaging/grafana/verbena.json"
# As Grafana fills them in when "All" is chosen.
VARIABLES = {"$instance": ".*", "$device": ".*", "$__rate_interval": "1m"}


def _filled_in(query):
    return re.sub(r"\$\w+", lambda name: VARIABLES[name[0]], query)


def panel_query(title):
    (panel,) = [each for each in json.loads(DASHBOARD.read_text())["panels"] if each["title"] == title]
    return _filled_in(panel["targets"][0]["expr"])


def dashboard_queries():
    dashboard = json.loads(DASHBOARD.read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel.get("targets", [])]
    for variable in dashboard["templating"]["list"]:
        if found := re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]):
            queries.append(f"count by ({found[2]}) ({found[1]})")
    return [_filled_in(query) for query in queries]


class Prometheus:
    def __init__(self, spawn, folder, ports, jobs=("verbena",)):
        targets = [{"targets": [f"127.0.0.1:{port}" for port in ports]}]
        scrapes = [{"job_name": job, "scrape_interval": "1s", "static_configs": targets} for job in jobs]
        (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": scrapes}))
        self._address = f"127.0.0.1:{free_port()}"
        spawn("prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
              f"--web.listen-address={self._address}", cwd=folder)  # fmt: skip

    def wait_for_answer(self, query, may_be_empty=False):
        def answer():
            status, text = fetch(f"http://{self._address}/api/v1/query?query={urllib.parse.quote(query)}")
            assert status in (200, 503), f"{query}: {text}"
            return status == 200 and (json.loads(text)["data"]["result"] or may_be_empty)

        return wait_until(answer, f"an answer to {query}")


@contextlib.contextmanager
def serving(text):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(text)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@contextlib.contextmanager
def real_prometheus(verbena, spawn, folder, recorded):
    """Scrapes a running agent, and what a lab guest's agent served: only a kernel has resources to count."""
    root = write_tree(folder / "root", node(nics=2, roce=True) | {port_path("mlx5_1", "state"): "1: DOWN"})
    npus = Ascend(folder / "npus", cards=[1])  # For pause frames.
    agent = Agent(spawn, verbena, "--root", root, "--interval", "1s", *npus.options)
    with serving(recorded.read_bytes()) as port:
        yield Prometheus(spawn, folder, [agent.port, port])
