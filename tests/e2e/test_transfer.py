"""serve, send and probe over TCP on loopback."""

import contextlib
import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import VERBENA
from support import transfer as wire
from support.processes import run
from support.secret import write_secret
from support.transfer import RawClient, Serve, make_file, make_key
from support.waiting import free_port, wait_until

MIB = 1 << 20
TCP = ("--transport", "tcp")


@pytest.fixture
def serve(spawn, verbena, tmp_path):
    return Serve(spawn, verbena, tmp_path)


@pytest.fixture
def small(tmp_path):
    return make_file(tmp_path / "small", 1000)


def start_endless_send(spawn, verbena, serve, *options):
    """A send that has begun, and that waits for more on its standard input."""
    command = verbena.command("send", "-", *serve.target, "--name", "endless", *options)
    sender = spawn(*command, stdin=subprocess.PIPE)
    sender.stdin.write(bytes(MIB))
    sender.stdin.flush()
    wait_until(serve.open_files, "the server to begin the file")
    return sender


@pytest.mark.parametrize("size", [0, 1, 32768, MIB, 9 * MIB + 1])
def test_a_file_arrives_identical(verbena, serve, tmp_path, size):
    path = make_file(tmp_path / "model ü.bin", size)
    report = verbena.json("send", path, *serve.target, *TCP)
    assert (serve.folder / path.name).read_bytes() == path.read_bytes()
    assert serve.names() == [path.name]
    counts = [report[name] for name in ("format", "bytes", "rdma_bytes", "copied_bytes", "tcp_bytes", "retries")]
    assert counts == [1, size, 0, 0, size, 0]
    assert report["downgrades"] == []
    assert size > 0 or report["xxh3"] == "2d06800538d394c2"


def test_without_a_rail_it_says_why_it_took_tcp(verbena, serve, small):
    options = (*serve.target, "--device", "absent")
    [downgrade] = verbena.json("send", small, *options)["downgrades"]
    assert (downgrade["side"], downgrade["reason"], downgrade["to"]) == ("sender", "no_device", "tcp")
    refused = verbena("send", small, *options, "--name", "other", "--transport", "verbs", status=1)
    assert "TCP is not allowed" in refused.stderr
    assert serve.names() == ["small"]


def test_memory_does_not_grow_with_the_file(spawn, verbena, serve, tmp_path):
    path = tmp_path / "large"
    path.write_bytes(bytes(128 * MIB))
    timed = run("/usr/bin/time", "-f", "%M", *verbena.command("send", path, *serve.target))
    status = open(f"/proc/{serve.process.pid}/status").read()
    assert int(timed.stderr.split()[-1]) < 100 * 1024
    assert int(status.split("VmHWM:")[1].split()[0]) < 100 * 1024
    assert (serve.folder / "large").stat().st_size == 128 * MIB
    (serve.folder / "large").unlink()


def test_nothing_is_overwritten_unless_asked_and_no_link_is_followed(verbena, serve, small, tmp_path):
    outside = make_file(tmp_path / "outside", 10)
    before = outside.read_bytes()
    (serve.folder / "small").symlink_to(outside)
    assert "--overwrite" in verbena("send", small, *serve.target, status=1).stderr
    small.chmod(0o600)
    verbena("send", small, *serve.target, "--overwrite")
    assert (serve.folder / "small").read_bytes() == small.read_bytes()
    assert (serve.folder / "small").lstat().st_mode == 0o100600
    assert outside.read_bytes() == before
    assert serve.names() == ["small"]


def test_of_two_clients_that_race_for_a_name_the_later_is_refused(spawn, verbena, serve, small):
    slow = start_endless_send(spawn, verbena, serve)
    assert serve.names() == []
    verbena("send", small, *serve.target, "--name", "endless")
    slow.stdin.close()
    assert slow.wait(60) == 1 and "exists already" in slow.output
    assert (serve.folder / "endless").read_bytes() == small.read_bytes()


