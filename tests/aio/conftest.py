import asyncio
import inspect

import pytest

from pactive_core import AsyncPactive
from support.ledger import PATIENCE


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Run a test that is a coroutine on a loop of its own, where no callback may fail."""
    if not inspect.iscoroutinefunction(test := pyfuncitem.obj):
        return None
    faults = []

    async def run():
        asyncio.get_running_loop().set_exception_handler(lambda _, fault: faults.append(fault))
        async with asyncio.timeout(PATIENCE):
            await test(*(pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters))

    asyncio.run(run())
    assert faults == []
    return True


@pytest.fixture
def ap(root, clock):
    """The same state root and clock as `p` has."""
    return AsyncPactive(root, clock=clock)
