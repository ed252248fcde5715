"""`pactive daemon` as a process, among others."""

import json
import signal
import subprocess

import pytest

from support.daemons import statuses
from support.ledger import PATIENCE, events, wait_for
from support.sessions import carry, talk
from support.turns import HANGS, RECORDS, alive, bind_shell, lines, started


def start_daemon(p, cli, *args, **options):
    before = p.status().last_tick_at
    daemon = cli.start("daemon", *args, **options)
    wait_for(lambda: p.status().last_tick_at != before)
    return daemon


def test_there_is_one_for_each_state_root_also_after_a_kill(p, cli, root, tmp_path):
    bind_shell(p, tmp_path, HANGS)
    first = start_daemon(p, cli)
    assert "a daemon already runs" in cli("daemon", code=1).stderr
    assert "daemon          running\n" in cli("status").stdout
    p.tasks.schedule("first", "now")
    orphans = started(tmp_path)

    first.kill()
    first.wait()
    status = cli.json("status", code=1)
    assert (status["daemonRunning"], status["reasons"]) == (False, ["carrier-died"])
    bind_shell(p, tmp_path, RECORDS)
    p.tasks.schedule("second", "now")
    start_daemon(p, cli)

    assert statuses(root, 2) == ["unknown", "ok"]
    assert (alive(orphans), lines(tmp_path / "received")) == ([], ["first", "second"])


@pytest.mark.slow
def test_beside_racing_ticks_and_a_session_each_prompt_goes_once(p, cli, root, tmp_path):
    for name in "abc":
        bind_shell(p, tmp_path, RECORDS, assistant=name)
    daemon = start_daemon(p, cli)
    prompts = [f"{name}{number}" for number in range(8) for name in "abc"]
    with p.sessions.open(cwd=tmp_path) as session:
        talk(session)
        p.tasks.schedule("for the session", "now")
        for prompt in prompts:
            p.tasks.schedule(prompt, "1s", assistant=prompt[0])
        wait_for(lambda: len(events(root, "outcome")) >= len(prompts) or cli.race(3, "tick"))
        assert statuses(root, len(prompts)) == ["ok"] * len(prompts)
        assert [carry(session), carry(session)] == ["for the session", None]

    assert sorted(lines(tmp_path / "received")) == sorted(prompts)
    assert (daemon.poll(), p.ledger.verify().ok) == (None, True)


@pytest.mark.slow
def test_sigterm_lets_a_short_turn_end_stops_a_long_one_and_starts_none(p, cli, root, tmp_path):
    waits = f"{RECORDS}; echo $$ >>pids; until [ -e go ]; do sleep 0.02; done"
    bind_shell(p, tmp_path, waits, assistant="short")
    bind_shell(p, tmp_path, HANGS, assistant="long")
    names = {"short": "short", "long": "long", "next": "short"}
    tasks = [p.tasks.schedule(text, "now", assistant=name) for text, name in names.items()]
    daemon = cli.start("daemon")
    agents = started(tmp_path, 3)

    daemon.terminate()
    (tmp_path / "go").touch()

    assert daemon.wait(PATIENCE) == 0
    assert alive(agents) == []
    runs = [p.runs.list(task=task.id)[0] for task in tasks]
    assert [run.status or run.state for run in runs] == ["ok", "interrupted", "waiting"]
    assert sorted(lines(tmp_path / "received")) == ["long", "short"]


def test_with_json_it_prints_what_it_appends(p, cli, root, tmp_path):
    bind_shell(p, tmp_path, RECORDS)
    p.tasks.schedule("x", "now")
    before = len(events(root))
    daemon = cli.start("daemon", "--json", stdout=subprocess.PIPE)
    assert statuses(root, 1) == ["ok"]

    daemon.terminate()

    printed = map(json.loads, daemon.communicate(timeout=PATIENCE)[0].splitlines())
    assert sorted(printed, key=lambda event: event["seq"]) == events(root)[before:]
    assert daemon.returncode == 0


def test_started_on_a_damaged_ledger_it_says_so_and_works_after_the_repair(p, cli, root, tmp_path):
    bind_shell(p, tmp_path, RECORDS)
    with open(root / "ledger.jsonl", "ab") as ledger:
        ledger.write(b"not an event\n")
    with open(log := tmp_path / "log", "wb") as stderr:
        daemon = cli.start("daemon", stderr=stderr)
    wait_for(lambda: lines(log))

    cli("ledger", "repair", "--confirm")
    p.resume()
    p.tasks.schedule("x", "now")

    assert statuses(root, 1) == ["ok"]
    daemon.send_signal(signal.SIGTERM)
    assert daemon.wait(PATIENCE) == 0
    complaint, answer = lines(log)
    assert complaint.startswith("error: ")
    assert "ledger repair" in complaint
    assert answer.endswith("answered: finished")
