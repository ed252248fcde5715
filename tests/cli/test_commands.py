"""Each command does its job, and its JSON has the promised keys."""

import json
import re
import subprocess

from support.ledger import events, unsealed, wait_for

ASSISTANT = {"id", "name", "enabled", "target", "tasks", "triggered", "nextDueAt"}
SETTING = {"key", "value", "default"}
TASK = {"id", "name", "assistantId", "kind", "when", "timezone", "nextDueAt", "prompt", "paused"}
RUN = {"id", "assistantId", "source", "taskId", "state", "status", "reason", "detail", "dueAt"}
RUN |= {"missed", "answer", "usage"}


def has(keys, found, **values):
    assert keys <= found.keys()
    assert {key: found[key] for key in values} == values
    return found


def test_an_assistant_keeps_its_id_from_add_to_rm(cli, live):
    def change(*args, **values):
        return has(ASSISTANT, cli.json("assistant", *args, "--confirm"), **values)

    added = change("add", "ops", "--title", "T", "--role", "R", "--scope", "/srv/*", enabled=False)
    has(ASSISTANT, added, title="T", role="R", scope="/srv/*", target=None, tasks=0, triggered=0)
    change("enable", "ops", enabled=True)
    change("disable", "ops", enabled=False)
    bound = change("bind", "ops", "--command", "tail -n 1")
    assert bound["target"]["command"]["argv"] == ["tail", "-n", "1"]
    change("unbind", "ops", target=None)
    change("rename", "ops", "运维", id=added["id"], name="运维")
    live.tasks.schedule("x", "2999-01-01T09:00+08:00", assistant="运维")
    shown = cli.json("assistant", "show", "运维")
    has(ASSISTANT, shown, tasks=1, nextDueAt="2999-01-01T01:00:00Z")
    assert cli.json("assistant", "ls") == [shown]
    change("rm", "运维", id=added["id"])
    assert (live.assistants.list(), live.tasks.list()) == ([], [])


def test_disable_says_which_tasks_still_run_and_how_to_pause_them(cli, ops):
    ops.tasks.schedule("x", "every 1h", assistant="ops", name="report")
    said = cli("assistant", "disable", "ops", "--confirm").stderr
    assert "report" in said
    assert "pactive pause --assistant ops" in said


def test_an_assistants_own_setting_leaves_the_roots_alone_and_can_be_unset(cli, ops):
    key, own = "policy.hourlyLimit", ("--assistant", "ops")
    has(SETTING, cli.json("config", "set", key, "6", *own, "--confirm"), value=6, default=15)
    assert cli("config", "get", key, *own).stdout == "6\n"
    has(SETTING, cli.json("config", "get", key), key=key, value=15)
    has(SETTING, cli.json("config", "unset", key, *own, "--confirm"), value=15)
    values = {has(SETTING, each)["key"]: each["value"] for each in cli.json("config", "get")}
    assert (values["globalGuard.hourlyLimit"], values["policy.quietHours"]) == (24, None)


def test_schedule_stores_every_option_and_edit_changes_only_what_is_given(cli, ops):
    options = "--assistant ops --name n --tz Asia/Tokyo --grace 5m --until 2999-01-01T09:00"
    options += " --times 3 --timeout 1m --priority -2 --urgent"
    task = cli.json("schedule", "-", "--when", "@daily", *options.split(), input="一\n二")
    has(TASK, task, prompt="一\n二", kind="cron", when="@daily", timezone="Asia/Tokyo", name="n")
    has(TASK, task, graceSeconds=300, until="2999-01-01T00:00:00Z", times=3, timeoutSeconds=60)
    has(TASK, task, priority=-2, urgent=True, paused=False)
    assert task["nextDueAt"].endswith("T15:00:00Z")

    edited = cli.json("edit", "n", "--prompt", "new", "--grace", "none")

    assert edited == {**task, "prompt": "new", "graceSeconds": None}
    assert cli.json("tasks", "--assistant", "ops") == [
        {**edited, "warnings": [], "understood": None}
    ]
    has(TASK, cli.json("cancel", "n"), id=task["id"])
    assert ops.tasks.list() == []


def test_a_prompt_may_start_with_a_dash_and_goes_to_the_assistant_in_the_environment(cli, ops):
    task = cli.json("schedule", "- one, --two", "--when", "1h", env={"PACTIVE_ASSISTANT": "ops"})
    has(TASK, task, prompt="- one, --two", assistantId=ops.assistants.get("ops").id)


def test_pause_and_resume_take_a_task_an_assistant_or_everything(cli, ops):
    task = ops.tasks.schedule("x", "every 1h", assistant="ops", name="n")
    for scope in ("n",), ("--assistant", "ops"), ("--all",):
        assert cli.json("pause", *scope)["paused"] is True
        assert ops.why(task.id).reason == "paused"
        assert cli.json("resume", *scope)["paused"] is False
        assert ops.why(task.id).reason == "not-due"


def test_approve_lets_a_proposed_task_run(cli, ops):
    agent = ops.as_agent(run_id="r-0000000000", assistant="ops")
    task = agent.tasks.schedule("x", "every 2h")
    assert task.proposed
    has(TASK, cli.json("approve", task.id, "--confirm"), id=task.id, proposed=False)


