"""Waits and cancels, in tests that are coroutines."""

import asyncio
from contextlib import contextmanager

import pytest


async def until(condition):
    """The condition's value, once it is true."""
    while not (value := condition()):
        await asyncio.sleep(0.003)
    return value


async def started(awaitable):
    """A task that has reached its first wait."""
    task = asyncio.ensure_future(awaitable)
    await asyncio.sleep(0)
    return task


async def cancel(task):
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


@contextmanager
def ledger_locked(p):
    """Keeps every writer waiting, as another process's change does."""
    with p._context.store.lock():
        yield
