from msgspec import Struct, inspect

from pactive_core.features.wiring import SCHEMA
from pactive_core.model.events.runs import Run
from pactive_core.model.events.tasks import Task
from pactive_core.model.records import Record
from pactive_core.model.schema import layout
from support.histories import state_of, write_rich_history


def changeable_parts(value):
    if isinstance(value, Struct) and not isinstance(value, Record):
        parts = [getattr(value, field) for field in value.__struct_fields__]
    elif isinstance(value, dict | list | tuple):
        parts = value.values() if isinstance(value, dict) else value
    else:
        return set()
    own = set() if isinstance(value, tuple) else {id(value)}
    return own.union(*map(changeable_parts, parts))


def test_a_copy_is_equal_and_shares_nothing_that_an_event_can_change(root, clock, p):
    write_rich_history(root, clock)
    p.sources.add("chat", assistant="ops", policy="append", confirm=True)
    p.inbox.put_many("chat", [{"text": "one"}, {"text": "two"}])
    state = state_of(root)
    twin = state.copy()
    assert twin == state
    assert not changeable_parts(twin) & changeable_parts(state)


def test_no_task_or_run_has_a_container_that_a_copy_would_share():
    containers = {
        field
        for kind in (Task, Run)
        for field, annotation in kind.__annotations__.items()
        if any(f"{name}[" in str(annotation) for name in ("list", "dict", "set"))
    }
    assert containers == {"appended"}


def test_the_snapshot_shrinks_once_a_few_lines_have_ended_most_of_it(root, p):
    p.assistants.add("ops", confirm=True)
    for _ in range(20):
        p.tasks.schedule("x" * 50_000, "1h", assistant="ops")
    snapshot = root / "cache" / "snapshot"
    assert snapshot.stat().st_size > 500_000
    p.assistants.remove("ops", confirm=True)
    assert snapshot.stat().st_size < 5_000


def mutable_structs(kind):
    if isinstance(kind, inspect.StructType):
        if not issubclass(kind.cls, Record):
            yield kind.cls
            for field in kind.fields:
                yield from mutable_structs(field.type)
        return
    single = (getattr(kind, name, None) for name in ("item_type", "value_type"))
    for part in (*filter(None, single), *getattr(kind, "types", getattr(kind, "item_types", ()))):
        yield from mutable_structs(part)


def test_the_snapshots_seal_covers_every_struct_in_the_state():
    """A quoted annotation would hide one from it."""
    for struct in mutable_structs(inspect.type_info(SCHEMA.state)):
        assert str(struct.__struct_fields__) in layout(SCHEMA.state), struct