def test_when_gives_instants_in_utc_and_people_the_zone_they_asked_for(cli):
    args = "when", "30 2 * * *", "--from", "2027-03-13T12:00Z", "--count", "2"
    args += "--tz", "America/New_York"
    assert cli.json(*args) == ["2027-03-14T07:00:00Z", "2027-03-15T06:30:00Z"]
    assert cli(*args).stdout.startswith("Sun  2027-03-14 03:00 EDT (")


def test_a_tick_gives_the_events_it_appended_and_a_dry_run_appends_none(cli, ops, root):
    ops.tasks.schedule("hello", "now", assistant="ops")
    before = events(root)
    planned = cli.json("tick", "--dry-run")["events"]
    assert [event["type"] for event in planned] == ["triggered", "claimed"]
    assert events(root) == before

    ticked = cli.json("tick", "--assistant", "ops")

    appended = events(root)[len(before) :]
    assert ticked == {"protocol": "pactive/1", "events": appended, "warnings": []}
    assert ticked["events"][-1]["status"] == "ok"


def test_runs_are_listed_newest_first_and_filtered(cli, ops):
    done = ops.tasks.run(ops.tasks.schedule("hello", "1h", assistant="ops", name="n").id)
    ops.tasks.schedule("waits", "now")
    ops.tick()

    newest, oldest = cli.json("runs", "--since", "1h")

    has(RUN, newest, state="waiting", status=None, reason="no-target")
    has(RUN, oldest, id=done.id, state="closed", status="ok", answer="hello", source="task")
    for only in ("--assistant", "ops"), ("--task", "n"), ("--status", "ok"):
        assert cli.json("runs", *only) == [oldest]
    assert cli.json("runs", "--limit", "1") == [newest]
    has(RUN, cli.json("runs", "show", done.id), answer="hello", missed=0)


def test_a_retry_is_a_new_waiting_run_that_cancel_can_stop(cli, ops):
    done = ops.tasks.run(ops.tasks.schedule("hello", "1h", assistant="ops").id)
    again = has(RUN, cli.json("retry", done.id), state="waiting", retryOf=done.id)
    has(RUN, cli.json("cancel", again["id"]), id=again["id"], status="cancelled")


def test_run_prints_the_answer_and_exits_1_unless_it_went_well(cli, ops):
    ops.tasks.schedule("hello", "every 1h", assistant="ops", name="n")
    done = cli("run", "n")
    assert (done.stdout, done.stderr) == ("hello\n", "")

    ops.assistants.bind("ops", command="sh -c 'echo boom >&2; exit 3'", confirm=True)
    has(RUN, cli.json("run", "n", code=1), status="failed", reason="exit-3", detail="boom")

    ops.pause()
    held = cli("run", "n", code=1)
    assert held.stdout == ""
    assert "pactive resume --all" in held.stderr


def test_the_outbox_hands_a_run_out_once_and_takes_its_answer_or_failure(cli, live):
    live.config.set("policy.minIntervalSeconds", 0, confirm=True)
    first, _ = (live.tasks.schedule(text, "now") for text in ("one", "two"))

    taken = has({"id", "assistantId", "prompt"}, cli.json("outbox", "take"), taskId=first.id)

    assert re.fullmatch(r"\[pactive\] .*\n\none", taken["prompt"])
    assert cli.json("outbox", "take") is None
    assert [run["state"] for run in cli.json("outbox", "ls")] == ["in-flight", "waiting"]
    usage = "--usage", '{"totalTokens": 9}'
    answered = cli.json("outbox", "answer", taken["id"], "-", *usage, input="fine")
    assert has(RUN, answered, status="ok", answer="fine")["usage"]["totalTokens"] == 9
    failed = cli.json("outbox", "fail", live.outbox.take().id, "-1 is wrong")
    has(RUN, failed, status="failed", detail="-1 is wrong")


def test_log_prints_the_ledgers_own_lines_or_those_of_one_assistant(cli, ops, root):
    ops.tasks.schedule("x", "1h")
    assert cli("log", "--json").stdout.encode() == unsealed((root / "ledger.jsonl").read_bytes())
    lines = cli("log", "--assistant", "ops", "--since", "1h").stdout.splitlines()
    assert [line.split()[3] for line in lines] == ["assistantAdded", "assistantBound"]


def test_log_follow_prints_what_another_process_appends(cli, ops, tmp_path):
    seen = tmp_path / "seen"
    with seen.open("w") as file:
        follower = cli.start("log", "--follow", "--json", stdout=file, stderr=subprocess.DEVNULL)
    wait_for(lambda: "assistantBound" in seen.read_text())
    task = ops.tasks.schedule("x", "1h", assistant="ops")
    wait_for(lambda: task.id in seen.read_text())
    assert json.loads(seen.read_text().splitlines()[-1])["type"] == "scheduled"
    assert follower.poll() is None


def test_damage_stops_commands_until_verify_has_named_it_and_repair_has_run(cli, ops, root):
    ledger = root / "ledger.jsonl"
    assert "sound" in cli("ledger", "verify").stdout
    damaged = ledger.read_bytes() + b"rubbish\n"
    ledger.write_bytes(damaged)

    assert "line 4" in cli("tasks", code=1).stderr
    assert [fault["line"] for fault in cli.json("ledger", "verify", code=1)["findings"]] == [4]
    repaired = cli("ledger", "repair", "--confirm")

    assert "dropped line 4" in repaired.stdout
    assert "pactive resume --all" in repaired.stderr
    assert [path.read_bytes() for path in root.glob("*.damaged")] == [damaged]
    assert ops.ledger.verify().ok
