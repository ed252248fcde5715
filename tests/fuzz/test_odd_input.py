"""Inputs that a parser must refuse in words, and that a short seeded search might not meet."""

import json
import os

import pytest

from pactive_adapters.hooks.events import reply_to
from pactive_adapters.hooks.variants import CLAUDE
from pactive_core import InvalidValue, Pactive
from pactive_core.adapter import environment
from support.secrets import TOKEN, all_bytes

TASK = '[assistants.ops.tasks.job]\nprompt = "Do it"\nwhen = "@daily"\ncheck = "true"\n'
TARGET = '[assistants.ops.target]\ncommand = "cat"\n'
FILES = {
    "assistants.ops.scope: a path cannot hold a NUL": 'assistants.ops.scope = "a\\u0000"',
    "assistants.ops.target: a path cannot hold a NUL": f'{TARGET}cwd = "~\\u0000"',
    "job.envFile: a path cannot hold a NUL": f'{TASK}envFile = "\\u0000"',
    "not valid TOML": f"{TASK}times = {'9' * 5000}",
    "job.times: the number is out of range": f"{TASK}times = 0x{'f' * 5000}",
    "options.a.0: the number is out of range": f"{TARGET}options.a = [nan]",
    "nested over 32 deep": f"{TARGET}options{'.a' * 200} = 1",
    "unknown key assistants.ops.target.options.continue": f"{TARGET}options.continue = true",
}


@pytest.mark.parametrize("said", FILES)
def test_what_toml_holds_and_the_ledger_cannot_is_refused(p, tmp_path, said):
    (tmp_path / "pactive.toml").write_text(FILES[said])
    with pytest.raises(InvalidValue, match=said):
        p.plan(tmp_path / "pactive.toml")


def test_export_leaves_out_a_target_with_a_null_in_its_options(p):
    p.assistants.bind("default", command="cat", options={"a": [{"b": None}]}, confirm=True)
    export = p.export()
    assert "cat" not in export.text
    assert ["the target of default is left out" in each for each in export.warnings] == [True]


@pytest.mark.parametrize("space", ["\xa0", "\u3000", "\u2028", "\x1f"])
def test_a_text_with_any_kind_of_space_is_erased_from_files(p, root, tmp_path, space):
    p.tasks.schedule("Report", "now")
    for file in (root / "daemon.log", report := tmp_path / "report"):
        file.write_text(f"the code{space}is tulip")
    p.as_agent(run_id=p.outbox.take().id, folder=tmp_path).artifacts.add(report)

    p.ledger.erase(text=f"code{space}is tulip", confirm=True)

    assert b"tulip" not in all_bytes(root)


def test_the_mask_and_a_command_read_the_same_values_from_an_env_file(p, tmp_path):
    (file := tmp_path / "env").write_bytes(f"DB_PASS='{TOKEN[:9]}\r{TOKEN[9:]}'".encode())
    p.assistants.bind("default", command="true", env_file=file, confirm=True)
    given = environment(p.assistants.get("default").target.command)["DB_PASS"]
    assert Pactive(p.state_dir, clock=p.now).tasks.schedule(given, "1h").prompt == "[DB_PASS]"


def test_a_duration_with_many_readings_is_refused_without_trying_each(p):
    """Trying each would take 2**160 steps."""
    with pytest.raises(InvalidValue, match="not a duration"):
        p.tasks.schedule("x", "1h", grace="1hand " * 160 + "!")


@pytest.fixture
def hook(root, monkeypatch):
    monkeypatch.setenv("PACTIVE_STATE_DIR", str(root))
    return lambda stdin: reply_to(CLAUDE, os.getpid(), stdin.encode(), lambda reply: None)


@pytest.mark.parametrize("stdin", ["", "[]", '{"\\ud83d": 1}', "[" * 5000], ids=range(4))
def test_a_hook_says_that_it_cannot_read_an_event(hook, stdin):
    with pytest.raises(InvalidValue, match="the host's event cannot be read"):
        hook(stdin)


def test_a_hook_ignores_an_event_that_it_does_not_know(hook):
    assert hook(json.dumps({"hook_event_name": "fault", "session_id": "chat"})) == b""


def test_a_hook_reads_an_event_with_half_a_character(hook, tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_ENTRYPOINT", "cli")
    monkeypatch.setenv("CLAUDE_ENV_FILE", str(tmp_path / "env"))
    event = {"hook_event_name": "SessionStart", "session_id": "chat\ud83d", "cwd": "/\ud83d"}
    assert b"UTF-8" not in hook(json.dumps(event))
    assert "chat\ufffd" in (tmp_path / "env").read_text()
