"""A reminder service with many users. Any number of replicas can share one database."""

import asyncio
import logging
import os
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from typing import Annotated, Any

import httpx
from fastapi import FastAPI, Header, Request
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
User = Annotated[str, Header(alias="X-User", description="Set by the proxy that logs users in")]


async def send(gateway: httpx.AsyncClient, delivery: Delivery) -> None:
    """Push one reminder, and report what came of it."""
    push = {"device": delivery.assistant_metadata["device"], "text": delivery.text}
    try:
        (await gateway.post("/push", json=push | delivery.metadata)).raise_for_status()
    except httpx.ConnectError:  # Surely nothing was sent, so it is tried again later.
        await p.outbox.limited(delivery, "offline", has_worked=False)
    except httpx.HTTPError as error:
        await p.outbox.fail(delivery, repr(error))
    else:
        await p.outbox.answer(delivery, "Pushed.")


async def work(gateway: httpx.AsyncClient, deliveries: AsyncDeliveries) -> None:
    async for delivery in deliveries:
        try:
            await send(gateway, delivery)
        except Exception:  # The run ends as `unknown`, and the others go on.
            log.exception("could not report on %s", delivery.id)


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
    if isinstance(error, UnknownAssistant):  # Its next step may name other users.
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
    return await p.assistants.add(
        user,
        metadata={"device": account.device},
        config={
            "timezone": account.timezone,
            "policy.hourlyLimit": 5,
            "policy.minIntervalSeconds": 0,
            "policy.reach": "own",
        },
        exist_ok=True,
        confirm=True,
    )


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


@app.get("/runs")
async def runs(user: User) -> list[RunView]:
    return await p.runs.list(assistant=user)


@app.post("/tools/{name}")
async def call_tool(user: User, name: str, arguments: dict[str, Any]) -> ToolReply:
    """Make a tool call for the user's own model, to which no other user exists."""
    return await p.as_agent(assistant=user).tools.call(name, arguments)
