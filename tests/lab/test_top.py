"""`top` in a real terminal, on a real kernel."""

import pytest

from support.processes import run
from support.resources import counts_bytes
from support.tmux import Terminal


@pytest.mark.sets_link_down(order=1)
def test_top_shows_traffic_sorts_owners_names_a_leak_and_alarms(verbena, spawn, hold, tmp_path):
    hold("rxe0", name="queues", qps=40)
    hold("rxe1", name="leak\x1b[2J", mrs=300, leak=5)
    command = verbena.command("top", "--boot-grace", "0", "--timeout", "1m")
    terminal = Terminal(spawn, tmp_path / "tmux", command, size=(110, 30))
    terminal.wait_for(r"QP▼.*\n +\d+ queues .* rxe0 .* 40 ")
    terminal.press("Right", "Right", "Right")
    terminal.wait_for(r"MR▼.*\n +\d+ leak\\x1b\[2J .* rxe1 .* MiB +\+\d+")

    spawn(
        "sh",
        "-c",
        "rping -s -a 198.51.100.1 -p 7301 & until rping -c -a 198.51.100.1 -p 7301; do sleep 0.2; done",
    )
    unit = " ?[kMG]?b/s" if counts_bytes() else "k? p/s"
    terminal.wait_for(rf"^rxe0/1 +active +tx +[1-9][\d.]*{unit} ■")
    try:
        run("ip", "link", "set", "eth1", "down")
        terminal.wait_for(r"^rxe1/1 +down[\s\S]*^CRITICAL rxe1/1 link_down")
    finally:
        run("ip", "link", "set", "eth1", "up")
    terminal.wait_for(r"2 of 2 ports active  +\d{4}-")
