"""The real hosts, each with a scratch home, a cleared environment and a made-up key.

Each host's environment includes `proxy_environment()`, since some ask for outside addresses even
with their checks switched off.
"""

import json
import os
from contextlib import suppress
from pathlib import Path

import psutil

from pactive_core.model.events.runs import Delivered
from pactive_core.model.events.waiting import Queued, Released
from support.cli import PACTIVE
from support.drivers.proxy import proxy_environment
from support.drivers.terminal import family_of
from support.ledger import events, wait_for

INSTALLED = os.environ.get("PACTIVE_TEST_HOSTS")
KEY = "sk-made-up-0123456789abcdefghij"


def path():
    return os.pathsep.join([f"{INSTALLED}/bin", str(Path(PACTIVE).parent), "/usr/bin", "/bin"])


def wait_for_session(root, pid):
    """The id of the session that this very host has opened. Others may open theirs meanwhile."""
    host = psutil.Process(pid)

    def own():
        opened = events(root, "sessionOpened")
        files = _open_files(host) if opened else set()
        for event in opened:
            # Hooks name the host's process as the holder. A bridge keeps its holder's file open.
            if event["holder"].startswith(f"pid-{pid}-") or f"session-{event['holder']}" in files:
                return event["sessionId"]
        return None

    return wait_for(own)


def _open_files(host):
    """Not those that are only looked at, as each bridge does to see which others are alive."""
    names = set()
    for process in family_of(host):
        with suppress(psutil.Error):
            names |= {Path(file.path).name for file in process.open_files() if file.mode == "r+"}
    return names


def assert_held(p, task, reason):
    """Its run waits for this reason. A bridge that lags behind its host may give another first."""

    def verdicts():
        steps = [step for run in p.runs.list(task=task.id) for step in p.runs.get(run.id).steps]
        assert not any(isinstance(step, Delivered) for step in steps), steps
        return [step.reason for step in steps if isinstance(step, Queued | Released)]

    wait_for(lambda: reason in verdicts())


def with_growing_timeout(attempt):
    """The first true result of `attempt(timeout)`. On a busy machine a host may start too late."""
    result = next(filter(None, map(attempt, ("4s", "12s", "36s", "108s"))), None)
    assert result, "the host never got so far"
    return result


def pi_environment(home, model):
    """Pi's settings are written under `home`. A token costs a millionth in, and two out."""
    folder = home / ".pi" / "agent"
    folder.mkdir(parents=True)
    prices = {"input": 1, "output": 2, "cacheRead": 0, "cacheWrite": 0}
    provider = {
        "baseUrl": f"{model.url}/v1",
        "api": "openai-completions",
        "apiKey": "$SCRIPTED_API_KEY",
        "models": [{"id": "m", "cost": prices}],
    }
    (folder / "models.json").write_text(json.dumps({"providers": {"scripted": provider}}))
    settings = {"retry": {"enabled": False}, "defaultProvider": "scripted", "defaultModel": "m"}
    (folder / "settings.json").write_text(json.dumps(settings))
    return {**proxy_environment(), "PI_OFFLINE": "1", "SCRIPTED_API_KEY": KEY}


def dsh_environment(home, model):
    """Without the rows that make extra requests, or attach the session's log to them."""
    folder = home / ".dsh"
    folder.mkdir()
    rows = ("session-title-llm", "session-log-deepseek", "plugin-package-inventory-deepseek")
    (folder / "cordis.patch.yml").write_text(
        json.dumps([{"id": r, "disabled": True} for r in rows])
    )
    return {
        **proxy_environment(),
        "DSH_HOME": str(folder),
        "DSH_TELEMETRY_DISABLED": "1",
        "DEEPSEEK_API_KEY": KEY,
        "DEEPSEEK_BASE_URL": model.url,
        "PKG_NATIVE_CACHE_PATH": f"{INSTALLED}/dsh-cache",
    }


def env_file(folder, variables):
    (file := folder / "agent.env").write_text("".join(f"{k}={v}\n" for k, v in variables.items()))
    return str(file)
