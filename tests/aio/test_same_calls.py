"""`AsyncPactive` has each call of `Pactive`, and none blocks the loop."""

import asyncio
import inspect
import os
import subprocess
import sys
import threading
import typing
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar

import pytest

from pactive_core import AsyncPactive, InvalidValue, NotFound, Pactive, PersonRequired, RunView
from pactive_core.aio.facade import Facade
from support.coroutines import cancel, ledger_locked, started, until
from support.ledger import PATIENCE, events

# Steps that the library's own parts call, and that no program does.
INTERNAL = {"RunsWithConversations": {"view_in"}, "Session": {"open"}}
RENAMED = {"close": "aclose"}
WITHOUT_AWAIT = {"as_agent", "daemon", "deliveries", "events", "open", "stop", "watch"}


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


def parameters(method):
    *_, method = typing.get_overloads(method) or [method]
    found = inspect.signature(method).parameters.values()
    return [(each.name, each.kind, callable(each.default) or each.default) for each in found]


def differences(blocking, twin):
    """What the async twin lacks or has in another form, down through its groups."""
    owner = type(blocking).__name__
    for name in public(blocking) - INTERNAL.get(owner, set()):
        twin_name = name if hasattr(twin, name) else RENAMED.get(name, name)
        if not hasattr(twin, twin_name):
            yield owner, name, "is missing"
        elif isinstance(found := getattr(twin, twin_name), Facade):
            yield from differences(getattr(blocking, name), found)
        elif inspect.ismethod(method := getattr(blocking, name)):
            yield from ((owner, name, fault) for fault in faults_of(found, method))
        elif method != found:
            yield owner, name, "is another object"


def faults_of(twin, method):
    if parameters(method.__func__) != parameters(twin.__func__):
        yield "has other parameters"
    if method.__doc__ and not twin.__doc__:
        yield "has no docstring"
    if not (inspect.iscoroutinefunction(twin) or twin.__name__ in WITHOUT_AWAIT):
        yield "blocks"


async def test_it_has_every_call_with_the_same_parameters(p, ap):
    assert parameters(Pactive.__init__) == parameters(AsyncPactive.__init__)
    async with ap.sessions.open() as session:
        pairs = [(p, ap), (p.daemon(), ap.daemon()), (session._blocking, session)]
        pairs += [(p.ledger.events(), ap.ledger.events()), (p.deliveries(), ap.deliveries())]
        assert [each for pair in pairs for each in differences(*pair)] == []


def test_a_call_that_only_pactive_gains_is_noticed(p, ap, monkeypatch):
    monkeypatch.setattr(type(p.tasks), "clone", lambda self: None, raising=False)
    assert ("Tasks", "clone", "is missing") in differences(p, ap)


async def test_results_and_errors_are_those_of_the_blocking_calls(p, ap):
    task = await ap.tasks.schedule("Check", when="every 1h", name="check")
    assert await ap.tasks.list() == p.tasks.list() != []
    assert await ap.next_wake() == task.next_due_at
    with pytest.raises(NotFound):
        await ap.tasks.cancel("another")
    with pytest.raises(InvalidValue, match="`text` takes text"):
        await ap.outbox.answer("last", 7)


async def test_an_agent_has_an_agents_rights(ap):
    agent = ap.as_agent(assistant="default")
    reply = await agent.tools.call("pactive_schedule", {"prompt": "Check", "when": "10m"})
    assert not reply.is_error
    with pytest.raises(PersonRequired):
        await agent.assistants.add("other", confirm=True)


async def test_the_loop_runs_and_reads_are_answered_while_a_write_waits(p, ap):
    p.tasks.schedule("First", "1h")
    with ledger_locked(p):
        waiting = await started(ap.tasks.schedule("Second", "1h"))
        assert len(await ap.tasks.list()) == 1
        assert not waiting.done()
    assert (await waiting).prompt == "Second"


async def test_long_waits_take_no_thread_from_the_loop_or_from_short_calls(ap):
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))
    async with ap.deliveries() as deliveries:
        waits = [await started(anext(deliveries, None)) for _ in range(20)]
        assert await asyncio.to_thread(lambda: "free") == "free"
        assert await ap.tasks.list() == []
    assert await asyncio.gather(*waits) == [None] * 20


async def test_a_cancelled_call_is_made_before_the_block_ends(p, ap):
    p.tasks.schedule("First", "1h")
    async with ap:
        with ledger_locked(p):
            waiting = await started(ap.tasks.schedule("Second", "1h"))
            waiting.cancel()
            await asyncio.sleep(0)
            await cancel(waiting)
    assert len(p.tasks.list()) == 2


async def test_the_fault_of_a_cancelled_call_is_logged(ap, caplog):
    await cancel(await started(ap.tasks.cancel("another")))
    [record] = await until(lambda: caplog.records)
    assert record.exc_info[0] is NotFound


async def test_on_event_is_called_on_the_loop_before_the_call_returns(root):
    seen = []
    ap = AsyncPactive(root, on_event=lambda event: seen.append(threading.current_thread()))
    await ap.tasks.schedule("Check", "1h")
    assert seen == [threading.current_thread()] * len(events(root))


def test_a_callback_that_would_never_be_awaited_is_refused(root):
    with pytest.raises(InvalidValue, match="plain function"):
        AsyncPactive(root, on_event=asyncio.Queue().put)


async def test_a_call_sees_its_callers_context(root, clock):
    request, seen = ContextVar("request"), set()
    request.set("r1")
    await AsyncPactive(root, clock=lambda: seen.add(request.get()) or clock()).now()
    assert seen == {"r1"}


async def test_a_watch_goes_on_after_a_cancelled_step(p, ap):
    p.tasks.schedule("Check", "now")
    run = p.outbox.take()
    watch = ap.runs.watch(run)
    assert (await anext(watch)).state == "in-flight"
    await cancel(await started(anext(watch)))
    p.outbox.answer(run, "Green")
    assert [each.status async for each in watch if isinstance(each, RunView)] == ["ok"]


@pytest.mark.slow
def test_a_loop_that_is_left_with_its_waits_does_not_keep_python_from_exiting(root):
    program = """
import asyncio, sys
from pactive_core import AsyncPactive

async def main():
    p = AsyncPactive(sys.argv[1])
    session = await p.sessions.open()
    waits = session.wait(), anext(p.deliveries()), p.daemon().run()
    main.tasks = [*map(asyncio.ensure_future, waits)]
    await p.tasks.list()

asyncio.new_event_loop().run_until_complete(main())
"""
    subprocess.run([sys.executable, "-c", program, root], check=True, timeout=PATIENCE)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.slow
def test_a_forked_child_makes_calls_of_its_own(ap):
    asyncio.run(ap.tasks.schedule("Check", "1h"))
    if (pid := os.fork()) == 0:
        try:
            os._exit(len(asyncio.run(asyncio.wait_for(ap.tasks.list(), PATIENCE))))
        finally:
            os._exit(9)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 1
