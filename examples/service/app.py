"""A reminder service with many users. Any number of replicas can share one database."""

import asyncio
import logging
import os
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from typing import Annotated, Any

import httpx
from fastapi import Depends, FastAPI, Header, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from pactive_core import (
    AssistantView,
    AsyncDeliveries,
    AsyncPactive,
    Delivery,
    LedgerError,
    NotFound,
    PactiveError,
    RunView,
    TaskView,
    ToolReply,
    UnknownAssistant,
)

SENDS_AT_ONCE = 8

log = logging.getLogger("reminders")
p = AsyncPactive()  # $PACTIVE_DATABASE_URL, else $PACTIVE_STATE_DIR


async def assistant_of(x_user: Annotated[str, Header(pattern=r"^[\w.@+-]{1,50}$")]) -> str:
    """Name the assistant of the user whom the proxy has logged in.

    The prefix keeps users from `default`, and the pattern from assistants' ids, which hold `#`.
    """
    return f"user-{x_user}"


User = Annotated[str, Depends(assistant_of)]


async def send(gateway: httpx.AsyncClient, delivery: Delivery) -> None:
    """Push one reminder, and report what came of it."""
    try:
        push = {"device": delivery.assistant_metadata["device"], "text": delivery.text}
        (await gateway.post("/push", json=push | delivery.metadata)).raise_for_status()
    except (httpx.ConnectError, httpx.ConnectTimeout):  # Nothing was sent, so it is tried again.
        await p.outbox.limited(delivery, "offline", has_worked=False)
    except httpx.HTTPStatusError as error:
        await p.outbox.fail(delivery, repr(error))
    except BaseException as error:  # After a timeout or a cancellation, it may have arrived.
        await p.outbox.unknown(delivery, repr(error))
        if not isinstance(error, httpx.HTTPError):
            raise
    else:
        await p.outbox.answer(delivery, "Pushed.")


async def work(gateway: httpx.AsyncClient, deliveries: AsyncDeliveries) -> None:
    async for delivery in deliveries:
        try:
            await send(gateway, delivery)
        except Exception:  # The other runs go on.
            log.exception("could not send %s", delivery.id)


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncGenerator[None]:
    async with (
        p,
        httpx.AsyncClient(base_url=os.environ["PUSH_URL"]) as gateway,
        p.deliveries(on_fault=log.warning) as deliveries,
        asyncio.TaskGroup() as workers,
    ):
        await p.config.set("globalGuard.hourlyLimit", 10_000, confirm=True)
        for _ in range(SENDS_AT_ONCE):
            workers.create_task(work(gateway, deliveries))
        yield
        deliveries.stop()  # The task group then waits for the pushes under way.


app = FastAPI(lifespan=lifespan)


@app.exception_handler(PactiveError)
async def refuse(request: Request, error: PactiveError) -> JSONResponse:
    if isinstance(error, LedgerError):
        log.error("the ledger is out of order", exc_info=error)
        return JSONResponse({"code": error.code}, 503)
    if isinstance(error, UnknownAssistant):  # This user has no account yet.
        return JSONResponse({"code": error.code}, 403)
    return JSONResponse(error.to_dict(), 404 if isinstance(error, NotFound) else 400)


class Account(BaseModel):
    device: str
    timezone: str


class Reminder(BaseModel):
    text: str
    when: str
    link: str | None = None


@app.post("/account")
async def sign_up(user: User, account: Account) -> AssistantView:
    """Make the user's account, or change its device and zone."""
    metadata = {"device": account.device}
    await p.assistants.add(
        user,
        metadata=metadata,
        config={
            "timezone": account.timezone,
            "policy.hourlyLimit": 5,
            "policy.minIntervalSeconds": 0,
            "policy.reach": "own",
        },
        enabled=True,  # Else what its model schedules from a woken turn would wait.
        exist_ok=True,
        confirm=True,
    )
    await p.config.set("timezone", account.timezone, assistant=user, confirm=True)
    return await p.assistants.edit(user, metadata=metadata, confirm=True)


@app.post("/reminders")
async def remind(user: User, reminder: Reminder) -> TaskView:
    metadata = {"link": reminder.link}
    return await p.tasks.schedule(reminder.text, reminder.when, assistant=user, metadata=metadata)


@app.get("/reminders")
async def reminders(user: User) -> list[TaskView]:
    return await p.tasks.list(assistant=user)


@app.delete("/reminders/{id}")
async def cancel(user: User, id: str) -> TaskView:
    return await p.tasks.cancel(id, assistant=user)


@app.post("/reminders/{id}/approval")
async def approve(user: User, id: str) -> TaskView:
    """Start a reminder that the user's model could only propose."""
    return await p.tasks.approve(id, assistant=user)


@app.get("/runs")
async def runs(user: User) -> list[RunView]:
    return await p.runs.list(assistant=user)


@app.get("/runs/{id}")
async def run(user: User, id: str) -> RunView:
    return await p.runs.get(id, assistant=user)


@app.post("/tools/{name}")
async def call_tool(user: User, name: str, arguments: dict[str, Any]) -> ToolReply:
    """Make a tool call for the user's own model, to which no other user exists."""
    return await p.as_agent(assistant=user).tools.call(name, arguments)
