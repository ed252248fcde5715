import os

import pytest

# Read now, since a fixture empties the environment.
_WANTED = os.environ.get("PACTIVE_TEST_SYSTEM") == "1"


@pytest.fixture(autouse=True)
def _only_when_asked_for():
    if not _WANTED:
        pytest.skip("needs Debian's cron, systemd-analyze and root: set PACTIVE_TEST_SYSTEM=1")
