"""The examples and the async calls pass `mypy --strict` and pyright's strict mode."""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[2]
FILES = ["examples/service/app.py", "examples/agent/agent.py", "tests/examples/typed_calls.py"]
HOSTS_BIN = Path(os.environ.get("PACTIVE_TEST_HOSTS", CHECKOUT / ".hosts"), "bin")


def passes(*command):
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_mypy():
    assert "no issues found in 3" in passes(sys.executable, "-m", "mypy", "--strict", *FILES)


def test_pyright(tmp_path):
    if not (node := shutil.which("node", path=HOSTS_BIN) or shutil.which("node")):
        pytest.skip("pyright needs node")
    # The package's own command asks the network for newer versions, so node runs what it bundles.
    bundled = Path(find_spec("pyright").origin).with_name("dist") / "index.js"
    config = tmp_path / "pyrightconfig.json"
    config.write_text(json.dumps({"typeCheckingMode": "strict", "extraPaths": [str(CHECKOUT)]}))
    options = "--project", config, "--pythonpath", sys.executable, "--outputjson"
    assert json.loads(passes(node, bundled, *options, *FILES))["summary"]["filesAnalyzed"] == 3
