"""The pydantic-ai example, with a scripted model."""

import asyncio
import runpy
from pathlib import Path

import pytest

from pactive_core import AsyncPactive
from support.coroutines import cancel, started, until
from support.ledger import PATIENCE

pytestmark = pytest.mark.slow

EXAMPLE = Path(__file__).parents[2] / "examples/agent/agent.py"


def test_the_agent_schedules_its_work_and_is_woken_for_it(p, root, clock, capsys, monkeypatch):
    from pydantic_ai import ModelHTTPError, ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    def schedule(prompt):
        return ToolCallPart("pactive_schedule", {"prompt": prompt, "when": "10m"})

    script = [
        *(schedule("Check the deploy"), TextPart("I will check.")),
        *(schedule("Check again"), TextPart("Not live yet.")),
        *(ToolCallPart("pactive_list", {}), ModelHTTPError(500, "scripted")),
    ]
    heard, printed, offered = [], [], set()

    def reply(messages, info):
        heard.append(messages[-1].parts[-1].content)
        offered.update(tool.name for tool in info.function_tools)
        if isinstance(part := script.pop(0), Exception):
            raise part
        return ModelResponse([part])

    async def main():
        serve, ap = runpy.run_path(str(EXAMPLE))["serve"], AsyncPactive(root, clock=clock)
        serving = await started(serve(ap, FunctionModel(reply), "Watch the deploy"))
        for _ in range(3):
            printed.append(await until(lambda: capsys.readouterr().out or serving.done()))
            clock.advance("10m")
        await cancel(serving)

    monkeypatch.setattr("pydantic_ai.models.ALLOW_MODEL_REQUESTS", False)
    asyncio.run(asyncio.wait_for(main(), PATIENCE))

    assert offered == {tool.name for tool in p.as_agent(assistant="helper").tools.list()}
    assert heard[1].startswith("Scheduled")
    assert "nowhere" not in heard[1]
    assert (heard[2].splitlines()[-1], heard[4].splitlines()[-1]) == (
        "Check the deploy",
        "Check again",
    )
    assert printed[:2] == ["I will check.\n", "[ok] Not live yet.\n"]
    assert printed[2].startswith("[failed] ModelHTTPError")
    failed, ok = p.runs.list()
    assert failed.usage.total_tokens > 0 < ok.usage.total_tokens
    assert [*p.ledger.events(types="scheduled")][-1].actor.run_id == ok.id


def test_a_cancelled_turn_leaves_no_run_open(p, root, clock):
    from pydantic_ai.models.function import FunctionModel

    async def main():
        began = asyncio.Event()

        async def hang(messages, info):
            began.set()
            await asyncio.Event().wait()

        serve, ap = runpy.run_path(str(EXAMPLE))["serve"], AsyncPactive(root, clock=clock)
        serving = await started(serve(ap, FunctionModel(hang), None))
        await began.wait()
        await cancel(serving)

    p.assistants.add("helper", confirm=True)
    p.tasks.schedule("Check the deploy", "now", assistant="helper")
    asyncio.run(asyncio.wait_for(main(), PATIENCE))

    assert [run.status for run in p.runs.list()] == ["unknown"]
