"""The usage of a live turn is read from the host's saved conversation."""

import json
from datetime import UTC, datetime

import pytest

from pactive_adapters.hooks import files, usage
from pactive_core import Pactive
from support.drivers.claude import StandIn, run_of
from support.ledger import events


def reply(id, tokens):
    counts = {"input_tokens": tokens, "cache_read_input_tokens": 1000, "output_tokens": 1}
    line = {"timestamp": datetime.now(UTC).isoformat(), "message": {"id": id, "usage": counts}}
    return json.dumps(line).encode() + b"\n"


@pytest.mark.slow
def test_a_turn_whose_host_and_monitor_died_is_counted_once_by_another_session(root, cli, tmp_path):
    p, saved = Pactive(root), tmp_path / "one.jsonl"
    task = p.tasks.schedule("x", "now")
    with StandIn(cli) as host, saved.open("wb") as file:
        session = p.sessions.open_for_process(host.process.pid, "one", host="claude", cwd=".")
        file.write(reply("from-a-fast-clock", 500).replace(b'"20', b'"21', 1))
        file.flush()
        session.take()
        files.note_turn(str(root), session, str(saved))
        file.write(reply("a", 10) + b'\xff{"message": 7}\n' + reply("b", 20) + b'{"timestamp": "2')
        file.flush()
        usage.record(p, 1)
        assert not events(root, "late")

    for _ in range(2):
        usage.record(p, 1)
    p.tick()

    assert run_of(p, task).usage.total_tokens == 2032
