"""`Pactive.config`: reads and changes settings."""

import builtins
from collections.abc import Callable

from msgspec.structs import replace

from pactive_core.model import config
from pactive_core.model.assistants import set_config, unset_config
from pactive_core.model.change import Change
from pactive_core.model.events.assistants import Assistant, ConfigValue
from pactive_core.model.explain.views import Setting, setting
from pactive_core.model.explain.warnings import about_budget
from pactive_core.model.literals import ConfigKey
from pactive_core.model.lookup import readable_filter
from pactive_core.model.state import State
from pactive_core.runtime.api.arguments import AssistantRef, id_of
from pactive_core.runtime.context import Api


class Config(Api):
    """Reads and changes settings. With `assistant`, a call is about its own value."""

    def get(self, key: ConfigKey, *, assistant: AssistantRef | None = None) -> Setting:
        self._context.require_unconfined("read the config")
        with self._store.read() as (state, _):
            return setting(state, config.key_named(key), self._assistant(state, id_of(assistant)))

    def list(self, *, assistant: AssistantRef | None = None) -> builtins.list[Setting]:
        self._context.require_unconfined("read the config")
        with self._store.read() as (state, _):
            found = self._assistant(state, id_of(assistant))
            return [setting(state, key, found) for key in config.KEYS.values()]

    def set(
        self,
        key: ConfigKey,
        value: ConfigValue,
        *,
        assistant: AssistantRef | None = None,
        confirm: bool = False,
    ) -> Setting:
        """Set a key. `value` may also be text, as typed, and None lifts a limit."""
        assistant = id_of(assistant)
        return self._change(lambda c: set_config(c, key, value, assistant), key, assistant, confirm)

    def unset(
        self, key: ConfigKey, *, assistant: AssistantRef | None = None, confirm: bool = False
    ) -> Setting:
        """Reset a key to the value for all assistants, or to its default."""
        assistant = id_of(assistant)
        return self._change(lambda c: unset_config(c, key, assistant), key, assistant, confirm)

    def _change(
        self, step: Callable[[Change], None], name: str, ref: str | None, confirm: bool
    ) -> Setting:
        def decide(change: Change) -> Setting:
            step(change)
            state, key = change.state, config.key_named(name)
            assistant = self._assistant(state, ref)
            concerned = [assistant] if assistant else state.assistants.values()
            budgets = concerned if key in (config.TOKEN_LIMIT, config.COST_LIMIT) else ()
            warnings = tuple(line for each in budgets for line in about_budget(state, each))
            if key is config.CALENDAR:
                warnings = _about_calendar(change, assistant)
            return replace(setting(state, key, assistant), warnings=warnings)

        return self._context.confirmed(decide, confirm, "change the config")

    def _assistant(self, state: State, ref: str | None) -> Assistant | None:
        return state.assistants.get(readable_filter(state, ref, self._context.reach(state)) or "")


def _about_calendar(change: Change, assistant: Assistant | None) -> tuple[str, ...]:
    from pactive_core.model.tasks.calendars import calendar_findings

    tasks = change.state.tasks_of(assistant.id if assistant else None)
    return tuple(
        f"{each.detail}; run: {each.next_action}" if each.next_action else each.detail
        for each in calendar_findings(change.state, tasks, change.now)
    )
