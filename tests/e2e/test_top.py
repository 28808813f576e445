"""`top` in a real terminal, on a tree of files."""

import os
import re
import signal
import threading
import time

import pytest

from support.hang import hung
from support.sysfs import port_path, write_tree
from support.tmux import Terminal

COLOUR = re.compile(r"\x1b\[[0-9;]*3[0-7]m")


@pytest.fixture
def top(verbena, spawn, open_tmp, eight_nics):
    def start(*arguments, source=("--root", eight_nics), **options):
        command = verbena.command("top", *source, "--interval", "200ms", *arguments)
        return Terminal(spawn, open_tmp / "tmux", command, **options)

    return start


@pytest.fixture
def traffic(eight_nics):
    """mlx5_2 sends at 200 Gb/s, which is half of its link."""
    done = threading.Event()

    def send():
        while not done.wait(0.005):
            words = int(time.monotonic() * 200e9 / 32)
            write_tree(eight_nics, {port_path("mlx5_2", "counters/port_xmit_data"): words})

    sender = threading.Thread(target=send)
    sender.start()
    yield
    done.set()
    sender.join()


def test_eight_ports_fit_80x24_with_rates_bars_and_sparklines(top, traffic):
    terminal = top()
    screen = terminal.wait_for(r"^mlx5_2/1 +active +(19|20)\d Gb/s ■+·+ +0 b/s ·+ +[ _▁-▇]*[▁-▇]{3}")
    assert "8 of 8 ports active" in screen
    assert len(re.findall(r"^mlx5_\d/1 +active", screen, re.MULTILINE)) == 8
    assert screen.splitlines()[23].startswith("q quit")
    assert COLOUR.search(terminal.screen(escapes=True))


def test_it_is_readable_without_colour_or_unicode(top, traffic):
    terminal = top(env={"LC_ALL": "C", "NO_COLOR": "1"})
    assert terminal.wait_for(r"^mlx5_2/1 +active +\d+ Gb/s #+\.+ ").isascii()
    assert not COLOUR.search(terminal.screen(escapes=True))


def test_a_link_that_goes_down_alarms_with_a_remedy_and_resolves(top, eight_nics):
    terminal = top()
    terminal.wait_for("8 of 8 ports active")
    write_tree(eight_nics, {port_path("mlx5_5", "state"): "1: DOWN"})
    assert "7 of 8 ports active  1 alarm" in terminal.wait_for("CRITICAL mlx5_5/1 link_down")
    terminal.press("a")
    terminal.wait_for(r"Remedy: \w+")
    write_tree(eight_nics, {port_path("mlx5_5", "state"): "4: ACTIVE"})
    terminal.wait_for("None is firing")


def test_it_follows_the_size_of_the_terminal(top):
    terminal = top()
    terminal.wait_for(r"^PORT +STATE +TX")
    terminal.resize(140, 40)
    terminal.wait_for(r"^(?=.{140}$)PORT +STATE +RATE[\s\S]*^ +400 Gb/s rx")
    terminal.resize(30, 5)
    terminal.wait_for("Too small")
    terminal.resize(60, 12)
    terminal.press("Tab", "End")
    terminal.wait_for(r"^mlx5_7/1[\s\S]*-8 of 8")


def test_help_opens_and_closes_and_space_freezes(top):
    terminal = top()
    terminal.wait_for("^PORT")
    terminal.press("?")
    terminal.wait_for("sort the owners")
    terminal.press("Escape")
    terminal.wait_for("^PORT")
    terminal.press("Space")
    terminal.wait_for("FROZEN")


@pytest.mark.parametrize("ending", ["q", "C-c", signal.SIGTERM])
def test_it_gives_the_terminal_back(top, ending):
    terminal = top()
    terminal.wait_for("^PORT")
    if isinstance(ending, str):
        terminal.press(ending)
    else:
        os.kill(terminal.command_pid(), ending)
    assert "PORT" not in terminal.wait_for("^exit 0 icanon")


def test_a_hung_device_stops_neither_the_others_nor_the_keys(top, eight_nics, traffic):
    with hung(eight_nics / port_path("mlx5_0", "state")):
        terminal = top("--timeout", "1s")
        terminal.wait_for(r"^mlx5_0\S* +hung[\s\S]*^mlx5_2/1 +active +\d+ Gb/s")
        terminal.press("q")
        terminal.wait_for("^exit 0")


def test_a_snapshot_is_shown_as_it_was(top, verbena, eight_nics, open_tmp):
    write_tree(eight_nics, {"proc/sys/kernel/hostname": "gpu\x1b[31m7"})
    verbena("snapshot", "--root", eight_nics, "-o", open_tmp / "saved")
    top(source=("--from", open_tmp / "saved")).wait_for(r"^gpu\\x1b\[31m7  8 of 8 ports active")


def test_an_unknown_type_of_terminal_is_named(top):
    top(env={"TERM": "no-such-type"}).wait_for(r"type 'no-such-type'[\s\S]*^exit 2")


def test_without_a_terminal_it_points_to_once_which_prints_text(verbena, eight_nics):
    assert "--once" in verbena("top", "--root", eight_nics, status=2).stderr
    text = verbena("top", "--root", eight_nics, "--once").stdout
    assert "\x1b" not in text
    assert len(re.findall(r"^mlx5_\d/1 +active +tx", text, re.MULTILINE)) == 8


@pytest.mark.parametrize("interval, message", [("0", "at least 100ms"), ("soon", "--interval")])
def test_a_bad_interval_is_refused(verbena, interval, message):
    assert message in verbena("top", "--interval", interval, status=2).stderr
