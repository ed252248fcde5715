"""The ledgers under `tests/fixtures`, which every later version must open."""

import json
import re
from datetime import datetime
from pathlib import Path

import msgspec

from pactive_core import Answer, Pactive, Target

FOLDER = Path(__file__).parent.parent / "fixtures" / "ledgers"
PROJECT = "/srv/project"
"""The folder of their sessions."""

WORDING = {"warnings", "help", "nextAction", "steps", "path"}
"""Keys whose values any version may change, or that depend on where the root is."""


class Kept:
    def __init__(self, folder):
        self.folder = folder
        self.ledger = (folder / "ledger.jsonl").read_bytes()
        self.lines = [line + b"\n" for line in self.ledger.split(b"\n")[:-1]]
        self.mark = (folder / "mark").read_bytes()
        facts = json.loads((folder / "facts.json").read_bytes())
        self.end = datetime.fromisoformat(facts["end"])
        self.shown = facts["shown"]
        self.received = facts["received"]
        """Each word that reached an agent, with the line of its hand-over."""


def all_kept():
    """Oldest first."""
    return [Kept(folder) for folder in sorted(FOLDER.iterdir(), key=lambda each: int(each.name))]


def words_in(prompt):
    """Each text in these ledgers has a word of its own. Those that recur start `word-every`."""
    quoted_again = r"The message began: .*|what was last said(.+\n)+"
    return re.findall(r"word-[a-z-]+", re.sub(quoted_again, "", prompt))


class Obliging(Target):
    def __init__(self):
        self.words = []

    def deliver(self, handover):
        self.words += words_in(handover.prompt)
        return [Answer("done")]


def opened(root, clock, agent):
    return Pactive(root, clock=clock, adapters={"scripted": agent})


def shown_by(p):
    """What the library shows, as JSON."""
    assistants, tasks = p.assistants.list(), p.tasks.list()
    runs = p.runs.list(limit=None)
    holds = [p.why(each.id) for each in (*tasks, *runs)]
    settings = [
        {"assistant": name, "key": setting.key, "value": setting.value}
        for name in (None, *(each.name for each in assistants))
        for setting in p.config.list(assistant=name)
        if setting.set_on == ("assistant" if name else "root")
    ]
    shown = {
        "assistants": assistants,
        "tasks": tasks,
        "runs": runs,
        "why": [{"id": why.id, "reason": why.reason, "retryAt": why.retry_at} for why in holds],
        "config": sorted(settings, key=lambda each: (each["assistant"] or "", each["key"])),
        "notify": p.notify.list(),
        "sources": p.sources.list(),
        "memory": [p.memory.list(all=True, assistant=each.name) for each in assistants],
        "summaries": [p.summaries.log(assistant=each.name) for each in assistants],
        "focus": [p.focus.log(assistant=each.name) for each in assistants],
        "artifacts": p.artifacts.list(),
        "usage": p.usage(),
        "nextWake": p.next_wake(),
    }
    return _without_wording(json.loads(msgspec.json.encode(shown)))


def _without_wording(value):
    if isinstance(value, dict):
        return {key: _without_wording(each) for key, each in value.items() if key not in WORDING}
    return [_without_wording(each) for each in value] if isinstance(value, list) else value


def known_part(shown, like):
    """Without the keys that were added since."""
    if isinstance(shown, dict) and isinstance(like, dict):
        return {key: known_part(shown[key], like[key]) for key in like if key in shown}
    if isinstance(shown, list) and isinstance(like, list) and len(shown) == len(like):
        return list(map(known_part, shown, like))
    return shown