def test_a_bad_frame_ends_its_own_connection_and_no_other(spawn, verbena, serve):
    bystander = start_endless_send(spawn, verbena, serve)
    oversized = wire.HEADER.pack(b"Vb", 2, wire.EAGER, 0, 0, 1 << 30, 0, 0, 0)
    for set_up, sent, words in [
        (False, b"GET / HTTP/1.0\r\n\r\n", b"does not speak"),
        (False, wire.frame(wire.HELLO, bytes(33), version=1), b"this program version 1: upgrade verbena here"),
        (False, wire.frame(wire.EAGER, b"early"), b"where HELLO was due"),
        (False, wire.frame(wire.HELLO, b"short"), b"malformed HELLO"),
        (True, oversized, b"oversized"),
        (True, wire.frame(wire.EAGER, message=7), b"out of order"),
    ]:
        with RawClient(serve.address) as client:
            if set_up:
                client.set_up(serve.key.read_bytes())
            client.socket.sendall(sent)
            assert words in client.read(wire.ABORT)
    with RawClient(serve.address) as client:
        client.set_up(serve.key.read_bytes()).send(bytes([2, 0, 0, 0]))
        assert "version 2" in client.reply()
    bystander.stdin.close()
    assert bystander.wait(60) == 0
    assert (serve.folder / "endless").read_bytes() == bytes(MIB)


def test_a_sender_that_dies_leaves_no_file(spawn, verbena, serve):
    start_endless_send(spawn, verbena, serve).kill()
    serve.process.wait_for_output("the peer was lost")
    wait_until(lambda: not serve.open_files(), "the file to be dropped")
    assert serve.names() == []


def test_a_sender_that_falls_silent_is_dropped(spawn, verbena, tmp_path):
    serve = Serve(spawn, verbena, tmp_path, "--timeout", "2s")
    sender = start_endless_send(spawn, verbena, serve)
    sender.send_signal(signal.SIGSTOP)
    serve.process.wait_for_output("nothing moved for 2s")
    sender.kill()
    wait_until(lambda: not serve.open_files(), "the file to be dropped")
    assert serve.names() == []


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_server_that_ends_leaves_no_file(spawn, verbena, serve, ending):
    sender = start_endless_send(spawn, verbena, serve, "--timeout", "10m")
    assert serve.process.stop(ending) == (0 if ending == signal.SIGTERM else -ending)
    assert sender.wait(60) == 1
    assert serve.names() == []


def test_an_idle_pipe_fails_the_send_by_its_timeout(spawn, verbena, serve):
    command = verbena.command("send", "-", *serve.target, "--name", "idle", "--timeout", "2s")
    sender = spawn(*command, stdin=subprocess.PIPE)
    assert sender.wait(60) == 1 and "nothing moved for 2s" in sender.output
    assert serve.names() == []


def test_a_server_that_hangs_fails_the_send_by_its_timeout(spawn, verbena, serve):
    sender = start_endless_send(spawn, verbena, serve, "--timeout", "2s")
    serve.process.send_signal(signal.SIGSTOP)
    # A sender that was already waiting for the server reads no more before it gives up.
    with contextlib.suppress(BrokenPipeError):
        sender.stdin.write(b"more")
        sender.stdin.close()
    assert sender.wait(60) == 1 and "nothing moved for 2s" in sender.output
    serve.process.send_signal(signal.SIGCONT)
    wait_until(lambda: not serve.open_files(), "the server to close the file")
    # If the last bytes were in its socket already, it may store them before it learns that the sender gave up.
    stored = {name: (serve.folder / name).read_bytes() for name in serve.names()}
    assert stored == {} or (stored == {"endless": bytes(MIB) + b"more"} and "outcome unknown" in sender.output)


