"""`runlane serve`, as a user starts and stops it."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from urllib.parse import unquote

import pytest
from serve.apps import job, span

from runlane.engine.scan.pool import cores


@pytest.fixture
def large(write_log):
    """A log that is read by workers."""
    if cores() == 1:
        pytest.skip("no workers are started on one core")
    return write_log("large.jsonl", [json.dumps(job("otters", output="x " * 500)[0])] * 20_000)


def test_it_prints_one_address_and_listens_on_loopback_alone(command, logs):
    psutil = pytest.importorskip("psutil")

    app = command(logs, "--no-open", "--port", 0)

    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=\w{32}", app.url)
    assert len(app.runs()) == 2
    family = [started := psutil.Process(app.process.pid), *started.children()]
    listening = [each.laddr for process in family for each in process.net_connections() if each.status == "LISTEN"]
    assert listening == [("127.0.0.1", app.port)]


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM"])
def test_ctrl_c_ends_it_quietly_although_a_page_listens(command, logs, ending):
    number = getattr(signal, ending)
    app = command(logs, "--no-open", "--port", 0)
    app.runs(), app.get("/nowhere"), app.http.get("/")

    with app.http.stream("GET", "/events", params={"token": app.token}):
        app.process.send_signal(number)
        assert app.process.communicate(timeout=30) == ("", "")

    assert app.process.returncode == 128 + number


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_is_quiet_while_workers_start(command, large):
    psutil = pytest.importorskip("psutil")
    app = command(large, "--no-open", "--port", 0, "--no-cache", start_new_session=True)
    server = psutil.Process(app.process.pid)

    with ThreadPoolExecutor() as pool:
        asked = pool.submit(app.runs)
        while len(server.children()) < 3:  # two keep track of the others
            assert not wait([asked], 0.01).done
        os.killpg(server.pid, signal.SIGINT)

        assert app.process.communicate(timeout=30) == ("", "")


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_no_helper_process_outlasts_heavy_work_and_more_such_work_can_follow(command, large):
    psutil = pytest.importorskip("psutil")
    app = command(large, "--no-open", "--port", 0, "--no-cache")

    for ask in (app.runs, lambda: app.data("search", q="otters")["runs"]):
        assert len(ask()) == 1
        assert psutil.wait_procs(psutil.Process(app.process.pid).children(), timeout=60)[1] == []

    app.process.send_signal(signal.SIGINT)
    assert app.process.communicate(timeout=30) == ("", "")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a shell script")
def test_it_opens_a_browser_whose_command_line_has_no_token(command, logs, tmp_path, monkeypatch):
    (browser := tmp_path / "browser").write_text('#!/bin/sh\necho "$1"\n')
    browser.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(browser))

    app = command(logs, "--port", 0)

    opened = app.process.stdout.readline().strip()
    page = Path(unquote(opened.removeprefix("file://")))
    assert (app.token in opened, page.parent.stat().st_mode & 0o077) == (False, 0)
    assert f'content="0; url={app.url}"' in page.read_text()
    app.process.terminate()
    app.process.communicate()
    assert not page.exists()


def test_two_servers_find_a_port_each(command, logs):
    first, second = command(logs / "a", "--no-open"), command(logs / "b", "--no-open")

    assert [run["title"] for app in (first, second) for run in app.runs()] == ["otters", "beavers"]


def test_a_busy_port_gets_a_clear_message(cli, logs):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        done = cli("serve", logs, "--port", port, "--no-open")

    assert done.returncode == 2
    assert done.stderr.startswith(f"runlane: port {port} is in use\n  hint: ")


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["nowhere"], "no such file or folder"),
        (["-"], "only local files and folders"),
        (["logs", "--port", 70000], "is not a port"),
        (["logs", "--status", "fine"], "is not a status"),
        (["logs", "--where", "cost >"], "--where"),
        (["logs", "--tz", "Mars/Base"], "Mars/Base"),
        (["logs", "--format", "jsonl", "--prices", "none.json"], "none.json"),
        (["logs", "--otlp", "logs/a/agent.jsonl"], "cannot write"),
    ],
)
def test_what_can_never_work_is_refused_at_the_start(cli, logs, args, words):
    done = cli("serve", "--no-open", "--port", 0, *args)

    assert (done.returncode, done.stdout, words in done.stderr) == (2, "", True), done.stderr


def test_with_no_path_it_serves_the_usual_folders_and_says_which(command, write_log):
    write_log("runs/agent.jsonl", job("otters"))

    app = command("--no-open", "--port", 0, "--otlp", "runs/spans")
    app.export(span(1, 1, name="sent"))

    assert sorted(run["title"] for run in app.runs()) == ["otters", "sent"]
    assert app.kill()[1].splitlines() == [
        "runlane: reading runs",
        f"runlane: receiving spans into runs/spans; set OTEL_EXPORTER_OTLP_ENDPOINT={app.endpoint}",
    ]


def test_a_selection_picks_runs(command, logs):
    assert [run["title"] for run in command(logs, "--no-open", "--port", 0, "--grep", "dams").runs()] == ["beavers"]


def test_without_the_extra_it_says_how_to_get_it(logs):
    program = "import sys; sys.modules['uvicorn'] = None; from runlane.cli.main import run; run()"

    done = subprocess.run([sys.executable, "-c", program, "serve", logs], capture_output=True, text=True)

    assert (done.returncode, done.stdout) == (2, "")
    assert 'pip install ".[serve]"' in done.stderr
