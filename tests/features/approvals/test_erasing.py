"""Erasing what a request holds."""

import pytest

from support.secrets import leaks

PRIVATE = "Qx7vKp2Lm9Rt4Wz8Yb3Nc6Hd"


@pytest.mark.parametrize("place", ["room", "alert"])
@pytest.mark.parametrize("selector", ["text", "run"])
def test_it_ends_the_request_and_takes_its_post(p, ask, root, told, place, selector):
    if place == "room":
        p.sources.add("chat", assistant="default", reply="true", owner_rooms=["me"], confirm=True)

    def erase(request):
        chosen = PRIVATE if selector == "text" else request.run_id
        p.ledger.erase(**{selector: chosen}, confirm=True)
        assert p.approvals.list() == []

    # The post has the text in two lines.
    ended = ask(erase, {"command": f"echo {'a ' * 22}{PRIVATE}"})

    assert ended.state == "withdrawn"
    assert not leaks(root, PRIVATE)
    assert PRIVATE[-12:] not in (root / "ledger.jsonl").read_text()
