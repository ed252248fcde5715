import pytest

from pactive_core import Pactive
from support import hosts
from support.agents import lift_limits
from support.drivers.claude import Conversation, claude_environment
from support.drivers.codex import codex_environment
from support.drivers.dsh import Web
from support.drivers.model import Model
from support.drivers.qwen import qwen_environment
from support.drivers.terminal import Terminal


@pytest.fixture(autouse=True)
def _real_hosts(cli, root):
    if not hosts.INSTALLED:
        pytest.skip("needs the real hosts; scripts/test-hosts installs them and runs these tests")
    cli.env["PATH"] = hosts.path()
    yield
    leaks = [f for f in root.rglob("*") if f.is_file() and hosts.KEY.encode() in _content(f)]
    assert not leaks


def _content(file):
    try:
        return file.read_bytes()
    except FileNotFoundError:
        return b""


@pytest.fixture
def p(root):
    """On the real clock, which the hosts' bridges read too."""
    pactive = Pactive(root)
    lift_limits(pactive)
    return pactive


@pytest.fixture
def model():
    scripted = Model()
    yield scripted
    scripted.close()


@pytest.fixture
def pi_env(cli, model):
    return hosts.pi_environment(cli.folder / "home", model)


@pytest.fixture
def dsh_env(cli, model):
    return hosts.dsh_environment(cli.folder / "home", model)


@pytest.fixture
def codex_env(cli, model):
    return codex_environment(cli.folder / "home", model)


@pytest.fixture
def qwen_env(cli, model):
    return qwen_environment(cli.folder / "home", model)


@pytest.fixture
def terminal(cli):
    """Starts a command in a terminal, in a folder of that name under the test's own."""
    started = []

    def start(*argv, env, folder="project"):
        (cli.folder / folder).mkdir(exist_ok=True)
        started.append(Terminal(argv, cli.folder / folder, {**cli.env, **env}))
        return started[-1]

    yield start
    for each in started:
        each.close()


@pytest.fixture
def dsh(cli, dsh_env):
    """Starts DSH's web front end, by the launcher unless another command is given."""
    started = []

    def start(*argv, env=None):
        environment = {**cli.env, **dsh_env, **(env or {})}
        started.append(Web(argv or ("pactive", "dsh"), cli.folder, environment))
        return started[-1].connect()

    yield start
    for each in started:
        each.close()


@pytest.fixture
def claude_env(cli, model):
    return claude_environment(cli.folder / "home", model, cli.folder / "project")


@pytest.fixture
def claude(p, root, model, terminal, claude_env):
    """Starts Claude Code with its dialogs on, by the launcher unless another command is given."""

    def start(*argv, env=None, monitor=True):
        argv = (*(argv or ("pactive", "claude")), "--permission-mode", "default")
        opened = Conversation(terminal(*argv, env={**claude_env, **(env or {})}), p, root, model)
        return opened.wait_for_monitor() if monitor else opened

    return start