def test_a_file_on_standard_input_is_sent_from_where_it_stands(verbena, serve, tmp_path):
    path = make_file(tmp_path / "file", MIB)
    with path.open("rb", buffering=0) as file:
        file.seek(1000)
        verbena("send", "-", *serve.target, "--name", "rest", stdin=file)
    assert (serve.folder / "rest").read_bytes() == path.read_bytes()[1000:]


@pytest.mark.parametrize("by_name", [True, False])
def test_a_file_that_is_cut_during_the_send_is_not_stored(spawn, verbena, serve, tmp_path, by_name):
    path = make_file(tmp_path / "file", 2 * MIB)

    def is_connecting():
        with contextlib.suppress(FileNotFoundError):
            return any(os.readlink(fd).startswith("socket:") for fd in Path(f"/proc/{sender.pid}/fd").iterdir())

    # The sender looks at the file before it connects, and reads it once the server has answered.
    serve.process.send_signal(signal.SIGSTOP)
    with path.open("rb") as file:
        command = verbena.command("send", path if by_name else "-", *serve.target, *TCP, "--name", "file")
        sender = spawn(*command, stdin=file)
    wait_until(is_connecting, "the sender to connect")
    os.truncate(path, MIB)
    serve.process.send_signal(signal.SIGCONT)
    assert sender.wait(60) == 1 and "changed while it was being sent" in sender.output
    assert serve.names() == []


def test_a_write_that_fails_gives_the_sender_its_cause(spawn, verbena, tmp_path, small):
    serve = Serve(spawn, verbena, tmp_path, prefix=["prlimit", f"--fsize={MIB}"])
    failed = verbena("send", "-", *serve.target, "--name", "big", input="x" * 8 * MIB, status=1)
    assert "File too large" in failed.stderr
    verbena("send", small, *serve.target)
    assert serve.names() == ["small"]


def test_several_clients_at_once_within_the_limit(spawn, verbena, tmp_path, small):
    serve = Serve(spawn, verbena, tmp_path)
    files = [make_file(tmp_path / f"part{i}", 2 * MIB + i) for i in range(6)]
    with ThreadPoolExecutor(len(files)) as pool:
        list(pool.map(lambda path: verbena("send", path, *serve.target), files))
    assert all((serve.folder / path.name).read_bytes() == path.read_bytes() for path in files)

    single = Serve(spawn, verbena, tmp_path, "--max-clients", "1")
    first = start_endless_send(spawn, verbena, single)
    assert "--max-clients" in verbena("send", small, *single.target, status=1).stderr
    first.stdin.close()
    assert first.wait(60) == 0


def test_keys_must_match_however_they_were_saved(verbena, serve, small, tmp_path):
    other = tmp_path / "other"
    write_secret(other, "another key of sixteen bytes")
    assert "keys differ" in verbena("send", small, serve.address, "--key-file", other, status=1).stderr
    assert "needs a key" in verbena("probe", serve.address, *TCP, status=1).stderr
    assert serve.names() == []
    key = serve.key.read_text()
    for copy in (f"\ufeff{key}\r\n", f" \t{key} \n\n", f"{key}\u00a0\n", f"{key}\r\n".encode("utf-16")):
        verbena("send", small, serve.address, "--key-file", write_secret(other, copy), "--overwrite")


def test_every_byte_of_a_binary_key_counts(verbena, spawn, tmp_path):
    key = bytes(range(32))
    server = spawn(verbena, "serve", "--listen", "127.0.0.1:0", "--key-file", write_secret(tmp_path / "key", key))
    address = server.wait_for_output(r"listening on (\S+)\n")[1]
    other = write_secret(tmp_path / "other", key + b" ")
    assert "keys differ" in verbena("probe", address, *TCP, "--key-file", other, status=1).stderr


