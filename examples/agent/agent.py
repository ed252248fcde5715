"""A pydantic-ai agent that schedules its own work with pactive's tools, and is woken for it."""

import argparse
import asyncio
from contextlib import suppress
from typing import Any

import pydantic_ai
from pydantic_ai import Agent, RunContext, RunUsage
from pydantic_ai.models import Model

from pactive_core import AsyncPactive, Delivery, Tool

ASSISTANT = "helper"

Helper = Agent[AsyncPactive, str]
"""Its dependency is pactive, with the rights that the model has in this turn."""


def offered(tool: Tool) -> pydantic_ai.Tool[AsyncPactive]:
    async def call(context: RunContext[AsyncPactive], /, **arguments: Any) -> str:
        return (await context.deps.tools.call(tool.name, arguments)).text

    return pydantic_ai.Tool[AsyncPactive].from_schema(
        call, tool.name, tool.description, tool.parameters, takes_ctx=True
    )


async def wake(p: AsyncPactive, agent: Helper, delivery: Delivery) -> None:
    """Run one turn for a due prompt. Its tokens count toward the limits, however it ends."""
    used = RunUsage()
    text, report = "The turn was cut short.", p.outbox.unknown
    try:
        turn = agent.run(delivery.prompt, deps=p.as_agent(run_id=delivery), usage=used)
        text, report = (await turn).output, p.outbox.answer
    except pydantic_ai.AgentRunError as error:
        text, report = repr(error), p.outbox.fail
    finally:  # Also after Ctrl-C or a bug, since an open run holds up the assistant's next.
        usage = {"input_tokens": used.input_tokens, "output_tokens": used.output_tokens}
        run = await report(delivery, text, usage=usage)
    if run.status != "noop":  # The model found nothing worth saying.
        print(f"[{run.status}] {text}", flush=True)


async def serve(p: AsyncPactive, model: Model | str, request: str | None) -> None:
    """Answer the person's request, if any, and then each prompt that falls due."""
    await p.assistants.add(ASSISTANT, enabled=True, exist_ok=True, confirm=True)
    as_helper = p.as_agent(assistant=ASSISTANT)
    tools = [offered(tool) for tool in await as_helper.tools.list()]
    agent = Agent(model, deps_type=AsyncPactive, tools=tools)
    async with p.deliveries(ASSISTANT) as deliveries:  # From here on, tasks have somewhere to go.
        if request:
            print((await agent.run(request, deps=as_helper)).output, flush=True)
        async for delivery in deliveries:
            await wake(p, agent, delivery)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="as pydantic-ai names it: PROVIDER:MODEL")
    parser.add_argument("request", nargs="?")
    given = parser.parse_args()
    with suppress(KeyboardInterrupt):
        asyncio.run(serve(AsyncPactive(), given.model, given.request))
