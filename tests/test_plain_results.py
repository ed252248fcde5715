"""Results, events and errors as plain dicts, and as the responses of FastAPI routes."""

import json
import subprocess
import sys
from typing import Any

import pytest

import pactive_core
from pactive_core import Delivery, Event, NotFound, RunView, TaskView, events
from pactive_core.model.plain import Plain


@pytest.fixture
def results(p):
    """One of most kinds of result, from a state root with a little history."""
    task = p.tasks.schedule("x", "every 1h", name="walk", metadata={"chatId": [7]})
    p.tasks.schedule("y", "now")
    run = p.outbox.answer(got := p.outbox.take(), "done", usage={"total_tokens": 9})
    return [
        *(task, got, run, p.tasks.report(task), p.runs.report(run), p.why(task), p.status()),
        *(p.assistants.bind("default", command="cat", confirm=True), p.config.get("timezone")),
        *(p.board(), p.usage(), p.forecast(for_="2h"), p.preview("1h"), p.export(), p.tick()),
        *(
            p.ledger.verify(),
            p.memory.note("Tea"),
            p.sources.add("mail", assistant="default", confirm=True),
        ),
        *(p.inbox.put("mail", "hi"), p.send("default", "hi"), p.tools.list()[0]),
        *p.ledger.events(),
    ]


def test_a_dict_has_each_attribute_in_jsons_own_types(results):
    for result in results:
        assert json.loads(json.dumps(result.to_dict())) == result.to_dict() == dict(result)
        assert result.to_dict().keys() - {"type"} == {*result.__struct_fields__}

    task, _, run = (each.to_dict() for each in results[:3])
    assert (task["next_due_at"], task["metadata"]) == ("2027-01-01T01:00:00Z", {"chatId": [7]})
    assert run["usage"]["total_tokens"] == 9
    assert (run["steps"][-1]["type"], run["steps"][-1]["status"]) == ("outcome", "ok")


def test_an_error_has_a_dict(p):
    with pytest.raises(NotFound) as raised:
        p.tasks.get("walk")
    assert raised.value.to_dict() == {
        "code": "not_found",
        "cause": "there is no live task 'walk'",
        "next_step": raised.value.next_step,
    }


@pytest.mark.slow
def test_neither_pydantic_nor_fastapi_is_imported(root):
    code = (
        "import sys, pactive_core\n"
        "dict(pactive_core.Pactive(sys.argv[1]).tasks.schedule('x', '1h'))\n"
        "pactive_core.events.Outcome\n"
        "assert not {'pydantic', 'pydantic_core', 'fastapi'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, root], check=True)


def route_for(value, annotation):
    def route():
        return value

    route.__annotations__ = {"return": annotation} if annotation else {}
    return route


def client_for(routes):
    """Serve each value at its number, from a route with the annotation beside it."""
    from fastapi import FastAPI
    from fastapi.testclient import TestClient

    app = FastAPI()
    for number, (value, annotation) in enumerate(routes):
        app.get(f"/{number}")(route_for(value, annotation))
    return TestClient(app)


@pytest.mark.slow
@pytest.mark.filterwarnings("error::UserWarning")
def test_a_route_returns_a_result_as_it_is_and_its_schema_holds(results):
    from jsonschema import validate

    routes, expected = [], []
    for result in {type(each): each for each in results}.values():
        kind, plain = type(result), result.to_dict()
        routes += (result, None), (result, kind), ([result], None), ([result], list[kind])
        routes += ({"it": result}, dict[str, Any]), (result, kind | None)
        expected += plain, plain, [plain], [plain], {"it": plain}, plain
    steps = [each for each in results if isinstance(each, Event)]
    routes += (steps, list[Event]), (steps[0], events.Outcome | events.Created)
    expected += [each.to_dict() for each in steps], steps[0].to_dict()
    client = client_for(routes)
    spec = client.get("/openapi.json").json()

    for number, body in enumerate(expected):
        assert client.get(f"/{number}").json() == body
        content = spec["paths"][f"/{number}"]["get"]["responses"]["200"]["content"]
        validate(body, content["application/json"]["schema"] | {"components": spec["components"]})
    run = spec["components"]["schemas"]["RunView"]
    assert run["required"] == [*RunView.__struct_fields__]
    assert run["properties"]["due_at"]["format"] == "date-time"
    assert "noop" in json.dumps(run["properties"]["status"])


@pytest.mark.slow
def test_each_public_result_and_event_has_a_schema():
    from pydantic import TypeAdapter

    public = (getattr(module, name) for module in (pactive_core, events) for name in module.__all__)
    kinds = {each for each in public if isinstance(each, type) and issubclass(each, Plain)}
    for kind in kinds - {pactive_core.Handover}:  # It holds functions.
        schema = TypeAdapter(kind).json_schema(mode="serialization")
        schema = schema["$defs"][kind.__name__] if "$ref" in schema else schema
        assert schema["properties"].keys() >= {*kind.__struct_fields__}


@pytest.mark.slow
def test_a_pydantic_model_holds_results_and_reads_them_back(results):
    from pydantic import BaseModel

    class Page(BaseModel):
        task: TaskView
        deliveries: list[Delivery]

    page = Page(task=results[0], deliveries=[results[1]])
    assert Page.model_validate_json(page.model_dump_json()) == page
