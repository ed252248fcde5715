import os
import pty
from contextlib import suppress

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
