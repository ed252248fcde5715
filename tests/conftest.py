import gc
import os
import re
from collections import Counter
from contextlib import closing

import pytest
from hypothesis import HealthCheck, settings

from pactive_core import Pactive, audience
from pactive_core.testing import ManualClock
from support.cli import Cli
from support.forked import Forker
from support.postgres import Server, programs

# Seeded and quick. HYPOTHESIS_PROFILE=explore searches afresh, and for longer.
_common = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("seeded", derandomize=True, max_examples=60, **_common)
settings.register_profile("explore", max_examples=1000, **_common)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))

NO_SKIPS = os.environ.get("PACTIVE_TEST_NO_SKIPS")
# herdr's schema is not shipped, and the conformance suite leaves out what a target cannot do.
ALLOWED_SKIPS = "schema|the target takes no model|the rig has no usage limit|the channel is no chat"
FULL = os.environ.get("PACTIVE_TEST_FULL")
REASONS_SHOWN = 4


def pytest_collection_modifyitems(items):
    """Start the longest test first, so that no worker is left running it alone at the end."""
    items.sort(key=lambda item: item.path.name != "test_state_machine.py")


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Spare the garbage collector the modules and tests, which stay until the end."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not FULL:
        pytest.skip("slow; set PACTIVE_TEST_FULL=1")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """In CI a skip is a failure, unless it is one of `ALLOWED_SKIPS`."""
    report = yield
    if NO_SKIPS and report.skipped and not re.search(ALLOWED_SKIPS, report.longrepr[2]):
        report.outcome, report.longrepr = "failed", report.longrepr[2]
    return report


def pytest_report_teststatus(report):
    """Print no letter for a skipped test, since the quick run skips thousands."""
    return ("skipped", "", "SKIPPED") if report.skipped else None


def pytest_terminal_summary(terminalreporter):
    """Say in a few lines why tests were skipped."""
    skipped = terminalreporter.stats.get("skipped", ())
    reasons = Counter(each.longrepr[2].removeprefix("Skipped: ") for each in skipped)
    shown = reasons.most_common(REASONS_SHOWN)
    if rest := len(skipped) - sum(count for _, count in shown):
        shown.append(("for other reasons, which -rs lists", rest))
    for reason, count in shown:
        terminalreporter.write_line(f"{count:5} skipped: {reason}")


@pytest.fixture(autouse=True, scope="session")
def _away_from_the_users_own_state(tmp_path_factory):
    """No test, and no process that a test starts, sees the user's home, keys or state root."""
    with pytest.MonkeyPatch.context() as patch:
        for name in set(os.environ) - {"PATH", "TMPDIR"}:
            patch.delenv(name)
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("TZ", "UTC")
        patch.setenv("LANG", "C.UTF-8")
        yield


@pytest.fixture(autouse=True, scope="session")
def _away_from_the_machines_own_schedulers(tmp_path_factory):
    """Programs that only refuse come first on the PATH. A test puts its stand-ins before them."""
    folder = tmp_path_factory.mktemp("refusing")
    for name in ("crontab", "systemctl", "launchctl"):
        (folder / name).write_text(f"#!/bin/sh\necho 'a test may not run {name}' >&2\nexit 99\n")
        (folder / name).chmod(0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(folder), prepend=os.pathsep)
        yield


@pytest.fixture(autouse=True, scope="session")
def _in_the_command_lines_words():
    """Tests read messages as they are written. `test_program_wording.py` covers their rewording."""
    audience.show_commands()


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A state root that does not exist yet. An agent's variables that a test sets speak of it."""
    monkeypatch.setenv("PACTIVE_AGENT_STATE_DIR", str(tmp_path / "state"))
    return tmp_path / "state"


@pytest.fixture
def clock():
    return ManualClock("2027-01-01T00:00:00Z")


@pytest.fixture
def p(root, clock):
    """The library on a clock that moves only when told to."""
    return Pactive(root, clock=clock)


@pytest.fixture(scope="session")
def postgres():
    """A PostgreSQL server. Starting it takes seconds, so mark the tests that use it `slow`."""
    if programs() is None:
        pytest.skip("PostgreSQL is not installed; Debian's package is postgresql")
    with closing(Server()) as server:
        yield server


@pytest.fixture
def database(postgres):
    """The URL of an empty database."""
    yield (url := postgres.create_database())
    postgres.start()  # A test that failed may have left it stopped.
    postgres.drop_database(url)


@pytest.fixture(scope="session")
def forker():
    with closing(Forker()) as started:
        yield started


@pytest.fixture
def cli(request, root, tmp_path):
    """The installed command, on the real clock."""
    is_fresh = FULL or request.node.get_closest_marker("fresh")
    with Cli(root, tmp_path, None if is_fresh else request.getfixturevalue("forker")) as command:
        yield command
