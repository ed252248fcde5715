"""Stand-ins for `crontab`, `systemctl` and `launchctl`, which keep all that they get in files."""

import os
import shlex

from support.cli import PACTIVE
from support.turns import lines

_SCRIPT = """\
#!/bin/sh
cd {folder} || exit 98
call="{name} $*"
echo "$call" >>calls
if [ -f failing ]; then
    case "$call" in "$(cat failing)"*) cat complaint >&2; exit 1;; esac
fi
case "$call" in
"crontab -l") [ -f table ] || {{ echo 'no crontab for someone' >&2; exit 1; }}; cat table;;
"crontab -") cat >table;;
"launchctl bootstrap"*) : >loaded;;
"launchctl bootout"*)
    rm loaded 2>/dev/null || {{ echo 'Boot-out failed: 3: No such process' >&2; exit 3; }};;
esac
"""


class Schedulers:
    def __init__(self, cli):
        self.folder = folder = cli.folder / "schedulers"
        self.crontab = folder / "table"
        folder.mkdir()
        for name in ("crontab", "systemctl", "launchctl"):
            (folder / name).write_text(_SCRIPT.format(folder=shlex.quote(str(folder)), name=name))
            (folder / name).chmod(0o755)
        self.path = os.pathsep.join([str(folder), os.path.dirname(PACTIVE), cli.env["PATH"]])
        cli.env["PATH"] = self.path

    @property
    def calls(self):
        return lines(self.folder / "calls")

    def fail(self, call, saying="it broke"):
        """From now on, each call that starts with these words fails."""
        (self.folder / "failing").write_text(call)
        (self.folder / "complaint").write_text(saying)

    def mend(self):
        (self.folder / "failing").unlink()
