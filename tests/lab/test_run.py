"""The eBPF program of `verbena run` loads and fires on this kernel. The suite `run` has each cause."""

import json


def test_a_refusal_is_seen_inside_the_kernel(verbena, tool, tmp_path):
    hold = tool("hold").unprivileged(memlock=65536).command("rxe0", "--mrs", 1, "--mr-bytes", 1 << 20)
    done = verbena("run", "--report", tmp_path / "report", "--", *hold, status=1)
    report = json.loads((tmp_path / "report").read_text())
    verdict = report["verdict"]
    assert (verdict["cause"], verdict["certainty"], verdict["device"]) == ("memlock", "shown", "rxe0"), done.stderr
    assert "pinning 1 MiB would pass its memlock limit of 64 KiB" in verdict["summary"]
    assert "kernel" in [each["source"] for each in report["evidence"]]
