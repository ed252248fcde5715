"""The characters of JSON that pactive adds to each of a real host's requests to its model."""

import time
from contextlib import closing, contextmanager

import roots
import table
from real_hosts import Model, environments, hosts_path, wait_for

from support.drivers.dsh import Web
from support.drivers.requests import MOST_ADDED, characters
from support.drivers.terminal import Terminal
from support.hosts import dsh_environment

PROMPT = "Look at the deploy."
SECONDS_TO_CONNECT = 5
NAMES = {"pi": "Pi", "dsh": "DSH", "claude": "Claude Code"}


def measure(scratch, rounds):
    table.header("Characters in a request", "The host alone", "With pactive", "Added", "Target")
    model = Model()
    model.on(PROMPT)
    for host, name in NAMES.items():
        (home := scratch / host).mkdir()
        (project := home / "project").mkdir()
        launcher = roots.pactive(home / "root", host, HOME=str(home))
        env = {**launcher.env, **_environment(host, home, model), "PATH": hosts_path()}
        ask = _on_the_web if host == "dsh" else _in_a_terminal
        bare = [host, "--profile", "web"] if host == "dsh" else [host]
        alone, with_pactive = (
            _size_of_first_request(model, ask, argv, project, env)
            for argv in (bare, launcher.command)
        )
        added = with_pactive - alone
        missed = ", **missed**" * (added > MOST_ADDED)
        target = f"at most {MOST_ADDED:,}{missed}" if host != "claude" else ""
        table.row(name, *map(table.figure, (alone, with_pactive, added)), target)
    model.close()


def _environment(host, home, model):
    if host == "dsh":
        return dsh_environment(home, model)
    trusted = [home / "project"] if host == "claude" else []
    return environments[host](home, model, *trusted)


def _size_of_first_request(model, ask, argv, folder, env):
    model.requests.clear()
    with ask(argv, folder, env):
        return characters(wait_for(lambda: model.turns(PROMPT))[0])


@contextmanager
def _in_a_terminal(argv, folder, env):
    with closing(Terminal(argv, folder, env)) as terminal:
        terminal.wait_for("───")
        time.sleep(SECONDS_TO_CONNECT)  # Claude Code would ask before its MCP servers are there.
        terminal.submit(PROMPT)
        yield


@contextmanager
def _on_the_web(argv, folder, env):
    with closing(Web(argv, folder, env)) as web:
        web.prompt(web.connect().open("."), PROMPT)
        yield
