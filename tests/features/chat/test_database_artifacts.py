"""A chat on one machine posts the files of a turn that another machine took."""

import pytest

from pactive_core import Pactive
from support.ledger import wait_for


@pytest.mark.slow
def test_an_artifact_from_another_machine_follows_its_answer(
    database, service, env_file, start_daemon, tmp_path, monkeypatch
):
    chat, worker = (Pactive(tmp_path / each, database=database) for each in ("chat", "worker"))
    chat.assistants.add("ops", confirm=True)
    chat.assistants.enable("ops", confirm=True)
    chat.config.set("policy.debounceSeconds", 0, confirm=True)
    channel = {"channel": "memory", "env_file": env_file, "options": {"url": service.url}}
    chat.sources.add("phone", assistant="ops", confirm=True, **channel)
    start_daemon(chat)
    service.say(f"/pair {chat.sources.pair('phone', confirm=True).code}")
    service.heard("You are now an owner")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chart.png").write_bytes(b"\x89PNG")

    service.say("report")
    taken = wait_for(worker.outbox.take)
    worker.artifacts.add("chart.png", run=taken.id)
    worker.outbox.answer(taken.id, "Here it is")

    [chart] = wait_for(lambda: [each for each in service.texts() if not isinstance(each, str)])
    assert (chart.name, chart.content) == ("chart.png", b"\x89PNG")
