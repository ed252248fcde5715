"""An environment of its own for each side, made on first use."""

import subprocess
import sys
from functools import cache
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORK = HERE / ".work"

REQUIREMENTS = {
    "pactive": [str(HERE.parent)],
    "chat": [f"{HERE.parent}[dingtalk,feishu,matrix,telegram,wecom]", "pytest"],
    "outbox": [f"{HERE.parent}[postgres]"],
    "procrastinate": ["procrastinate==3.*", "psycopg[binary,pool]"],
    "apscheduler": ["apscheduler==3.11.*", "sqlalchemy==2.*"],
    "eventsourcing": ["eventsourcing==9.*"],
    "hermes": ["hermes-agent==0.19.*"],
}


@cache
def bin_of(name):
    """pactive is installed afresh each time, as a user would get it, and not as an editable."""
    folder = WORK / "envs" / name
    if not (folder / "bin" / "pip").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    install = ["install", "--quiet", "--disable-pip-version-check", *REQUIREMENTS[name]]
    done = subprocess.run([folder / "bin" / "pip", *install], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return folder / "bin"


def side(name, *args):
    """The command that runs one side's script in that side's environment."""
    return [str(bin_of(name) / "python"), str(HERE / "sides" / f"{name}_side.py"), *map(str, args)]
