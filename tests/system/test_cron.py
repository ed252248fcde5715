"""Debian's own cron and crontab, in a mount namespace that hides the machine's jobs."""

import os
import subprocess

import psutil

from pactive_core import Pactive
from support.cli import PACTIVE
from support.ledger import PATIENCE, events, wait_for
from support.turns import RECORDS, alive, bind_shell, lines

# Any mount that fails ends the script, before the real programs come onto the PATH.
SCRIPT = """
set -eu
[ "$(readlink /proc/self/ns/mnt)" != "$OUTSIDE" ]
[ /var/run -ef /run ]
mount -n --bind spool /var/spool/cron
mount -n --bind system-crontab /etc/crontab
mount -n --bind cron.d /etc/cron.d
mount -n --bind run /run
PATH=/usr/sbin:/usr/bin:/sbin:/bin
crontab theirs
"$0" service install --cron --confirm
"$0" service install --cron --confirm --json >second.json
crontab -l >installed
cron -f &
read -r _ || true
kill $!
wait
"$0" service uninstall --cron
crontab -l >uninstalled
"""


def test_real_cron_runs_the_installed_line_and_a_task_is_answered(tmp_path):
    root = tmp_path / """state 100% it's "$HOME" 状态"""
    p = Pactive(root)
    bind_shell(p, tmp_path, RECORDS)
    p.tasks.schedule("from cron", "now")
    for folder in ("spool/crontabs", "cron.d", "run"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "system-crontab").touch(0o644)
    theirs = f'MAILTO=""\nHOME={os.environ["HOME"]}\n'.encode() + b"# caf\xe9\n0 0 1 1 * true\n"
    (tmp_path / "theirs").write_bytes(theirs)
    env = {"PACTIVE_STATE_DIR": str(root), "OUTSIDE": os.readlink("/proc/self/ns/mnt")}
    command = ["unshare", "--mount", "--propagation", "private", "sh", "-c", SCRIPT, PACTIVE]

    # The script ends its cron when its stdin closes, however this test ends.
    with subprocess.Popen(
        command, cwd=tmp_path, env=os.environ | env, stdin=subprocess.PIPE
    ) as namespace:
        wait_for(lambda: events(root, "outcome") or namespace.poll() is not None, 60 + PATIENCE)
        assert namespace.poll() is None, "the namespace was refused, or the install failed"
        started = psutil.Process(namespace.pid).children(recursive=True)
    wait_for(lambda: not alive(started))

    assert namespace.returncode == 0
    assert [(run.status, run.answer) for run in p.runs.list()] == [("ok", "finished")]
    assert lines(tmp_path / "received") == ["from cron"]
    assert (tmp_path / "run" / "crond.pid").exists()
    assert '"changed":false' in (tmp_path / "second.json").read_text()
    assert (tmp_path / "installed").read_bytes() == theirs + p.service.show("cron").text.encode()
    assert (tmp_path / "uninstalled").read_bytes() == theirs
