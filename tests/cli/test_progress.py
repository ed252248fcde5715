import os
import pty
import threading
import time
from contextlib import suppress

from pactive_cli import progress
from pactive_core.ledger.files.file_storage import FileStorage
from pactive_core.ledger.progress import Work
from pactive_core.ledger.root import Root
from support.ledger import wait_for

ERASE = b"\r\x1b[K"
TERMINAL = {"TERM": "xterm"}


def slow_task(live, command):
    live.assistants.bind("default", command=["sh", "-c", command], confirm=True)
    live.tasks.schedule("Look", "1h", name="slow", timeout="1m")


def test_a_slow_command_says_what_it_waits_for_and_erases_that_before_its_answer(
    cli, live, tmp_path
):
    slow_task(live, f"until test -e {tmp_path}/go; do sleep 0.05; done; echo Done.")
    screen, device = pty.openpty()
    process = cli.start("run", "slow", env=TERMINAL, stdout=device, stderr=device)
    os.close(device)
    shown = b""
    with suppress(OSError):  # Linux reports the end of a terminal as an error.
        while chunk := os.read(screen, 65536):
            shown += chunk
            if b" waiting for the agent (" in shown:
                (tmp_path / "go").touch()
    os.close(screen)
    assert process.wait() == 0
    left_on_screen = [line.rpartition(ERASE)[2] for line in shown.split(b"\r\n")]
    assert left_on_screen == [b"Done.", b""]


def test_in_a_pipe_it_prints_only_its_answer(cli, live):
    slow_task(live, "sleep 1.3; echo Done.")
    done = cli("run", "slow", env=TERMINAL)
    assert (done.stdout, done.stderr) == ("Done.\n", "")


def test_long_work_on_the_ledger_shows_in_percent(root, capfd, monkeypatch):
    monkeypatch.setattr(progress, "_FRAME_SECONDS", 0.001)
    line = progress._Line()
    drawing = threading.Thread(target=line.keep_drawing, args=("working", time.monotonic()))
    with Work(FileStorage(Root(root)), "rebuilding the state", 200) as work:
        work.reached(85)
        drawing.start()
        try:
            wait_for(lambda: " rebuilding the state: 42% (" in capfd.readouterr().err, timeout=10)
        finally:
            line.ended.set()
            drawing.join()
