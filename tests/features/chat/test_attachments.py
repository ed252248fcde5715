"""The files that come with a message."""

import re
from pathlib import Path

import pytest

from pactive_core.adapter import Attachment, Refused
from support.ledger import wait_for
from support.secrets import GITHUB_KEY, leaks


def file(name, content=b"a log of the night", size=None):
    return Attachment(name, lambda most: content, size)


def never_fetched(most):
    raise AssertionError


def kept(root):
    return sorted(path.name for path in root.glob("attachments/*/*"))


def test_the_agent_is_given_each_file_under_a_safe_name(p, service, agent, root):
    files = file("../../ledger.jsonl"), file("$(id) 报告.pdf"), file(".bashrc"), file("Bashrc")
    service.say("", attachments=files)
    [handover] = wait_for(lambda: agent.received)
    paths = [*map(Path, re.findall(r"\[Attached, 18 bytes: (.+)\]", handover.prompt))]
    assert [path.name for path in paths] == ["ledger.jsonl", "_id_报告.pdf", "bashrc", "4-Bashrc"]
    assert {(str(path.parent), path.read_bytes()) for path in paths} == {
        (*handover.attachments, b"a log of the night")
    }
    assert "permissions" not in p.doctor().reasons


def gone(most):
    raise Refused("404")


@pytest.mark.parametrize(
    ("attachment", "why"),
    [
        (Attachment("film.mp4", never_fetched, 20_000_001), "20 MB in all"),
        (Attachment("film.mp4", lambda most: bytes(most + 1)), "20 MB in all"),
        (Attachment("old.txt", gone), "could not be fetched (404)"),
        (file("keys.txt", GITHUB_KEY.encode()), "holds a secret"),
        (file("dump.db", bytes(256 * 1024 - 10) + GITHUB_KEY.encode()), "holds a secret"),
    ],
)
def test_the_message_comes_without_a_file_that_is_not_kept(
    p, service, agent, root, attachment, why
):
    service.say("look", attachments=(attachment,))
    [handover] = wait_for(lambda: agent.received)
    assert re.search(rf"look\n.+ was not kept: .*{re.escape(why)}", handover.prompt)
    assert (kept(root), leaks(root, GITHUB_KEY)) == ([], {})


def test_nothing_is_fetched_for_a_turn_with_no_tools_or_an_unheard_sender(p, service, agent, root):
    p.sources.edit("phone", senders=["member"], confirm=True)
    for sender in "visitor", "member":
        service.say("look", sender, attachments=(Attachment("a.txt", never_fetched),))
    [handover] = wait_for(lambda: agent.received)
    assert ("a.txt cannot be read here" in handover.prompt, kept(root)) == (True, [])


@pytest.mark.parametrize("selector", ["text", "run", "assistant"])
def test_an_erasure_deletes_them(p, service, agent, root, selector):
    service.say("one", attachments=(file("first.txt", b"the night's first log"),))
    service.heard("first.txt")
    service.say("two", attachments=(file("second.txt"),))
    service.heard("second.txt")
    chosen = {"text": "night's first log", "run": agent.received[0].id, "assistant": "ops"}
    p.ledger.erase(confirm=True, **{selector: chosen[selector]})
    assert kept(root) == ([] if selector == "assistant" else ["second.txt"])


def test_a_long_name_of_wide_letters_fits_the_file_system(p, service, root):
    wide = "\U0001d400"
    assert service.say("", attachments=(file(f"{wide * 90}.{wide * 20}"),)) == "accepted"
    assert kept(root) == [f"{wide * 50}.{wide * 9}"]
