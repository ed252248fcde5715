"""Chat channels, and the rooms of tasks and notices, in a file."""

import tomllib

import pytest

from pactive_core import InvalidValue, Pactive
from pactive_core.features.inbox.events import Paired

TOKEN = "123456789:" + "Zq81xPl0vB7nTr5Kd3" * 2
TASK = '[assistants.ops.tasks.report]\nprompt = "Report"\nwhen = "every 1h"\nto = "{}"\n'
PHONE = """[assistants.ops]
enabled = true
[sources.phone]
assistant = "ops"
channel = "telegram"
envFile = "bot.env"
options.url = "http://127.0.0.1:9"
onlyRooms = [-1001]
allow = ["tools"]
"""


@pytest.fixture(autouse=True)
def _env_file(tmp_path):
    (tmp_path / "bot.env").write_text(f"TELEGRAM_BOT_TOKEN={TOKEN}\nWEBHOOK_TOKEN={TOKEN[10:]}\n")


def pair(p, source="phone"):
    """Records what the daemon does when the code arrives."""
    fields = {"source_id": p.sources.get(source).id, "sender": "7", "room": "77", "event_id": "e"}
    p._context.change(lambda change: change.record(Paired, **fields))


def warned(plan, words):
    return any(words in each for each in plan.warnings)


@pytest.mark.parametrize(
    "more", ['policy = "steer"', 'policy = "queue"\ncapture = "all"', 'decider = "true"']
)
def test_an_export_sets_up_the_same_chat_elsewhere_without_its_pairing(
    p, apply, write, clock, tmp_path, more
):
    apply(f'notify.to = "phone/-1001"\n{PHONE}{more}\n' + TASK.format("phone/-1001"))
    pair(p)
    export, first = p.export(), p.sources.get("phone")
    assert (first.only_rooms, first.allow) == (("-1001",), ("tools",))
    assert first.decider is None or first.decider.env_file is None
    assert TOKEN not in export.text
    assert "paired" not in tomllib.loads(export.text)["sources"]["phone"]
    assert warned(export, "the pairing of the source phone is left out")
    file = write(export.text, "export.toml")
    assert p.plan(file).changes == ()

    other = Pactive(tmp_path / "other", clock=clock)
    other.apply(file, confirm=True)
    second = other.sources.get("phone")
    assert (other.export().text, second.paired) == (export.text, {})
    assert (second.policy, second.capture) == (first.policy, first.capture)
    assert other.tasks.get("report").to == other.notify.list()[0].to == "phone/-1001"


def test_a_room_named_by_its_source_alone_waits_for_the_pairing(p, apply):
    text = f'notify.to = "phone"\n{PHONE}' + TASK.format("phone")
    assert warned(apply(text), "pactive source pair phone --confirm, and then apply again")
    assert (p.tasks.get("report").to, p.notify.list()) == (None, [])
    pair(p)
    done = apply(text)
    assert [step.after["to"] for step in done.changes] == ["phone/77"] * 2
    assert warned(done, "phone posts only under `pactive daemon`")


def test_an_edit_keeps_the_pairing_and_a_new_service_ends_it(p, apply):
    apply(PHONE + TASK.format("phone/77"))
    pair(p)
    [step] = apply(PHONE.replace(":9", ":19") + TASK.format("phone/77")).changes
    assert step.after == {"options": {"url": "http://127.0.0.1:19"}}
    assert p.sources.get("phone").paired == {"7": "77"}

    p.tasks.schedule("Other", "1h", name="other", to="phone", confirm=True)
    hook = '[assistants.ops]\n[sources.phone]\nchannel = "webhook"\nenvFile = "bot.env"\n'
    done = apply(hook)
    [step] = (each for each in done.changes if each.kind == "source")
    assert (step.before["channel"], step.after["channel"]) == ("telegram", "webhook")
    assert warned(done, "its owners must pair again")
    assert warned(done, "the answers and alerts of the task other wait")


def test_a_renamed_source_gets_its_declared_name_back_or_keeps_the_files_new_one(p, apply):
    def named(name):
        return (PHONE + TASK.format("phone/77")).replace("phone", name)

    apply(named("phone"))
    pair(p)
    first = p.sources.rename("phone", "mobile", confirm=True)
    assert apply(named("mobile")).changes == ()
    p.sources.rename("mobile", "cell", confirm=True)
    [step] = apply(named("mobile")).changes
    assert (step.before, step.after) == ({"name": "cell"}, {"name": "mobile"})
    assert [(each.id, each.paired) for each in p.sources.list()] == [(first.id, {"7": "77"})]
    assert "name" not in tomllib.loads(p.export().text)["sources"]["mobile"]

    assert warned(apply(named("new")), "run `pactive source rename` first")
    assert p.tasks.get("report").to == "new/77"
    p.sources.rename("new", "newer", confirm=True)
    apply("[assistants.ops]")
    assert p.sources.list() == []


def test_the_room_of_a_removed_source_is_left_out_of_an_export_and_put_back_by_apply(p, apply):
    apply(text := PHONE + TASK.format("phone/77"))
    p.sources.remove("phone", plan_id=p.sources.removal("phone").plan_id, confirm=True)
    export = p.export()
    assert "phone" not in export.text
    assert warned(export, "its source has gone")
    assert [step.kind for step in apply(text).changes] == ["source", "task"]
    assert "room-closed" not in p.status().reasons


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (TASK.format("phone/1"), "tasks.report.to: .*no source 'phone'"),
        ('notify.to = "phone/1"', "notify.to: .*no source 'phone'"),
        ('notify.cwd = "."', "notify: it lacks `command` or `to`"),
        ("[sources.ci]\n" + TASK.format("ci/1"), "report.to: .*a source that can post"),
        ('[sources.ci]\nchannel = "telegram"', "sources.ci: a channel needs an envFile"),
        ('[sources.ci]\noptions.url = "x"', "sources.ci.options: they are for a channel"),
        (PHONE.replace("telegram", "telgram"), "phone.channel: no channel 'telgram'"),
        (PHONE.replace("options.url", "options.ulr"), "phone.channel: .*no option 'ulr'"),
        (PHONE.replace("bot.env", "gone.env"), "phone.envFile: "),
        (PHONE + 'reply = "cat"', "sources.phone: .*takes no --reply"),
        (PHONE + 'paired."7" = "77"', "unknown key sources.phone.paired"),
    ],
)
def test_a_mistake_names_its_key(apply, text, error):
    with pytest.raises(InvalidValue, match=error):
        apply(text)
