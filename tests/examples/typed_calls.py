"""What type checkers must find in `AsyncPactive`. An `ignore` that is not needed fails too."""

# pyright: reportUnnecessaryTypeIgnoreComment=error

from collections.abc import AsyncIterator
from typing import assert_type

from pactive_core import (
    Answer,
    Arrived,
    AsyncPactive,
    AsyncSession,
    AsyncTarget,
    Delivery,
    Event,
    Handover,
    Pactive,
    Receipt,
    RunView,
    TaskView,
)
from pactive_core.events import Outcome


class Returns(AsyncTarget):
    async def deliver(self, handover: Handover) -> list[Receipt]:
        return [Answer(handover.text)]


class Yields(AsyncTarget):
    async def deliver(self, handover: Handover) -> AsyncIterator[Receipt]:
        yield Arrived()


async def calls() -> None:
    p = AsyncPactive(adapters={"returns": Returns(), "yields": Yields()})
    assert_type(await p.tasks.schedule("Check", when="1h", name="check"), TaskView)
    assert_type(await p.as_agent(assistant="a").runs.list(status="ok"), list[RunView])
    shared = {"timezone": "UTC", "policy.hourlyLimit": 5}
    await p.assistants.add("a", config=shared, confirm=True)
    async with p.sessions.open(host="mine") as session:
        assert_type(session, AsyncSession)
        assert_type(await session.wait(timeout=1), Delivery | None)
    async for delivery in p.deliveries():
        assert_type(delivery, Delivery)
    assert_type(await anext(p.ledger.events(types=Outcome)), Outcome)
    assert_type(await anext(p.ledger.events(types=["outcome"])), Event)
    assert_type(next(Pactive().ledger.events(types=[Outcome])), Outcome)

    await p.tasks.schedule("Check", wen="1h")  # type: ignore[call-arg]
    await p.tasks.schedule("Check", urgent="yes")  # type: ignore[arg-type]
    await p.tasks.shedule("Check")  # type: ignore[attr-defined]
    p.as_agent(asistant="a")  # type: ignore[call-arg]
    p.tasks.list()  # type: ignore[unused-coroutine]
    Pactive(adapters={"returns": Returns()})  # type: ignore[dict-item]
