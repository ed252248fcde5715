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
"systemctl --user enable"*) echo UnitFileState=enabled >"$3.enabled";;
"systemctl --user restart"*) echo ActiveState=active >"$3.active";;
"systemctl --user disable"*) rm -f "$4".*;;
"systemctl --user show"*) cat "$5".* 2>/dev/null || echo ActiveState=inactive;;
launchctl*) . ./launchd.sh;;
esac
"""

# From launchd's manual and its users' reports. A job is the file `DOMAIN.LABEL.job`. After a
# `bootout`, the job is still shown, and then its label still refused, for `lingering` calls each.
_LAUNCHD = """\
refuse() { echo "$2" >&2; exit "$1"; }
counts_down() { [ "$(cat "$1" 2>/dev/null || echo 0)" -gt 0 ] && echo $(($(cat "$1") - 1)) >"$1"; }
domain=${2%%/*}
label=$(basename "${3:-$2}" .plist)
job=$domain.$label
if [ "$domain" = gui ] && [ -f no-gui ]; then
    refuse 125 "$1 failed: 125: Domain does not support specified action"
fi
case "$1 $2" in
"print "*/*/*)
    counts_down "$job.exiting" && { echo 'state = SIGTERMed'; exit; }
    cat "$job.job" 2>/dev/null || refuse 113 "Could not find service $label in domain";;
"print "*) echo "$2 = {}";;
"enable "*) rm -f disabled;;
"bootstrap "*)
    grep -q '<string>Background' "$3" && belongs=user || belongs=gui
    [ $belongs = "$domain" ] || refuse 134 'Service cannot load in requested session'
    if [ -f "$job.job" ] || [ -f disabled ] || counts_down "$job.held"; then
        refuse 5 'Bootstrap failed: 5: Input/output error'
    fi
    printf 'state = running\\npid = 4711\\n' >"$job.job";;
"bootout "*)
    rm "$job.job" 2>/dev/null || refuse 3 'Boot-out failed: 3: No such process'
    [ ! -f lingering ] || tee "$job.exiting" "$job.held" <lingering >/dev/null;;
esac
"""
_QUESTIONS = ("launchctl print", "systemctl --user show")


class Schedulers:
    def __init__(self, cli):
        self.folder = folder = cli.folder / "schedulers"
        self.crontab = folder / "table"
        folder.mkdir()
        (folder / "launchd.sh").write_text(_LAUNCHD)
        for name in ("crontab", "systemctl", "launchctl"):
            (folder / name).write_text(_SCRIPT.format(folder=shlex.quote(str(folder)), name=name))
            (folder / name).chmod(0o755)
        self.path = os.pathsep.join([str(folder), os.path.dirname(PACTIVE), cli.env["PATH"]])
        cli.env["PATH"] = self.path

    @property
    def calls(self):
        return lines(self.folder / "calls")

    @property
    def changes(self):
        """The calls, less those that only ask launchd or systemd how things are."""
        return [call for call in self.calls if not call.startswith(_QUESTIONS)]

    @property
    def launchd_domains(self):
        """The domain of each job that is loaded."""
        return [job.name.partition(".")[0] for job in self.folder.glob("*.job")]

    def fail(self, call, saying="it broke"):
        """From now on, each call that starts with these words fails."""
        (self.folder / "failing").write_text(call)
        (self.folder / "complaint").write_text(saying)

    def mend(self):
        (self.folder / "failing").unlink()
