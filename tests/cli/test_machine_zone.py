"""A machine whose zone has no name that pactive can use."""

NAMELESS = {"TZ": "CST-8"}


def test_status_says_that_utc_stands_in_for_the_zone_until_one_is_named(cli):
    cli("assistant", "add", "ops", "--confirm", env=NAMELESS)

    assert "clock is at +0800" in cli("status", env=NAMELESS, code=None).stdout
    assert "timezone" not in cli.json("status", code=None)["reasons"]

    cli("config", "set", "timezone", "UTC", "--confirm")
    assert "timezone" not in cli.json("status", env=NAMELESS, code=None)["reasons"]
