"""What `status`, `check`, `metrics` and the agent each say of one host."""

from support.agent import Agent, Metrics
from support.waiting import wait_until

NO_GRACE = '[alarms]\nboot_grace = "0s"\n'


def problems(findings):
    """{(check, subject): status} of the findings that are problems."""
    return {(f["id"], f["subject"]): f["status"] for f in findings if f.get("problem")}


def roles(document):
    return {f"{d['name']}/{p['port']}": p["role"] for d in document["devices"] for p in d["ports"]}


def agreed_problems(verbena, *options, env=None):
    """The problems that `status`, `check` and `metrics` all name. Fails if they differ."""
    status = verbena.json("status", *options, env=env)
    check = verbena.json("check", "--window", "0", *options, status=(0, 1), env=env)
    found = problems(f for f in check["checks"] if f["blame"] != "caller")
    assert problems(status["findings"]) == found
    metrics = Metrics(verbena("metrics", *options).stdout)
    counted = {labels["check"] for labels, value in metrics.series("verbena_faults") if value > 0}
    assert counted == {check_id for check_id, _ in found}
    assert metrics.value("verbena_node_healthy") == ("fail" not in found.values())
    return found


def _device(subject, devices):
    name = subject.partition("/")[0]
    return name if name in devices else ""


def wait_for_same_alarms(spawn, verbena, *options):
    """Starts an agent, and waits until its alarms are the problems that `status` names. Gives their rules."""
    status = verbena.json("status", *options)
    findings, devices = status["findings"], {device["name"] for device in status["devices"]}
    wanted = sorted((f["alarm"], _device(f["subject"], devices)) for f in findings if f["problem"])
    agent = Agent(spawn, verbena, *options, config=NO_GRACE)
    agent.wait_for_samples()

    def firing():
        # Only a run of samples shows that a read keeps failing.
        return sorted((a["rule"], a["device"] or "") for a in agent.alarms() if a["rule"] != "source_stuck")

    wait_until(lambda: firing() == wanted, f"the alarms {wanted}")
    return {rule for rule, _ in wanted}
