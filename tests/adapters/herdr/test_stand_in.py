"""The stand-in refuses what herdr refuses, or the other tests would show little."""

import json

import pytest

from support.herdr.server import SCHEMA, check_reply


@pytest.mark.skipif(not SCHEMA.exists(), reason="herdr's schema is not beside the checkout")
def test_replies_are_checked_against_herdrs_schema(herdr):
    from jsonschema import ValidationError

    reply = herdr.run("workspace", "create").stdout

    check_reply(reply)
    with pytest.raises(ValidationError):
        check_reply(reply.replace('"terminal_id"', '"terminal"'))


def test_a_chinese_agent_name_is_refused_on_stderr_and_an_unknown_kind_is_bad_usage(herdr):
    pane = herdr.new_pane()

    named = herdr.run("agent", "start", "小助手", "--kind", "codex", "--pane", pane)

    assert (named.returncode, named.stdout) == (1, "")
    assert json.loads(named.stderr)["error"]["code"] == "invalid_agent_name"
    assert herdr.run("agent", "start", "a", "--kind", "dsh", "--pane", pane).returncode == 2
