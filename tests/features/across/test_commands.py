import json
import shlex
import subprocess
from pathlib import Path

import pytest

from pactive_core import Pactive
from support.agents import lift_limits
from support.cli import PACTIVE
from support.ledger import wait_for


@pytest.fixture
def p(root):
    """On the real clock, with the source `chat` for `default`."""
    pactive = Pactive(root)
    lift_limits(pactive)
    pactive.assistants.enable("default", confirm=True)
    pactive.sources.add("chat", assistant="default", confirm=True)
    return pactive


def test_lines_are_read_as_editors_save_them_and_a_bad_one_stops_no_other(p, cli):
    lines = [
        '\ufeff{"id": 1, "text": "部署", "extra": []}',
        "",
        "{oops",
        '{"id": "1", "text": "x"}',
    ]
    lines += [json.dumps({"text": "x" * 3_000_000}), '{"text": "last", "mention": null}']
    done = cli("inbox", "put", "chat", "--json", input="\r\n".join(lines), code=2)
    assert json.loads(done.stdout)["fates"] == [
        "accepted",
        "invalid",
        "repeated",
        "invalid",
        "accepted",
    ]
    assert "line 3: it is not JSON; line 5: it is over the limit" in done.stderr
    assert p.outbox.take().prompt.endswith("| 部署")


def test_an_event_is_taken_as_its_line_comes(p, cli):
    putting = cli.start("inbox", "put", "chat", stdin=subprocess.PIPE)
    putting.stdin.write(b'{"text": "first"}\n{"text": "sec')
    putting.stdin.flush()
    wait_for(lambda: p.sources.get("chat").accepted == 1)
    putting.communicate(b'ond"}\n')
    assert (putting.returncode, p.sources.get("chat").accepted) == (0, 2)


def test_a_source_from_its_options_to_its_removal(p, cli):
    options = "--sender", "a", "--sender", "b", "--allow", "memory,send", "--reply", "cat"
    assert cli.json("source", "edit", "chat", *options, "--confirm")["allow"] == ["memory", "send"]
    cli("inbox", "put", "chat", "-1 for that", "--sender", "c", code=1)
    edited = cli.json("source", "edit", "chat", "--sender", "", "--reply", "", "--confirm")
    assert (edited["senders"], edited["reply"], edited["allow"]) == ([], None, ["memory", "send"])
    cli("source", "edit", "chat", "--confirm", code=2)
    assert cli.json("source", "edit", "chat", "--reply", "none", "--confirm")["reply"] is None
    cli("inbox", "put", "chat", "-1 for that")
    assert cli("source", "ls").stdout.split() == ["chat", "default", "open", "1", "1", "1", "-"]

    shown = cli("source", "rm", "chat", code=2).stderr
    assert "1 waiting run" in shown
    cli(*shlex.split(shown.splitlines()[-1])[1:])
    assert p.sources.list() == []


def test_an_agent_remembers_and_hands_in_a_file_from_its_shell(p, cli):
    script = """echo report >out.txt; $0 artifact add out.txt && $0 memory note 'It went well' &&
        $0 summary set Reported --if-rev 0 && echo Done"""
    p.assistants.bind(
        "default", command=["sh", "-c", script, PACTIVE], cwd=cli.folder, confirm=True
    )
    run_id = cli.json("send", "default", "Report")["id"]
    p.tick()
    assert cli("runs").stdout.endswith("[out.txt] Done\n")
    assert Path(cli("artifact", "path", "out.txt").stdout.strip()).read_text() == "report\n"
    assert cli("memory", "ls").stdout.split()[:2] == ["it-went-well", "owner"]
    assert f"by {run_id}" in cli("summary", "show").stdout
