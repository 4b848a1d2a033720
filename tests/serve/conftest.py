from contextlib import ExitStack

import pytest
from report.conftest import browser, serious_issues  # noqa: F401
from serve.apps import App, Command, job

import runlane
from runlane.serve import Server


@pytest.fixture
def serve():
    """serve(path, ...) starts the app in this process. Its `notices` are what the terminal would be told."""
    with ExitStack() as servers:

        def start(*paths, port=0, otlp=None, content=True, **reading):
            notices = []
            logs = runlane.load(*paths, notify=notices.append, **reading)
            server = servers.enter_context(Server(logs, port=port, otlp=otlp, content=content))
            app = servers.enter_context(App(server.url))
            app.notices, app.close = notices, server.close
            return app

        yield start


@pytest.fixture
def command(tmp_path, monkeypatch):
    """command(*args) starts `runlane serve` in tmp_path, for a user who has no agents' logs."""
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "HERMES_HOME", "XDG_DATA_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    started = []

    def start(*args, **popen):
        started.append(Command(*args, **popen))
        return started[-1]

    yield start
    for app in started:
        app.http.close()
        if app.process.returncode is None:
            app.kill()


@pytest.fixture
def logs(write_log):
    """A folder of two runs, each in a folder of its own."""
    write_log("logs/a/agent.jsonl", job("otters", args={"query": "Where do OTTERS sleep"}))
    return write_log("logs/b/agent.jsonl", job("beavers", at=60, args={"query": "dams"})).parent.parent


@pytest.fixture
def open_app(browser, serve, command):  # noqa: F811
    """open_app(url) gives a page. The test fails on a script's error, or a request to any other server.

    It takes `serve` and `command` so that its pages close before their servers do.
    """
    context = browser.new_context(viewport={"width": 1300, "height": 900})
    context.set_default_timeout(30_000)
    servers, faults = set(), []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("request", lambda sent: sent.url.split("/")[2] in servers or faults.append(sent.url))
    context.on("request", lambda sent: sent.headers.get("referer") and faults.append(sent.headers))

    def open_page(url):
        servers.add(url.split("/")[2])
        page = context.new_page()
        page.goto(url)
        return page

    yield open_page
    assert not context.cookies()
    context.close()
    assert not faults
