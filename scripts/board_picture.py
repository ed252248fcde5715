"""Draws the README's picture of `pactive board`: .venv/bin/python scripts/board_picture.py [FILE]

It lives through a week on a virtual clock, with stand-in agents in a scratch home, runs the real
command on a terminal, and turns what that prints into SVG. Only random ids are replaced.
"""

import os
import pty
import re
import subprocess
import sys
import tempfile
import termios
import traceback
from contextlib import suppress
from html import escape
from pathlib import Path

import pactive_cli
from pactive_cli import library
from pactive_core import Answer, Ended, Pactive, Target
from pactive_core.testing import ManualClock

PICTURE = Path(__file__).resolve().parents[1] / "docs" / "board.svg"
COLUMNS, CELL, LINE, MARGIN = 80, 8.4, 19, 16
STYLES = {
    "1": 'fill="#ffffff" font-weight="bold"',
    "2": 'fill="#8b949e"',
    "31": 'fill="#ff7b72"',
    "32": 'fill="#56d364"',
    "33": 'fill="#e3b341"',
    "36": 'fill="#79c0ff"',
}
IDS = "6d2qjkvad6", "m4c8xw2hpn", "9tfe3zr7ka", "b5ygw0s3qe", "h7n2vd4cxm"
GIT = {
    **{f"GIT_{who}_NAME": "pactive" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "pactive@example.com" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_DATE": "2027-03-01T00:00:00Z" for who in ("AUTHOR", "COMMITTER")},
}


class StandIn(Target):
    """An agent whose answer depends on its prompt and on the day."""

    reports_usage = True

    def __init__(self, clock):
        self._clock = clock

    def deliver(self, handover):
        prompt, now = handover.prompt.splitlines()[-1], self._clock()
        usage = {"inputTokens": 9000, "cost": 0.004 if "CI" in prompt else 0.31}
        if "backup" in prompt and now.day == 11:
            return [Ended("failed", "exit", "the dump of orders is empty")]
        if "CI" in prompt and (now.day, now.hour) == (8, 12):
            return [Ended("failed", "timeout")]
        is_quiet = "CI" in prompt and now.day not in (5, 9)
        return [Answer("NO_REPLY" if is_quiet else "Done.", usage)]


def live_a_week(home):
    """Return a state root and its open session, at eight on a Thursday morning."""
    (shop := home / "shop").mkdir()
    for words in ("init", "-qb", "main"), ("commit", "-q", "--allow-empty", "-m", "Begin"):
        subprocess.run(["git", *words], cwd=shop, env=os.environ | GIT, check=True)
    clock = ManualClock("2027-03-04T00:30:00Z")
    p = Pactive(home / "state", clock=clock, adapters={"stand-in": StandIn(clock)})
    p.config.set("timezone", "UTC", confirm=True)
    p.config.set("policy.minIntervalSeconds", 0, confirm=True)
    for name in "ops", "dev", "support":
        p.assistants.add(name, confirm=True)
    p.assistants.bind("ops", adapter="stand-in", confirm=True)
    bump = ["sh", "-c", "echo 2 > lock; echo 2 > versions; echo Done."]
    p.assistants.bind("dev", command=bump, cwd=shop, worktree=True, confirm=True)
    for owner, name, prompt, when in (
        ("ops", "backup", "Test the backup", "every day at 3:00"),
        ("ops", "ci", "Is CI green?", "0 */4 * * *"),
        ("ops", "report", "Write the report", "every weekday at 9:00"),
        ("dev", "deps", "Update the dependencies", "2027-03-11T02:00"),
    ):
        p.tasks.schedule(prompt, when, assistant=owner, name=name)
    clock.advance("30m")
    for _ in range(7 * 24 + 6):
        p.tick()
        clock.advance("1h")
    clock.advance("56m")
    p.tasks.schedule("Sort the new tickets", "now", assistant="support", name="triage")
    session = p.sessions.open(assistant="support")
    session.take()
    clock.advance("4m")
    p.tick()
    agent = p.as_agent(assistant="ops", run_id=p.runs.list(task="ci")[0])
    agent.tasks.schedule("Check the disk", "every day at 6:00", name="disk")
    return p, session


def on_a_terminal(p, *args, columns=COLUMNS):
    """Return what the command prints for this state root, on its clock."""
    pid, screen = pty.fork()
    if pid == 0:
        try:
            termios.tcsetwinsize(1, (50, columns))
            sys.stdout = sys.stderr = open(1, "w", encoding="utf-8", closefd=False)  # noqa: SIM115
            sys.argv, library._opened = ["pactive", *args], p
            pactive_cli.main()
        except Exception:  # noqa: BLE001
            traceback.print_exc()
        finally:
            os._exit(0)
    shown = b""
    with suppress(OSError):  # Linux reports the end of a terminal as an error.
        while chunk := os.read(screen, 65536):
            shown += chunk
    os.waitpid(pid, 0)
    return shown.decode()


def with_fixed_ids(text):
    ids = {}
    return re.sub(
        r"(?<=\b[rt]-)[0-9a-z]{10}\b|(?<=\x1b\[1m[rt]-)[0-9a-z]{10}",
        lambda found: ids.setdefault(found[0], IDS[len(ids) % len(IDS)]),
        text,
    )


def as_svg(lines):
    """Place each word at its column, so that the columns line up in any font."""
    size = f'width="{COLUMNS * CELL + 2 * MARGIN:.0f}" height="{len(lines) * LINE + 2 * MARGIN}"'
    svg = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} fill="#c9d1d9" font-size="14"'
        " font-family=\"Menlo, Consolas, 'DejaVu Sans Mono', monospace\">",
        '<rect width="100%" height="100%" rx="8" fill="#0d1117"/>',
    ]
    for row, line in enumerate(lines, 1):
        column, words = 0, []
        for style, text in re.findall(r"(?:\x1b\[(\d+)m)?([^\x1b]+)", line):
            for word in re.finditer(r"\S+", text):
                x = MARGIN + (column + word.start()) * CELL
                place = f'x="{x:.1f}" {STYLES.get(style, "")}'.strip()
                words.append(f"<tspan {place}>{escape(word[0])}</tspan>")
            column += len(text)
        svg.append(f'<text y="{MARGIN + row * LINE - 5}">{" ".join(words)}</text>')
    return "\n".join([*svg, "</svg>\n"])


def main(file=PICTURE):
    with tempfile.TemporaryDirectory() as folder:
        home, path = Path(folder).resolve(), os.environ["PATH"]
        os.environ.clear()
        os.environ.update(HOME=str(home), PATH=path, PACTIVE_STATE_DIR=str(home / "state"))
        p, session = live_a_week(home)
        with session:
            shown = on_a_terminal(p, "board").replace(str(home), "~")
    Path(file).write_text(as_svg(["$ pactive board", *with_fixed_ids(shown).splitlines()]), "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
