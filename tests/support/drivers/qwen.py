"""Qwen Code, set up to ask only the scripted model."""

import json

from support.drivers.proxy import proxy_environment
from support.hosts import KEY

_SETTINGS = {
    "security": {"auth": {"selectedType": "openai"}},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}


def qwen_environment(home, model):
    (home / ".qwen").mkdir()
    set_up_memory(home, is_on=False)
    service = {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{model.url}/v1", "OPENAI_MODEL": "m"}
    return proxy_environment() | service


def set_up_memory(home, *, is_on):
    """With its memory on, it shows each turn to the model a second time."""
    memory = {"enableManagedAutoMemory": is_on}
    (home / ".qwen" / "settings.json").write_text(json.dumps(_SETTINGS | {"memory": memory}))
