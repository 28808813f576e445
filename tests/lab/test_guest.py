"""The guest is what the other lab tests take it for."""

import json

from support.processes import run


def test_both_devices_are_active():
    links = json.loads(run("rdma", "-j", "link").stdout)
    assert {(link["ifname"], link["state"]) for link in links} == {("rxe0", "ACTIVE"), ("rxe1", "ACTIVE")}


def test_there_is_no_route_to_the_outside():
    routes = json.loads(run("ip", "-j", "-4", "route").stdout)
    assert {route["dst"] for route in routes} == {"198.51.100.0/24", "203.0.113.0/24"}


def test_hold_holds_what_it_is_asked_to(hold):
    def counts():
        return json.loads(run("rdma", "-j", "res", "show", "rxe1").stdout)[0]

    before = counts()
    hold("rxe1", threads=2, pds=2, cqs=3, qps=4, mrs=5, srqs=6)
    after = counts()
    added = {kind: after[kind] - before[kind] for kind in ("ctx", "pd", "cq", "qp", "mr", "srq") if kind in after}
    assert added == {"ctx": 1, "pd": 4, "cq": 6, "qp": 8, "mr": 10} | ({"srq": 12} if "srq" in after else {})
