"""What is kept of a turn, how it is shown and followed, and how it is erased."""

import json
import os
import stat
import subprocess
import time

import pytest

from pactive_core import Answer, Limited, NotFound, PersonRequired, RunView
from pactive_core.adapter import Entry
from pactive_core.runtime.transcripts import files, writer
from support.ledger import wait_for
from support.secrets import all_bytes

KEY = "ghp_" + "a1B2c3D4e5" * 4
PEM = "-----BEGIN PRIVATE KEY-----\n" + "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC\n" * 2
WORDS = 'the "blue" plan'


def file_of(root, run):
    return root / "transcripts" / f"{run.id}.jsonl"


def said(p, run):
    return [(each.kind, each.text) for each in p.runs.report(run, transcript=True).transcript]


def everything_in(root):
    return all_bytes(root).decode(errors="replace")


def test_a_report_sums_up_all_the_turns_of_a_run(p, clock, host, work, tmp_path):
    def turn(handover):
        clock.advance("90s")
        handover.transcribe(Entry("model", "big"))
        handover.transcribe(Entry("call", "{}", "edit", (f"{tmp_path}/src/a.py", "/etc/b")))
        handover.transcribe(Entry("result", "denied", "edit", failed=len(host.got) == 1))
        return Limited("usage-limit", has_worked=True) if len(host.got) == 1 else None

    host.turn = turn
    run = work()
    clock.advance("1h")
    p.tick()

    report = p.runs.report(run)
    assert (report.status, report.duration_seconds, report.models) == ("ok", 180, ("big",))
    assert (report.tools, report.failed_calls) == ({"edit": 2}, 1)
    assert (report.files, report.transcript) == (("src/a.py", "/etc/b"), None)
    turns = [("prompt", each.prompt) for each in host.got]
    assert [e for e in said(p, run) if e[0] in ("prompt", "text")] == [*turns, ("text", "Done")]


def test_it_is_private_and_masked_also_where_an_entry_is_cut(p, root, host, work):
    long = "x " * (writer.ENTRY_CHARACTERS // 2 - 6) + KEY
    host.tells(Entry("call", f"echo {KEY}", KEY, (KEY,)), Entry("result", long + "\ud800"))

    run = work()

    assert KEY[:10] not in everything_in(root)
    assert p.runs.report(run, transcript=True).transcript[2].omitted == len(KEY) - 12 + 1
    paths = file_of(root, run), root / "transcripts"
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o600, 0o700]


def test_a_commands_output_is_masked_across_its_writes(p, root, work, tmp_path):
    p.add_secrets({"DEPLOY_SECRET": "first-Hq8x2\nsecond-Zp4k7"})
    parts = f"start\n{KEY[:9]}", f"{KEY[9:]}\n{PEM[:40]}", PEM[40:], "-----END PRIVATE KEY-----\n"
    script = 'for part; do printf %s "$part"; sleep 0.03; done; echo oops >&2'
    (tmp_path / "agent").write_text(
        f"set -- {' '.join(map(repr, parts))} 'first-Hq8x2\n' second-Zp4k7\n".replace("\\n", "\n")
        + script
    )
    p.assistants.bind("default", command=["sh", str(tmp_path / "agent")], confirm=True)

    _, *output, error = said(p, work())

    assert "".join(text for _, text in output) == "start\n[key]\n[private key]\n[DEPLOY_SECRET]"
    assert error == ("note", "oops\n")


def test_entries_get_brief_and_then_end(p, root, host, work, monkeypatch):
    monkeypatch.setattr(writer, "WHOLE_BYTES", 10_000)
    monkeypatch.setattr(writer, "MOST_BYTES", 20_000)
    host.tells(*[Entry("call", "x" * 5000, "bash")] * 100)

    report = p.runs.report(work(), transcript=True)

    assert [len(each.text) for each in report.transcript[1:5]] == [5000, 5000, 500, 500]
    assert (report.status, report.partial) == ("ok", True)
    assert file_of(root, report).stat().st_size < 21_000


def test_old_ones_go_and_then_the_oldest_that_do_not_fit(root, host, work, monkeypatch):
    host.tells(Entry("text", "x" * 10_000))
    runs = [work(str(number)) for number in range(4)]

    def left_after_a_day():
        os.utime(root / "last-sweep", (0, time.time() - 86401))
        file_of(root, work()).unlink()
        return [file_of(root, run).exists() for run in runs]

    for run, days in zip(runs, (31, 29, 2, 1), strict=True):
        os.utime(file_of(root, run), (0, time.time() - days * 86400))
    assert left_after_a_day() == [False, True, True, True]
    monkeypatch.setattr(files, "KEPT_BYTES", 25_000)
    assert left_after_a_day() == [False, False, True, True]


def test_one_that_cannot_be_written_fails_no_turn(root, host, work):
    (root / "transcripts").touch()
    host.tells(Entry("text", "Hello"))
    assert (work().status, host.got[0].conversation) == ("ok", None)


