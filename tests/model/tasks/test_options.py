"""Every listing of a task's options agrees with the one table."""

import tomllib

import pytest

from pactive_core import InvalidValue, RunSettings, TaskView
from pactive_core.model.events import tasks as events
from pactive_core.model.tasks.options import BINDING_SETTINGS, OPTIONS
from pactive_core.runtime.api.arguments import SettingOptions
from pactive_core.runtime.api.task_options import TaskOptions
from pactive_core.tools.table import TOOLS

SAMPLES = {
    "name": "report",
    "zone": "Asia/Tokyo",
    "time": "30d",
    "duration": "7m",
    "count": 3,
    "integer": 4,
    "switch": True,
    "command": "true",
    "access": "write",
    "model": "small",
    "tokens": "200k",
    "dollars": "$2",
    "path": "/",
    "place": True,
    "revision": "main",
    "notify": "trouble",
    "room": "chat/me",
    "json": {"chat": 7},
    "prompt-file": __file__,
}
IN_PLACE_OF_A_PROMPT = ("script", "prompt_file")
STORED = [option for option in OPTIONS if option.type in SAMPLES]


@pytest.fixture(autouse=True)
def _chat(p):
    p.sources.add("chat", reply="true", confirm=True)


def test_the_librarys_keywords_are_the_options():
    assert {*TaskOptions.__annotations__} == {option.name for option in OPTIONS}
    assert [*SettingOptions.__annotations__] == [option.name for option in BINDING_SETTINGS]


def test_each_field_of_the_stored_record_is_an_option_or_known_not_to_be():
    others = {"prompt", "when", "rule", "by_agent", "proposed", "chain_id", "origin", "tests"}
    others |= {
        "declarer",
        "room",
        "awaits",
        "settings",
        "person_asked",
        "after_check_in",
        "repeats",
    }
    fields = {*events.TaskSpec.__struct_fields__, *events.Checks.__struct_fields__}
    fields |= {*RunSettings.__struct_fields__, "in_place"}
    assert fields - others == {option.field for option in STORED} <= {*TaskView.__struct_fields__}


@pytest.mark.parametrize("option", STORED, ids=lambda option: option.name)
def test_an_option_changes_its_own_field_of_the_view_and_no_other(p, option):
    plain = p.tasks.schedule("x", "every 1h")
    edited = p.tasks.edit(plain, confirm=True, **{option.name: SAMPLES[option.type]})
    changed = {
        name for name in TaskView.__struct_fields__ if getattr(plain, name) != getattr(edited, name)
    }
    prompt = {"prompt"} if option.name in IN_PLACE_OF_A_PROMPT else set()
    assert changed - {"warnings", "understood"} == {option.field, *prompt}


def test_an_export_has_every_option_and_applies_as_no_change(p, tmp_path):
    (tmp_path / "env").write_text("A=b\n")
    left_out = ("in_place", *IN_PLACE_OF_A_PROMPT)
    given = {option.name: SAMPLES[option.type] for option in STORED if option.name not in left_out}
    p.tasks.schedule(
        "x", "every 1h", cwd=tmp_path, env_file=tmp_path / "env", confirm=True, **given
    )
    (file := tmp_path / "pactive.toml").write_text(p.export().text)
    entry = tomllib.loads(file.read_text())["assistants"]["default"]["tasks"]["report"]
    keys = [o.name.replace("_", "") for o in OPTIONS if o.name not in ("name", *left_out)]
    keys.sort(key=lambda key: key == "metadata")  # TOML has the tables last.
    assert [key.lower() for key in entry] == ["prompt", "when", *keys]
    assert p.plan(file).changes == ()


@pytest.mark.parametrize("option", OPTIONS, ids=lambda option: option.name)
def test_a_keyword_of_a_wrong_type_is_refused(p, option):
    with pytest.raises(InvalidValue, match=f"`{option.name}` takes"):
        p.tasks.schedule("x", "1h", **{option.name: object()})
    with pytest.raises(InvalidValue, match=f"`{option.name}` takes"):
        p.tasks.edit("x", **{option.name: object()})


def test_an_unknown_keyword_is_refused(p):
    with pytest.raises(TypeError, match="'urgnet'"):
        p.tasks.schedule("x", "1h", urgnet=True)


@pytest.mark.parametrize("name", ["pactive_schedule", "pactive_edit"])
def test_the_tools_offer_only_options_that_anyone_may_set(name):
    (tool,) = (tool for tool in TOOLS if tool.name == name)
    offered = tool.parameters["properties"].keys() - {"task", "prompt", "when"}
    assert offered <= {
        "timezone" if option.name == "tz" else option.name
        for option in OPTIONS
        if option.set_by == "anyone"
    }
