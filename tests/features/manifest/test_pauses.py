"""A file can pause, and never resumes."""

import pytest

FILE = """{everything}
[assistants.ops]
enabled = true
target.command = "echo Done."
{assistant}
[assistants.ops.tasks.job]
prompt = "Go"
when = "now"
{task}
"""
RESUME = {
    "everything": lambda p: p.resume(),
    "assistant": lambda p: p.assistants.resume("ops"),
    "task": lambda p: p.tasks.resume("job"),
}


def text(level, line="paused = true"):
    return FILE.format(**dict.fromkeys(RESUME, "") | {level: line})


@pytest.mark.parametrize("level", RESUME)
def test_only_a_person_lifts_a_files_pause(p, apply, level):
    assert [step.kind for step in apply(text(level)).changes].count("pause") == 1
    assert apply(text(level)).changes == ()
    for line in "", "paused = false":
        done = apply(text(level, line))
        assert done.changes == ()
        assert ["stays paused" in each for each in done.warnings] == [True]
    p.tick()
    assert p.runs.list() == []
    RESUME[level](p)
    p.tick()
    assert [run.answer for run in p.runs.list()] == ["Done."]


@pytest.mark.parametrize("level", RESUME)
def test_a_file_that_still_says_so_pauses_again(p, apply, level):
    apply(text(level))
    paused = p.export()
    RESUME[level](p)
    assert p.export() != paused
    assert [(s.action, s.kind) for s in apply(text(level)).changes] == [("create", "pause")]
    assert p.export() == paused


def test_a_pause_with_an_end_is_not_exported_and_a_file_takes_its_end_away(p, apply, clock):
    apply(text("task", ""))
    p.tasks.pause("job", until="1h")
    exported = p.export()
    assert "paused" not in exported.text
    assert exported.warnings == ("the pause of job is left out, since it has an end",)
    assert apply(text("task", "")).warnings == ()
    assert [step.kind for step in apply(text("task")).changes] == ["pause"]
    clock.advance("2h")
    p.tick()
    assert p.runs.list() == []


def test_a_source_stays_paused_while_the_file_changes_it(p, apply):
    apply("[assistants.ops]\n[sources.ci]\npaused = true")
    done = apply('[assistants.ops]\n[sources.ci]\nassistant = "ops"')
    assert done.warnings[0].endswith("never resumes. Next: pactive source resume ci --confirm")
    assert (p.sources.get("ci").assistant, p.sources.get("ci").paused) == ("ops", True)


def test_a_plan_prints_each_pause(cli, write):
    write(FILE.format(**dict.fromkeys(RESUME, "paused = true")))
    pauses = [line for line in cli("plan").stdout.splitlines() if line.startswith("+ pause")]
    assert pauses == ["+ pause everything", "+ pause ops", "+ pause ops/job"]