def test_a_torn_line_costs_no_other(p, root, host, work):
    def turn(handover):
        handover.transcribe(Entry("text", "one"))
        with file_of(root, handover).open("ab") as file:
            file.write(b'{"kind":"te')
        handover.transcribe(Entry("text", "two"))

    host.turn = turn
    assert said(p, work())[1:] == [("text", "one"), ("text", "two")]


@pytest.mark.parametrize("selector", ["text", "run", "assistant", "before"])
def test_an_erasure_takes_it_and_names_the_hosts_copy(p, root, clock, host, work, selector):
    halves = Entry("text", WORDS[:7]), Entry("text", WORDS[7:])
    host.tells(Entry("call", json.dumps({"say": WORDS}), "write", (WORDS,)), *halves)
    run = work()
    clock.advance("2d")
    p.assistants.add("ops", confirm=True)
    p.assistants.bind("ops", adapter="host", command="true", confirm=True)
    host.tells(Entry("text", "Nothing of it"))
    other = work("Other", assistant="ops")
    chosen = {selector: {"text": WORDS, "run": run.id, "assistant": "default"}.get(selector, "1d")}

    planned, done = p.ledger.erase(**chosen), p.ledger.erase(**chosen, confirm=True)

    assert planned.conversations == done.conversations
    assert [(c.run_id, c.host, c.id) for c in done.conversations] == [(run.id, "host", "talk-1")]
    assert not any(part in everything_in(root) for part in ("blue", '" plan'))
    assert len(said(p, run)) == (4 if selector == "text" else 0)
    assert said(p, other) == [("prompt", host.got[1].prompt), ("text", "Nothing of it")]


def test_an_erased_answer_goes_from_the_prompt_that_carried_it(p, root, host, work):
    p.assistants.add("ops", confirm=True)
    p.assistants.bind("ops", adapter="host", command="true", confirm=True)
    host.turn = lambda handover: Answer(WORDS)
    message = p.send("ops", "Which?", from_="default")
    p.tick()
    host.tells(Entry("text", "Noted"))
    told = work()
    assert "blue" in said(p, told)[0][1]

    erasure = p.ledger.erase(run=message.id, confirm=True)

    assert said(p, told) == [("prompt", "[erased]"), ("text", "Noted")]
    assert [each.run_id for each in erasure.conversations] == [message.id, told.id]
    assert "blue" not in everything_in(root)


def test_a_watcher_sees_each_entry_once_although_an_erasure_rewrites_them(p, host, work):
    seen, watchers = [], []

    def turn(handover):
        handover.transcribe(Entry("text", WORDS))
        watchers.append(p.runs.watch())
        seen.extend(next(watchers[0]) for _ in range(3))
        p.ledger.erase(text=WORDS, confirm=True)
        handover.transcribe(Entry("text", "More"))

    host.turn = turn
    work()

    shown = [e.state if isinstance(e, RunView) else e.text for e in (*seen, *watchers[0])]
    assert shown == ["in-flight", host.got[0].prompt, WORDS, "More", "closed"]
    with pytest.raises(NotFound, match="no run is open"):
        p.runs.watch()


def test_an_agent_gets_nothing_of_it(p, host, work):
    host.tells(Entry("call", "{}", "edit", ("plans",)))
    run, agent = work(), p.as_agent()

    assert (agent.runs.report(run).files, agent.runs.report(run).duration_seconds) == ((), 0)
    with pytest.raises(PersonRequired):
        agent.runs.report(run, transcript=True)
    with pytest.raises(PersonRequired):
        agent.runs.watch(run)


def start_a_turn(cli, live, script):
    live.assistants.bind("default", command=["sh", "-c", script], cwd=cli.folder, confirm=True)
    live.tasks.schedule("Go", "now")
    tick = cli.start("tick")
    wait_for(lambda: live.runs.list(status="in-flight"))
    return tick, cli.start("watch", stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_watch_prints_live_and_no_text_drives_the_terminal(cli, live):
    script = r"printf '\033]0;x\007\033[2Jfirst\r\n'; until [ -e go ]; do sleep .02; done; echo end"
    _, watch = start_a_turn(cli, live, script)

    first = next(line for line in watch.stdout if "first" in line)
    (cli.folder / "go").touch()

    assert first.endswith("  says    \\x1b]0;x\\x07\\x1b[2Jfirst\n")
    assert (watch.stdout.read().split()[1:], watch.wait()) == (["says", "end"], 0)
    assert watch.stderr.read().endswith("closed as ok\n")
    shown = cli("runs", "show", live.runs.list()[0].id, "--transcript").stdout
    assert first in shown
    assert "\ntime " in shown


@pytest.mark.slow
def test_watch_ends_when_the_tick_dies(cli, live):
    tick, watch = start_a_turn(cli, live, "echo begun; until [ -e go ]; do sleep .02; done")
    next(line for line in watch.stdout if "begun" in line)

    tick.kill()
    (cli.folder / "go").touch()

    assert watch.wait() == 1
    assert "has died" in watch.stderr.read()
