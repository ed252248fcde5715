"""Holds what the agents of a storm received against what its commands and its ledger said."""

import re
from collections import Counter, defaultdict
from itertools import pairwise

from support.turns import lines


def judge(storm, limits, after_scripts=()):
    """Returns the counts, in words."""
    p, folder = storm.p, storm.folder
    received = (folder / "received").read_text()
    given = [*_words_given(received)]
    runs = {run.id: run for run in p.runs.list(limit=None)}
    reached = {run_id for run_id, _, _ in given}

    twice = [word for word, times in Counter(word for _, _, word in given).items() if times > 1]
    assert not twice, f"sent twice: {twice}"
    for run_id, assistant, _ in given:
        assert runs[run_id].assistant == assistant, f"{run_id} went to {assistant}"
        assert runs[run_id].status in ("ok", "unknown"), runs[run_id]
    scripts = _judge_the_scripts(storm, dict(after_scripts), runs, {word for _, _, word in given})
    went_well = {run.id for run in runs.values() if run.status == "ok"} - scripts
    assert went_well <= reached, f"ok, and never sent: {went_well - reached}"
    assert all(runs[run_id].answer == f"answer to {run_id}" for run_id in went_well)
    assert storm.answered <= went_well, f"answers are gone: {storm.answered - went_well}"

    unsent = storm.accepted - {word for _, _, word in given}
    unknown = {run.id for run in runs.values() if run.status == "unknown"}
    lost = unsent - _words_of(p, unknown)
    assert not lost, f"lost without a trace: {lost}"
    posted, notes = lines(folder / "posted"), re.findall(r"to your message (r-\w+)", received)
    assert len(posted) == len(set(posted)), "a reply was posted twice"
    assert len(notes) == len(set(notes)), "the answer to a message was told twice"
    for name, limit in limits.items():
        assert sum(assistant == name for _, assistant, _ in given) <= limit, "over the limit"
    for path in folder.glob("turns-*"):
        for before, after in pairwise(line.split() for line in lines(path)):
            assert after[0] == "begins" or before[1] == after[1], f"{after[1]} met another turn"
    assert not (findings := p.ledger.verify().findings), findings
    assert "Traceback" not in (folder / "stderr").read_text()
    return (
        f"{len(storm.accepted)} prompts accepted, {len(given)} received, none twice;"
        f" {len(went_well)} runs ok, {len(unknown)} unknown,"
        f" of which {len(unknown - reached)} never arrived;"
        f" {len(posted)} replies posted and {len(notes)} answers told, none twice;"
        f" {len(scripts)} scripts ran, none twice"
    )


def _judge_the_scripts(storm, word_after, runs, words):
    """Return the runs of those that ran. The word after each that is `ok` counts as accepted."""
    ran = lines(storm.folder / "scripts")
    assert len(ran) == len(set(ran)), "a script ran twice"
    went_well = {runs[run_id].task_id for run_id in ran if runs[run_id].status == "ok"}
    owed = {word_after[task_id] for task_id in went_well}
    assert words & {*word_after.values()} <= owed, "a step followed no success"
    storm.accepted |= owed
    return set(ran)


def _words_given(received):
    """Yield each word with its run and assistant, but not where a thread's history quotes it."""
    texts = defaultdict(str)
    for run_id, assistant, text in (line.split(" ", 2) for line in received.splitlines()):
        texts[run_id, assistant] += f" {text}"
    for key, text in texts.items():
        for word in re.findall(r"word-\d+", re.sub(r"> #\d+ [^|]*\| word-\d+", "", text)):
            yield *key, word


def _words_of(p, run_ids):
    """The words that these runs were to carry."""
    triggers = [each for each in p.ledger.events(types="triggered") if each.run_id in run_ids]
    tasks = {each.task_id for each in triggers}
    scheduled = [each for each in p.ledger.events(types="scheduled") if each.task_id in tasks]
    return set(re.findall(r"word-\d+", str([*triggers, *scheduled])))
