import tomllib

import pytest

from pactive_core import InvalidValue, Pactive

TASK = '[assistants.ops.tasks.job]\nprompt = "Do it"\n'
DAILY = f'{TASK}when = "@daily"\n'
JOB = "assistants.ops.tasks.job"
PROMPTS = [
    '"""a""" \\ \'\'\'"',
    "\nlead\n\ntrail \\\n",
    "cr\r\nlf\r",
    "\x1b[0m\x7f\t\x00",
    "早上好 🌅",
]
NAMES = ["a.b", 'say "hi"', "日报", "two words", "[x]=1"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('timezon = "UTC"', "unknown key timezon.*'timezone'"),
        ("policy.hourlylimt = 3", "policy.hourlylimt.*'hourlyLimit'"),
        ('assistants.ops.policy.hourlyLimit = "x"', "assistants.ops.policy.hourlyLimit: "),
        ('assistants.ops.target.comand = "cat"', "assistants.ops.target.comand.*'command'"),
        ("assistants.ops.enabled = 1", "assistants.ops.enabled: expected `bool`"),
        ('[[assistants]]\nname = "ops"', "assistants must be a table"),
        ("[tasks.job]", "Tasks go under their assistant"),
        (TASK, f"{JOB}: it lacks `when`"),
        (f'{TASK}wehn = "1h"', f"{JOB}.wehn.*'when'"),
        (f'{TASK}when = "often"', f"{JOB}.when: "),
        (f'{DAILY}tz = "Berlin"', f"{JOB}.tz: .*Europe/Berlin"),
        (f'{DAILY}grace = "5"', f"{JOB}.grace: "),
        (f'{DAILY}timeout = "long"', f"{JOB}.timeout: "),
        (f'{DAILY}until = "@daily"', f"{JOB}.until: "),
        (f"{DAILY}times = 0", f"{JOB}.times: "),
        (f"{DAILY}retries = -1", f"{JOB}.retries: "),
        (f'{DAILY}check = ""', f"{JOB}.check: "),
        (f'{DAILY}done = "true"\ncwd = "gone"', f"{JOB}.cwd: "),
        (f'{DAILY}done = "true"\nenvFile = "gone"', f"{JOB}.envFile: "),
        (DAILY.replace("Do it", " "), f"{JOB}.prompt: "),
        (f"{DAILY}tz = UTC", "not valid TOML.*line 4"),
    ],
)
def test_a_mistake_is_named_by_its_key(p, write, root, text, said):
    with pytest.raises(InvalidValue) as refusal:
        p.apply(write(text), confirm=True)
    refusal.match(f"(?s){said}")
    assert not root.exists()


def test_a_file_reads_the_same_as_windows_editors_save_it(p, write):
    text = '[assistants.ops.tasks.job]\nwhen = "@daily"\nprompt = """\nGrüße\nan alle"""\n'
    plain, file = p.plan(write(text)), write(text)
    file.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert p.plan(file) == plain
    for encoding in "utf-16", "cp1252":
        file.write_text(text, encoding=encoding)
        with pytest.raises(InvalidValue, match="not saved as UTF-8"):
            p.plan(file)


def test_an_export_plans_no_change_and_rebuilds_the_set_up(p, write, clock, tmp_path):
    clock.advance(0.123457)
    p.config.set("globalGuard.hourlyLimit", "none", confirm=True)
    for name, prompt in zip(NAMES, PROMPTS, strict=True):
        p.assistants.add(name, role=prompt, scope=f"{tmp_path}/*", confirm=True)
        p.assistants.bind(name, command=["echo", name, ""], cwd=tmp_path, confirm=True)
        p.config.set("policy.dailyCostLimit", "2.5", assistant=name, confirm=True)
        p.tasks.schedule(prompt, "every 90m", assistant=name, name=name, until="30d", grace="90s")
    p.tasks.schedule("Once", "10m", tz="Asia/Kolkata")
    p.tasks.schedule("Watch", "*/5 * * * *", times=2, check="test -e 'a b'", confirm=True)
    text = p.export().text
    tables = tomllib.loads(text)["assistants"]
    assert [tables[name]["tasks"][name]["prompt"] for name in NAMES] == PROMPTS
    clock.advance("1m")
    assert p.plan(write(text)).changes == ()
    fresh = Pactive(tmp_path / "fresh", clock=clock)
    fresh.apply(write(text), confirm=True)
    assert fresh.export().text == text


def test_the_commands_plan_apply_and_export(cli, write):
    write(DAILY)
    planned = cli.json("plan")
    assert [step["kind"] for step in planned["changes"]] == ["assistant", "task"]
    assert "--confirm" in cli("apply", code=2).stderr
    done = cli("apply", "--plan-id", planned["planId"], "--confirm")
    assert '+ task ops/job: prompt "Do it"' in done.stdout
    write(cli("export").stdout)
    assert cli("plan").stderr == "Nothing to change.\n"
