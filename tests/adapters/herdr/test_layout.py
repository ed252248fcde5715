"""Where new panes go, and which words of a command line reach the host."""

import json

import pytest

from pactive_core import Pactive

pytestmark = pytest.mark.slow

UP = ("fleet", "up", "--host", "codex")


@pytest.fixture
def p(root):
    return Pactive(root)


def inside(fake, monkeypatch):
    monkeypatch.setenv("HERDR_PANE_ID", own := fake.new_pane())
    monkeypatch.setenv("HERDR_SOCKET_PATH", fake.socket)
    return own


def sizes(fake):
    rects = {pane: fake.pane(pane)["rect"] for pane in fake.panes()}
    return {pane: (rect["width"], rect["height"]) for pane, rect in rects.items()}


@pytest.mark.parametrize("from_a_pane", [False, True])
def test_eight_panes_share_a_tab_evenly(fake, fleet, p, monkeypatch, from_a_pane):
    if from_a_pane:
        inside(fake, monkeypatch)
    for number in range(7 - from_a_pane):
        p.assistants.add(f"a{number}", confirm=True)

    fleet.up(host="codex")

    assert list(sizes(fake).values()) == [(50, 30)] * 8


def test_a_persons_other_panes_are_not_split(fake, fleet, p, monkeypatch):
    own = inside(fake, monkeypatch)
    other = fake("pane", "split", own, "--direction", "right")["pane"]["pane_id"]
    p.assistants.add("web", confirm=True)

    fleet.up(host="codex")

    assert (sizes(fake)[other], sizes(fake)[own]) == ((100, 60), (100, 30))


@pytest.mark.parametrize("has_a_workspace", [False, True])
def test_the_word_after_tab_is_its_label_and_no_prompt(fake, fleet, cli, p, has_a_workspace):
    if has_a_workspace:
        p.assistants.add("day", confirm=True)
        fleet.up("day", host="codex")
    p.assistants.add("web", confirm=True)

    members = json.loads(cli(*UP, "--json", "--tab", "night", "--", "-m", "m").stdout)

    ids = [each["binding"]["paneId"] for each in members if each["status"] == "started"]
    panes = [fake.pane(each) for each in ids]
    assert [(pane["tab_label"], pane["front"]["argv"]) for pane in panes] == [
        ("night", ["codex", "-m", "m"])
    ] * 2
    assert panes[0]["tab_id"] == panes[1]["tab_id"]
    fake("pane", "close", ids[0])
    [back] = [each for each in fleet.ensure() if each.status == "started"]
    assert back.binding.tab_id == panes[0]["tab_id"]


@pytest.mark.parametrize(
    "line",
    [
        "fleet up stray",
        "fleet up --tab night stray -- --model m",
        "assistant bind ops --host pi --continue stray --confirm",
        "assistant bind ops stray --host pi --confirm -- --model m",
    ],
)
def test_a_word_before_the_dashes_is_refused(herdr, fleet, cli, p, line):
    assert "(stray). A host's arguments follow `--`" in cli(*line.split(), code=2).stderr
    assert (p.assistants.get("ops").target, herdr.changes()) == (None, [])
