"""pactive's files are replaced under a daemon or a tick, which runs from a copy of the library."""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import pactive_core
from pactive_core.features.wiring import SCHEMA
from pactive_core.ledger import checksum
from pactive_core.ledger.files.file_storage import FileStorage
from pactive_core.ledger.integrity import rewrite
from pactive_core.ledger.root import Root
from support.daemons import statuses
from support.ledger import PATIENCE, events, wait_for
from support.turns import alive, lines, started
from support.upgrades import change_the_code, send_a_message

pytestmark = pytest.mark.slow


@pytest.fixture
def core(cli, tmp_path):
    copy = tmp_path / "site/pactive_core"
    shutil.copytree(Path(pactive_core.__file__).parent, copy)
    cli.env["PYTHONPATH"] = str(copy.parent)
    return copy


def empty(core):
    """Leave a package with no modules, and return where they went."""
    aside = core.rename(core.with_name("aside"))
    core.mkdir()
    (core / "__init__.py").touch()
    return aside


def rewrite_the_ledger(root):
    storage = FileStorage(Root(root))
    with storage.lock():
        changed = checksum.strip((root / "ledger.jsonl").read_bytes()).replace(b"first", b"1st")
        rewrite.replace_log(storage, SCHEMA, [changed])


def heard_in(event):
    heard = event.get("heard", [])
    return heard if isinstance(heard, list) else [heard]


def test_the_daemon_records_its_turn_and_restarts_once_it_can(p, cli, core, root, tmp_path):
    send_a_message(p, tmp_path)
    (tmp_path / "mail").write_text("".join(f'{{"text": "mail {n}"}}\n' for n in range(3)))
    listen = ["sh", "-c", "cat mail; : >mail; echo $$ >>pids; exec sleep 600"]
    options = {"assistant": "default", "max_waiting": 1, "cwd": tmp_path}
    p.sources.add("chat", listen=listen, confirm=True, **options)
    with open(log := tmp_path / "log", "wb") as stderr:
        daemon = cli.start("daemon", "--json", stderr=stderr)
    children = started(tmp_path)

    aside = empty(core)
    p.tasks.schedule("second", "now", assistant="ops")
    wait_for(lambda: "waits for 1 turn" in log.read_text())
    rewrite_the_ledger(root)
    (tmp_path / "go").touch()
    wait_for(lambda: "does not start" in log.read_text())
    assert (statuses(root, 1), len(events(root, "claimed"))) == (["ok"], 1)
    assert len(alive(children)) == 1

    change_the_code(aside)
    shutil.rmtree(core)
    aside.rename(core)

    assert statuses(root, 2) == ["ok", "ok"]
    assert lines(log)[-2:] == ["The daemon restarts on the new code.", "new code"]
    assert psutil.Process(daemon.pid).cmdline()[-2:] == ["daemon", "--json"]
    wait_for(lambda: len(lines(tmp_path / "pids")) == 4)
    assert alive(children) == []
    heard = [each["text"] for event in events(root) for each in heard_in(event)]
    assert heard == ["mail 0", "mail 1", "mail 2"]
    daemon.terminate()
    assert daemon.wait(PATIENCE) == 0


def test_a_tick_in_a_long_turn_records_its_answer(p, cli, core, root, tmp_path):
    send_a_message(p, tmp_path)
    tick = cli.start("tick", stderr=subprocess.PIPE, text=True)
    started(tmp_path, 1)
    process = psutil.Process(tick.pid)
    wait_for(lambda: any("psutil" in each.path for each in process.memory_maps()))
    time.sleep(0.2)  # The code is kept at the same time, on another thread.

    empty(core)
    (tmp_path / "go").touch()

    assert "answered: finished" in tick.communicate(timeout=PATIENCE)[1]
    assert (tick.returncode, statuses(root, 1)) == (0, ["ok"])


def test_in_a_program_the_daemon_raises_and_after_a_rollback_goes_on(p, cli, core, tmp_path):
    script = "import pactive_core as c; c.Pactive().daemon().run(on_upgrade=print)"
    argv, pipes = (
        [sys.executable, "-uc", script],
        dict.fromkeys(("stdout", "stderr"), subprocess.PIPE),
    )
    with subprocess.Popen(argv, env=cli.env, cwd=tmp_path, text=True, **pipes) as program:
        try:
            wait_for(lambda: p.status().last_tick_at)
            aside = empty(core)
            p.pause()
            assert "files have changed" in program.stdout.readline()
            shutil.rmtree(core)
            aside.rename(core)
            assert any("back as they were" in line for line in program.stdout)

            (core / "version.py").touch()
            p.resume()

            assert "Upgraded: pactive was upgraded" in program.communicate(timeout=PATIENCE)[1]
        finally:
            program.kill()