def test_without_a_key_serve_answers_probes_on_loopback_only(spawn, verbena, tmp_path, small):
    assert "--key-file" in verbena("serve", "--listen", "127.0.0.1:0", "--dir", tmp_path, status=2).stderr
    assert "--key-file" in verbena("serve", "--listen", "0.0.0.0:0", status=2).stderr
    server = spawn(verbena, "serve", "--listen", "127.0.0.1:0", "--json")
    address = json.loads(server.wait_for_output(r"^\{.*\}")[0])["address"]
    verbena("probe", address, *TCP, "--count", "1")
    assert "without --dir" in verbena("send", small, address, status=1).stderr


def test_wrong_usage_exits_2_and_names_the_cause(verbena, tmp_path, small):
    address = f"127.0.0.1:{free_port()}"
    write_secret(tmp_path / "short", "short")
    for words, arguments in [
        ("16 bytes", ("send", small, address, "--key-file", tmp_path / "short")),
        ("No such file", ("send", tmp_path / "absent", address)),
        ("--name", ("send", "-", address)),
        ("cannot name a file", ("send", small, address, "--name", "../x")),
        ("--name is empty", ("send", small, address, "--name", "")),
        ("prefix '.verbena-part-' is reserved", ("send", small, address, "--name", ".verbena-part-1")),
        ("--duration must be above 0", ("probe", address, "--duration", "0")),
        ("the port must be", ("send", small, "127.0.0.1:port")),
        ("not an IP address", ("probe", address, "--source", "eth0")),
        ("size", ("probe", address, "--size", "0")),
        ("--count", ("probe", address, "--count", "0")),
        ("--traffic-class", ("probe", address, "--traffic-class", "256")),
        ("No such file", ("serve", "--listen", address, "--key-file", make_key(tmp_path), "--dir", tmp_path / "absent")),
    ]:
        assert words in verbena(*arguments, status=2).stderr
    assert "refused" in verbena("send", small, address, status=1).stderr


def test_probe_reports_what_it_moved(verbena, serve):
    options = ("probe", *serve.target, *TCP)
    bandwidth = verbena.json(*options, "--test", "bandwidth", "--size", "1MiB", "--count", "7")
    assert (bandwidth["bytes"], bandwidth["tcp_bytes"], bandwidth["path"]) == (7 * MIB, 7 * MIB, None)
    assert bandwidth["bytes_per_second"] == pytest.approx(7 * MIB / bandwidth["seconds"], rel=1e-3)
    latency = verbena.json(*options, "--test", "latency", "--count", "50")
    assert (latency["bytes"], latency["count"]) == (400, 50)
    assert 0 < latency["latency_us"]["min"] <= latency["latency_us"]["p50"] <= latency["latency_us"]["p99"]
    both = verbena.json(*options, "--duration", "20ms")
    assert [row["test"] for row in both["results"]] == ["bandwidth", "latency"]
    assert both["seconds"] >= 0.02 and both["latency_us"] == both["results"][1]["latency_us"]
    assert "--max-probe-size" in verbena(*options, "--test", "latency", "--size", "257MiB", status=1).stderr


def test_a_probe_of_a_rail_that_is_absent_does_not_pass_for_one_of_tcp(verbena, serve):
    options = ("probe", *serve.target, "--count", "1", "--device", "absent")
    assert "TCP is not allowed" in verbena(*options, status=1).stderr
    [downgrade] = verbena.json(*options, "--transport", "auto")["downgrades"]
    assert downgrade["reason"] == "no_device"


def test_probe_sweeps_sizes(verbena, serve):
    options = ("probe", *serve.target, *TCP, "--sweep", "--size", "100000", "--count", "3")
    rows = verbena.json(*options)["results"]
    sizes = [8, 32, 128, 512, 2048, 8192, 32768, 100000]
    assert [(row["size_bytes"], row["bytes"]) for row in rows] == [(size, 3 * size) for size in sizes * 2]
    assert verbena(*options).stdout.count("TCP") == len(rows)


def test_the_example_runs():
    assert "8388608 by" in run(VERBENA.parent / "examples/hello_transfer").stdout.replace(" bytes", "")
