"""Flags, errors and JSON keys are alike from command to command."""

import re
from collections import defaultdict

import click
import msgspec
import pytest

import pactive_core
from pactive_cli.program import pactive
from pactive_core.model.records import View


def commands(group=pactive, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))
        if getattr(command, "invoke_without_command", True):
            yield " ".join((*path, name)), command


def options(command):
    return {each.opts[0]: each for each in command.params if isinstance(each, click.Option)}


def test_every_command_takes_json_and_explains_itself_and_its_options():
    for name, command in commands():
        assert command.help, name
        assert "--json" in options(command), name
        for flag, option in options(command).items():
            assert option.hidden or (option.help and (option.is_flag or option.metavar)), (
                name,
                flag,
            )


def test_a_flag_takes_the_same_kind_of_value_wherever_it_is():
    kinds = defaultdict(set)
    for _, command in commands():
        for flag, option in options(command).items():
            kinds[flag].add(option.metavar)
    # A message is from an assistant and a preview from an instant; folders and notes have scopes.
    # `send` names a thread with its receiver, and `focus` a room with its source.
    unlike = {flag for flag, metavars in kinds.items() if len(metavars) > 1}
    # `erase --text` takes only stdin. Answers go to a room, and a ledger to a place.
    assert unlike == {"--from", "--room", "--scope", "--text", "--thread", "--to"}


def test_every_result_has_all_its_keys_in_camel_case():
    for name in pactive_core.__all__:
        getattr(pactive_core, name)

    def views(kind):
        return [view for each in kind.__subclasses__() for view in (each, *views(each))]

    for view in views(View):
        assert not view.__struct_config__.omit_defaults, view
        for key in view.__struct_encode_fields__:
            assert re.fullmatch("[a-z][a-zA-Z0-9]*", key), (view, key)


@pytest.mark.parametrize(
    "args", [("runs", "--limit", "x"), ("runs", "--limit", "-1"), ("send", "ops"), ("memory", "x")]
)
def test_a_mistake_reads_the_same_whoever_finds_it(cli, args):
    assert cli(*args, code=2).stderr.startswith("error: ")
    error = msgspec.json.decode(cli(*args, "--json", code=2).stderr)["error"]
    assert list(error) == ["code", "message", "nextAction"]


def test_the_librarys_words_work_too_and_a_bare_group_shows_its_help(cli):
    assert cli.json("assistant", "list") == []
    assert "Commands:" in cli("source", code=2).stderr
