"""One user's slow command holds up no other user's call."""

import asyncio

import pytest

from pactive_core.aio import threads
from support.coroutines import ledger_locked, started, until

pytestmark = pytest.mark.slow


@pytest.fixture
def gate(tmp_path):
    """A folder where a `stuck` command notes that it runs, and waits for a file `open`."""
    (folder := tmp_path / "gate").mkdir()
    yield folder
    (folder / "open").touch()


def stuck(gate):
    loop = f"touch $$; until [ -e open ] || [ ! -d {gate} ]; do sleep 0.1; done"
    return ["sh", "-c", f"cd {gate}; if [ -e shut ]; then {loop}; fi; exit 1"]


async def taken(ap, count):
    batch = []
    async with ap.deliveries() as deliveries:
        while len(batch) < count:
            batch += await deliveries.next_batch(count)
    return sorted(batch, key=lambda each: each.assistant)


async def test_done_tests_run_side_by_side_and_keep_no_other_answer_waiting(p, ap, clock, gate):
    for user, done in ("a", stuck(gate)), ("b", stuck(gate)), ("c", None):
        p.assistants.add(user, confirm=True)
        p.tasks.schedule("x", "every 1h", assistant=user, done=done, confirm=True)
    clock.advance("1h")
    batch = await taken(ap, 3)
    (gate / "shut").touch()

    with ledger_locked(p):
        *slow, quick = [await started(ap.outbox.answer(each, "Green")) for each in batch]

    assert (await quick).status == "ok"
    await until(lambda: len([*gate.iterdir()]) == 3)
    (gate / "open").touch()
    assert [run.state for run in await asyncio.gather(*slow)] == ["closed"] * 2


async def test_notify_commands_take_no_thread_of_the_short_calls(p, ap, gate):
    count = threads._SHORT_CALLS_AT_ONCE
    p.config.set("globalGuard.hourlyLimit", count, confirm=True)
    for user in (f"user-{number}" for number in range(count)):
        p.assistants.add(user, confirm=True)
        p.notify.set(stuck(gate), assistant=user, confirm=True)
        p.tasks.schedule("x", "now", assistant=user)
    batch = await taken(ap, count)
    (gate / "shut").touch()

    reports = [await started(ap.outbox.limited(each)) for each in batch]
    await until(lambda: len([*gate.iterdir()]) > count)

    assert len(await ap.assistants.list()) == count
    (gate / "open").touch()
    await asyncio.gather(*reports)
