import json
import shlex
import shutil
import subprocess
import sys

import pytest

from runlane.record.locks import try_lock


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """What one real demo printed, and its folder."""
    home = tmp_path_factory.mktemp("demo")
    done = subprocess.run(
        [sys.executable, "-m", "runlane", "demo"], cwd=home, capture_output=True, text=True, check=True
    )
    return done, home / "runlane-demo"


@pytest.fixture
def folder(first, tmp_path):
    return shutil.copytree(first[1], tmp_path / "runlane-demo")


def test_the_killed_step_is_the_cause_and_the_retry_and_the_denial_are_apart(cli, first, folder):
    data = cli(folder, "--json").json
    found = [(each["kind"], each["lane"], each["path"]) for each in data["findings"]]

    assert data["verdict"] == "interrupted"
    assert found[0] == ("interrupted", "w3", ["analyse", "crunch", "run_sql"])
    assert sorted(found[1:]) == [
        ("denied", "w2", ["review", "buy_dataset"]),
        *[("recovered", "w1", ["research", "fetch"])] * 2,
    ]
    assert "w3: analyse > crunch > run_sql" in first[0].stdout
    assert "scripted" in first[0].stderr


def test_the_commands_that_it_suggests_work(cli, first, folder):
    commands = [shlex.split(line, comments=True)[1:] for line in first[0].stdout.partition("\nNext\n")[2].splitlines()]

    assert [command[0] for command in commands] == ["show", "serve", "tree", "gantt", "merge", "report"]
    assert [cli(*command).returncode for command in (commands[0], *commands[2:5])] == [0] * 4
    assert "CROSS JOIN" in cli(*commands[0]).stdout


def test_a_second_demo_behaves_alike_and_leaves_the_users_files_out_and_alone(cli, first, folder):
    mine = json.dumps({"ts": 2e9, "kind": "mine_failed"}) + "\n"
    (folder / "mine.jsonl").write_text(mine)

    data = cli("demo", "--json").json

    assert (data["verdict"], len(data["runs"]), data["events"]) == ("interrupted", 1, 19)
    assert (folder / "mine.jsonl").read_text() == mine
    (folder / "mine.jsonl").unlink()
    assert cli("diff", first[1], folder).returncode == 0


def test_a_folder_of_other_files_is_refused(cli, write_log, tmp_path):
    log = write_log("runs/w1.jsonl", [{"ts": 1}])

    for target in ("runs", log):
        done = cli("demo", target)
        assert (done.returncode, "name a new folder" in done.stderr) == (2, True)
    assert list((tmp_path / "runs").iterdir()) == [log]


def test_a_log_that_has_changed_since_is_not_replaced(cli, folder):
    (folder / "w2.jsonl").write_text('{"ts": 1, "kind": "mine"}\n')
    before = {path: path.read_bytes() for path in folder.iterdir()}

    done = cli("demo")

    assert (done.returncode, "w2.jsonl" in done.stderr) == (2, True)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_two_demos_do_not_share_a_folder(cli, folder):
    with open(folder / ".runlane-demo") as receipt:
        assert try_lock(receipt.fileno())
        assert "another demo is running" in cli("demo").stderr
