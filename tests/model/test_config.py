import pytest

from model.scenes import add, configure
from pactive_core import InvalidValue, UnknownAssistant, UnknownKey

DEFAULTS = {
    "timezone": "UTC",
    "idle.enabled": False,
    "globalGuard.hourlyLimit": 24,
    "policy.quietHours": None,
    "policy.cooldownSeconds": 60,
    "policy.minIntervalSeconds": 30,
    "policy.hourlyLimit": 15,
    "policy.dailyTokenLimit": None,
    "policy.idleSeconds": 300,
    "policy.maxPerEpoch": 1,
    "policy.timeoutSeconds": 1800,
    "policy.maxChainRuns": 10,
}


def test_every_key_starts_at_its_default_and_has_help(p, root):
    settings = {each.key: each for each in p.config.list()}
    assert all(each.help and each.value == each.default for each in settings.values())
    assert settings.pop("policy.idlePrompt").value
    assert {key: settings[key].value for key in DEFAULTS} == DEFAULTS
    assert not root.exists()


@pytest.mark.parametrize(
    ("key", "typed", "value"),
    [
        ("policy.hourlyLimit", " ６ ", 6),
        ("policy.hourlyLimit", "0", 0),
        ("policy.hourlyLimit", "None", None),
        ("POLICY.HOURLYLIMIT", 7, 7),
        ("policy.dailyTokenLimit", "1,000,000", 1_000_000),
        ("policy.idleSeconds", 30, 30),
        ("policy.idleSeconds", "86400", 86400),
        ("policy.cooldownSeconds", "5m", 300),
        ("policy.quietHours", "10pm - 7am", "22:00-07:00"),
        ("policy.quietHours", "２２：００－２４：００", "22:00-00:00"),
        ("policy.quietHours", "none", None),
        ("policy.idlePrompt", "none", "none"),
        ("idle.enabled", "TRUE", True),
        ("idle.enabled", "false", False),
        ("timezone", "asia/shanghai", "Asia/Shanghai"),
    ],
)
def test_a_value_is_read_into_its_keys_type(p, key, typed, value):
    p.config.set(key, typed, confirm=True)
    stored = p.config.get(key).value
    assert (stored, type(stored)) == (value, type(value))


@pytest.mark.parametrize(
    ("key", "values"),
    [
        ("policy.hourlyLimit", [-1, "1.5", 1.5, True, "", "many", "9" * 5000]),
        ("policy.idleSeconds", [29, 86401, "10s", None]),
        ("policy.minIntervalSeconds", [-1, "soon", "5 parsecs"]),
        ("policy.timeoutSeconds", [0, None]),
        ("policy.quietHours", ["22:00", "22:00-25:00", "9:00-9:00", "22-7", 7]),
        ("policy.idlePrompt", ["", 7, None]),
        ("idle.enabled", ["maybe", 2, None]),
        ("timezone", ["Mars/Olympus", None]),
    ],
)
def test_a_value_of_the_wrong_type_or_range_is_refused(p, root, key, values):
    for value in values:
        with pytest.raises(InvalidValue):
            p.config.set(key, value, confirm=True)
    assert not root.exists()


def test_an_unknown_key_gets_a_suggestion(p):
    with pytest.raises(UnknownKey, match=r"Did you mean 'policy\.hourlyLimit'"):
        p.config.set("hourlyLimit", 1, confirm=True)


@pytest.mark.parametrize("own", [3, 0, None])
def test_an_assistants_own_value_wins_until_it_is_unset(p, own):
    def limits():
        return [p.config.get("policy.hourlyLimit", assistant=name).value for name in "ab"]

    add(p, "a", "b")
    configure(p, "a", hourlyLimit=own)
    configure(p, hourlyLimit=6)
    assert limits() == [own, 6]
    p.config.unset("policy.hourlyLimit", assistant="a", confirm=True)
    assert limits() == [6, 6]
    p.config.unset("policy.hourlyLimit", confirm=True)
    assert limits() == [15, 15]


@pytest.mark.parametrize("key", ["idle.enabled", "globalGuard.hourlyLimit"])
def test_a_key_of_the_whole_root_cannot_be_set_per_assistant(p, key):
    add(p, "ops")
    with pytest.raises(InvalidValue, match="holds for the whole state root"):
        p.config.set(key, DEFAULTS[key], assistant="ops", confirm=True)


def test_a_value_for_an_unknown_assistant_is_refused(p):
    with pytest.raises(UnknownAssistant):
        configure(p, "nobody", hourlyLimit=1)
