"""The examples in the manual of 0.1.0 still run, and a state root that it wrote opens whole."""

import json

import msgspec
import pytest

from faults.kept import known_part
from pactive_core import Pactive
from pactive_core.testing import ManualClock
from support import release
from support.manual import blocks, run_program, run_shell_examples

pytestmark = pytest.mark.slow

OPS = "pactive assistant add ops --confirm"
# What a page takes for granted.
SHELL_PAGES = {
    "README.md": "pactive tick",
    "docs/backup.md": "root=$PACTIVE_STATE_DIR; pactive schedule x --when 1h",
    "docs/config.md": "",
    "docs/costs.md": f"{OPS}; pactive export >pactive.toml",
    "docs/fleet.md": "",
    "docs/inbox.md": f"{OPS}; touch ~/model.env hook.env signal.env",
    "docs/ledger.md": "pactive schedule x --when 1h",
    "docs/memory.md": "",
    "docs/messages.md": f"{OPS}; pactive assistant add lead --confirm",
    "docs/running.md": "",
    "docs/scheduling.md": "",
    "docs/sessions.md": OPS,
    "docs/supervision.md": "touch ~/notify.env; pactive tick",
    "docs/targets.md": "mkdir -p ~/project",
}
# The kept ledgers have every event. This root has what lies beside a ledger: a snapshot, an index,
# a long answer and an artifact.
WRITE_A_ROOT = """
import os, sys, msgspec
from pactive_core import Pactive, __version__
from pactive_core.testing import ManualClock

assert __version__ == "0.1.0"
os.chdir(sys.argv[1])
p = Pactive("state", clock=(clock := ManualClock("2027-01-01T00:00:00Z")))
for number in range(100):
    p.tasks.schedule("x " * 1000, "every 30d", name=f"task-{number}")
p.tasks.schedule("Report", "every 1h", name="report")
clock.advance("1h")
run = p.outbox.take()
open("report.md", "w").write("All is well.")
p.artifacts.add("report.md", run=run.id)
p.outbox.answer(run.id, "long " * 50_000, usage={"totalTokens": 900, "cost": 0.25})
p.memory.note("Likes tea", slug="tea")
shown = p.tasks.list(), p.runs.list(), p.artifacts.list(), p.memory.list(), p.assistants.list()
print(msgspec.json.encode(shown).decode())
"""


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return release.check_out(tmp_path_factory.mktemp("release"))


def test_its_python_examples_run(old, tmp_path):
    pages = old / "README.md", *sorted(old.glob("docs/*.md"))
    programs = [program for page in pages for program in blocks(page, "python")]
    assert len(programs) == 13
    for number, program in enumerate(programs):
        (folder := tmp_path / str(number)).mkdir()
        run_program(program, folder)


@pytest.mark.parametrize("page", SHELL_PAGES)
def test_its_shell_examples_run(old, cli, page):
    run_shell_examples(cli, old / page, SHELL_PAGES[page])


def test_a_state_root_that_it_wrote_shows_the_same_and_goes_on(old, root):
    written = release.run_on(old, "-c", WRITE_A_ROOT, root.parent)
    assert written.returncode == 0, written.stderr
    before = json.loads(written.stdout)

    p = Pactive(root, clock=(clock := ManualClock("2027-01-01T01:00:00Z")))

    shown = p.tasks.list(), p.runs.list(), p.artifacts.list(), p.memory.list(), p.assistants.list()
    assert known_part(json.loads(msgspec.json.encode(shown)), before) == before
    assert p.runs.get("report").answer.split() == ["long"] * 50_000
    with open(p.artifacts.path("report.md")) as artifact:
        assert artifact.read() == "All is well."
    clock.advance("1h")
    assert (p.outbox.take().task_name, p.outbox.take()) == ("report", None)
    assert p.ledger.verify().findings == ()
