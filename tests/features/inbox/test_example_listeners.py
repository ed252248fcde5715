"""The listeners under `examples/`, each run as the daemon runs it: events out, receipts in."""

import json
import os
import select
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from support.ledger import PATIENCE, wait_for

EXAMPLES = Path(__file__).parents[3] / "examples" / "listeners"


@contextmanager
def running(*argv, **env):
    """It ends as in a crash, with all that it started."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(argv, env=os.environ | env, start_new_session=True, **pipes) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def next_event(listener):
    assert select.select([listener.stdout], [], [], PATIENCE)[0], "it printed nothing"
    return json.loads(listener.stdout.readline())


def acknowledge(listener, event, fate="accepted"):
    listener.stdin.write(json.dumps({"id": event["id"], "fate": fate}).encode() + b"\n")


@pytest.mark.parametrize("renamed", ["1.a:2,S", "1.a,U=7:2,S", "1.a,S=14;2,"])
def test_the_mailbox_skips_dot_files_and_knows_a_renamed_mail(tmp_path, renamed):
    for part in ("new", "cur", "tmp", "cur/0-folder"):
        (tmp_path / part).mkdir()
    for name in (".DS_Store", "1.a"):
        (tmp_path / "new" / name).write_text("Subject: Disk\n")

    def first_id():
        with running(sys.executable, "-S", EXAMPLES / "maildir.py", tmp_path) as listener:
            return next_event(listener)["id"]

    assert first_id() == "1.a"
    (tmp_path / "new" / "1.a").rename(tmp_path / "cur" / renamed)
    assert first_id() == "1.a"


@pytest.fixture
def chat(tmp_path):
    """Starts `signal.sh`. Its stand-in for signal-cli hands the given messages over once."""
    if not shutil.which("jq"):
        pytest.skip("needs jq")
    server, program = tmp_path / "server", tmp_path / "signal-cli"
    program.write_text('#!/bin/sh\ncat "$SERVER"; : >"$SERVER"; eval "$AFTERWARDS"\n')
    program.chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "XDG_STATE_HOME": str(tmp_path / "a b")}

    def envelope(number):
        message = {"message": f"Line\\n\n {number}", "groupInfo": {"groupId": "g"}}
        return {"envelope": {"sourceUuid": "u", "timestamp": number, "dataMessage": message}}

    def start(*numbers, afterwards=""):
        server.write_text("".join(f"{json.dumps(envelope(each))}\n" for each in numbers))
        given = {"ACCOUNT": "+1", "SERVER": str(server), "AFTERWARDS": afterwards}
        return running("sh", EXAMPLES / "signal.sh", "listen", **env, **given)

    return start


def test_the_chat_offers_again_what_pactive_had_not_taken_before_a_crash(chat, tmp_path):
    with chat(1, 2) as listener:
        first, second = next_event(listener), next_event(listener)
        acknowledge(listener, first, "full")
        acknowledge(listener, second)
        wait_for(lambda: not any(b"Line\\\\n\\n 2" in each for each in spooled(tmp_path)))

    with chat(3) as listener:
        assert next_event(listener) == first
        assert next_event(listener)["text"] == "Line\\n\n 3"


def test_the_chat_keeps_what_came_just_before_a_crash(chat):
    with chat(1, afterwards="printf '{\"torn'; kill -9 0") as listener:
        assert listener.wait(PATIENCE) == -signal.SIGKILL

    with chat(2) as listener:
        assert next_event(listener)["id"] == "u-1"
        assert next_event(listener)["id"] == "u-2"


def spooled(folder):
    for file in (folder / "a b").glob("*/*/*"):
        with suppress(FileNotFoundError):
            yield file.read_bytes()
