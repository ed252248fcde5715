"""The machine's zone, read from an `/etc` of the test's own in a mount namespace."""

import os
import subprocess
from importlib.resources import files

from pactive_core import Pactive
from support.cli import PACTIVE
from support.ledger import PATIENCE

SCRIPT = """
set -eu
[ "$(readlink /proc/self/ns/mnt)" != "$OUTSIDE" ]
mount -n --bind etc /etc
unset TZ
"$0" assistant add ops --confirm
"""


def test_a_stale_etc_timezone_gives_way_to_etc_localtime(tmp_path, root):
    (etc := tmp_path / "etc").mkdir()
    (etc / "timezone").write_text("Europe/Berlin\n")
    (etc / "localtime").symlink_to(str(files("tzdata") / "zoneinfo/Asia/Shanghai"))
    env = {"PACTIVE_STATE_DIR": str(root), "OUTSIDE": os.readlink("/proc/self/ns/mnt")}
    command = ["unshare", "--mount", "--propagation", "private", "sh", "-c", SCRIPT, PACTIVE]

    subprocess.run(command, cwd=tmp_path, env=os.environ | env, timeout=PATIENCE, check=True)

    assert Pactive(root).timezone() == "Asia/Shanghai"
