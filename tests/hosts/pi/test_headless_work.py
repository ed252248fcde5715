"""Headless Pi at real work: compaction, sub-agents, much output, and a project's own settings."""

import os
import struct
import zlib

import psutil
import pytest

from support import hosts
from support.drivers.headless import Headless
from support.drivers.model import call, say
from support.drivers.pi import compact_early, use_anthropic_format, with_delegating_tool
from support.drivers.terminal import has_ended
from support.ledger import wait_for
from support.turns import alive, end_agents, started


@pytest.fixture
def pi(p, cli, pi_env):
    headless = Headless(p, cli, "pi", pi_env)
    yield headless
    end_agents(headless.project)


def test_compaction_is_counted(cli, model, pi):
    compact_early(cli)
    model.on("Check it", call("pactive_list"), say("Fine"))

    run = pi.bind().run("Check it")

    assert [request for request in model.requests if not request.tools]
    assert (run.status, run.usage.total_tokens) == ("ok", sum(model.billed))
    assert run.usage.cost == pytest.approx(len(model.billed) * 0.00012)


def test_a_sub_agent_is_counted(cli, model, pi):
    model.on("Check it", call("delegate"), say("Fine"))

    run = pi.bind("--", *with_delegating_tool(cli.folder)).run("Check it")

    assert (run.status, run.usage.total_tokens) == ("ok", sum(model.billed))
    assert len(model.billed) == 4


def test_a_reply_that_is_stopped_halfway_is_counted_and_priced(cli, model, pi):
    use_anthropic_format(cli, model, "anthropic/claude-sonnet-4-5")
    model.on("Check it", call("pactive_list"), say("Never", stalls=True))
    pi.bind()

    def attempt(timeout):
        model.billed.clear()
        run = pi.run("Check it", timeout=timeout)
        return len(model.billed) == 2 and run

    run = hosts.with_growing_timeout(attempt)

    assert (run.reason, run.usage.total_tokens) == ("timeout", sum(model.billed))
    assert run.usage.cost_estimated
    assert run.usage.cost == pytest.approx((200 * 3 + 10 * 15) / 1e6, rel=0.05)


def test_chatty_tools_and_big_images_are_read_in_bounded_memory(model, pi):
    # Pi repeats the last 50 KB of a command's output ten times a second.
    suite = "for n in $(seq 50); do head -c 50000 /dev/zero | tr '\\0' '\\1'; sleep 0.1; done"
    (pi.project / "shot.png").write_bytes(noise_png())
    looks = [call("read", path="shot.png")] * 6
    model.on("Check it", call("bash", command=suite), *looks, say("All pass"))
    task, tick = pi.bind().start("Check it")

    process, sizes = psutil.Process(tick.pid), []
    wait_for(lambda: has_ended(process) or sizes.append(process.memory_info().rss))

    run = pi.run_of(task)
    assert (run.status, run.answer) == ("ok", "All pass")
    assert max(sizes) < 150 * 2**20


def noise_png(side=600):
    """A megabyte that does not compress."""

    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    rows = b"".join(b"\0" + os.urandom(side * 3) for _ in range(side))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def test_a_shell_command_ends_with_the_tick_after_one_that_was_killed(cli, model, pi):
    model.on("Check it", call("bash", command="sleep 600 & echo $! >>pids; echo $$ >>pids; wait"))
    task, tick = pi.bind().start("Check it")
    command = started(pi.project)

    tick.kill()
    tick.wait()
    cli("tick")

    wait_for(lambda: not alive(command))
    run = pi.run_of(task)
    assert (run.status, run.usage.total_tokens) == ("unknown", sum(model.billed))


@pytest.mark.parametrize(
    ("args", "loaded", "told"),
    [((), False, True), (("--", "--approve"), True, False), (("--", "--no-approve"), False, False)],
    ids=["undecided", "approved", "declined"],
)
def test_an_untrusted_projects_files_are_skipped_and_the_run_says_so(model, pi, args, loaded, told):
    (pi.project / ".pi").mkdir()
    (pi.project / ".pi" / "APPEND_SYSTEM.md").write_text("Speak like a pirate")

    run = pi.bind(*args).run("Check it")

    assert run.status == "ok"
    assert ("like a pirate" in str(model.requests[0].body)) == loaded
    assert ("-- --approve" in (run.detail or "")) == told
