"""The `config` commands."""

import click

from pactive_cli import output
from pactive_cli.library import library
from pactive_cli.options import TAKES_TEXT, confirm_option
from pactive_cli.widths import cut
from pactive_core.model.events.assistants import ConfigValue
from pactive_core.model.explain.views import Setting
from pactive_core.model.literals import ConfigKey

_assistant = click.option("--assistant", metavar="NAME", help="This assistant's own value.")


@click.group()
def config() -> None:
    """Read and change limits and other settings.

    \b
    pactive config get
    pactive config set policy.quietHours 22:00-07:00 --confirm
    pactive config set policy.hourlyLimit 6 --assistant ops --confirm
    """


@config.command()
@click.argument("key", required=False)
@_assistant
def get(key: ConfigKey | None, assistant: str | None) -> None:
    """Print one value, or list every key."""
    settings = library().config
    if key is not None:
        found = settings.get(key, assistant=assistant)
        if not output.printed_json(found):
            output.answer(_typed(found.value))
        return
    output.listing(
        settings.list(assistant=assistant),
        KEY=lambda each: each.key,
        VALUE=lambda each: cut(_typed(each.value), 20),
        SET_ON=lambda each: each.set_on or "default",
        MEANING=lambda each: each.help,
    )


@config.command("set", context_settings=TAKES_TEXT)
@click.argument("key")
@click.argument("value")
@_assistant
@confirm_option
def set_key(key: ConfigKey, value: str, assistant: str | None, confirm: bool) -> None:
    """Set a key. A limit of 0 allows nothing, and the value none removes the limit."""
    _report(library().config.set(key, value, assistant=assistant, confirm=confirm), assistant)


@config.command()
@click.argument("key")
@_assistant
@confirm_option
def unset(key: ConfigKey, assistant: str | None, confirm: bool) -> None:
    """Reset a key to the value for all assistants, or to its default."""
    _report(library().config.unset(key, assistant=assistant, confirm=confirm), assistant)


def _report(setting: Setting, assistant: str | None) -> None:
    scope = f" for {assistant}" if assistant else ""
    output.receipt(setting, f"{setting.key} is now {_typed(setting.value)}{scope}.")


def _typed(value: ConfigValue) -> str:
    """Write a value as `config set` takes it."""
    return value if isinstance(value, str) else str(value).lower()
