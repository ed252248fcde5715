"""The manual's examples run, its links resolve, and its tables name all that there is."""

import re
from pathlib import Path
from typing import get_args

import pytest

from pactive_adapters.bridge import protocol
from pactive_core.features.wiring import SCHEMA
from pactive_core.model.config import KEYS
from pactive_core.model.runs.guards import GUARDS
from support.manual import blocks, run_program

CHECKOUT = Path(__file__).parent.parent
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/**/*.md"))]
LINKING = [*PAGES, CHECKOUT / "BREAKING-CHANGES.md", *sorted(CHECKOUT.glob("examples/**/*.md"))]
EXAMPLES = {
    f"{page.relative_to(CHECKOUT)}-{number}": source
    for page in PAGES
    for number, source in enumerate(blocks(page, "python"))
}


def rows(page):
    """The cells of each table row of a reference page that starts with a name in backticks."""
    lines = (CHECKOUT / "docs" / "reference" / page).read_text("utf-8").splitlines()
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line[:3] == "| `"]


def names(cell):
    return re.findall("`(.+?)`", cell)


def prose(page):
    """The page's text without its code blocks, where a comment would look like a heading."""
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)


def anchors(page):
    """The anchors that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", LINKING, ids=lambda page: str(page.relative_to(CHECKOUT)))
def test_every_relative_link_and_anchor_resolves(page):
    links = re.findall(r"\]\((?!https?:)(.+?)\)", prose(page))
    assert [link for link in links if not resolves(link, page)] == []


@pytest.mark.parametrize("name", EXAMPLES)
@pytest.mark.slow
def test_a_python_example_runs(name, tmp_path):
    run_program(EXAMPLES[name], tmp_path)


def test_the_readmes_table_links_every_page():
    linked = re.findall(r"^\| \[.+?\]\((docs/.+?)\)", PAGES[0].read_text("utf-8"), re.M)
    assert set(PAGES[1:]) <= {CHECKOUT / link for link in linked}


def test_the_config_page_has_every_key_with_its_default(p):
    defaults = {names(row[0])[0]: row[1] for row in rows("config.md") if len(row) == 4}
    assert defaults.keys() == KEYS.keys()
    for setting in p.config.list():
        if not isinstance(setting.default, str):
            assert defaults[setting.key] == str(setting.default).lower()


def test_the_config_page_has_the_guards_in_their_order():
    listed = [(names(row[0])[0], row[2]) for row in rows("config.md") if len(row) == 3]
    assert listed == [(g.reason, "yes" if g.holds_run_by_hand else "no") for g in GUARDS]


def test_the_ledger_page_has_every_event_type_with_its_fields():
    shared = {"seq", "at", "actor", "runId", "assistantId", "taskId"}
    listed = {names(row[0])[0]: set(names(row[1])) - shared for row in rows("ledger.md")}
    actual = {
        event.__struct_config__.tag: set(event.__struct_encode_fields__) - shared
        for event in get_args(SCHEMA.events)
    }
    assert {tag: listed.get(tag) for tag in actual} == actual


def test_each_form_of_when_on_the_scheduling_page_has_the_kind_it_says(p):
    forms = [row for row in rows("scheduling.md") if row[0] in ("`once`", "`interval`", "`cron`")]
    assert forms
    for kind, examples, _ in forms:
        assert {p.tasks.schedule("x", when).kind for when in names(examples)} == {*names(kind)}


def test_the_tools_page_has_every_tool_with_its_arguments(p):
    listed = {names(row[0])[0]: names(row[1]) for row in rows("tools.md") if len(row) == 3}
    assert listed == {tool.name: list(tool.parameters["properties"]) for tool in p.tools.list()}


def test_the_bridge_page_has_every_message_of_a_host_with_its_fields():
    shared = {"id", "session"}
    listed = [(names(row[0])[0], set(names(row[1])) - shared) for row in rows("bridge.md")]
    for message in get_args(protocol.Message):
        fields = set(message.__struct_encode_fields__) - shared
        assert (message.__struct_config__.tag, fields) in listed
