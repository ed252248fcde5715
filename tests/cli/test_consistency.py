"""Flags, errors and JSON keys are alike from command to command."""

import re
from collections import defaultdict
from types import UnionType
from typing import Literal, Union, get_args, get_origin

import click
import msgspec
import pytest
from msgspec.structs import fields

import pactive_core
from pactive_cli.program import pactive
from pactive_core.model.records import View

NEVER_PRINTED = ("Handover", "ToolReply")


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


def results():
    """Yield the fields of each public result, by JSON key."""
    for name in pactive_core.__all__:
        kind = getattr(pactive_core, name)
        if isinstance(kind, type) and issubclass(kind, View) and name not in NEVER_PRINTED:
            assert not kind.__struct_config__.omit_defaults, kind
            yield name, {each.encode_name: each.type for each in fields(kind)}


def shape(annotation):
    """Return `list`, `str` and the like, leaving None aside."""
    if get_origin(annotation) in (Union, UnionType):
        return "|".join(sorted({shape(each) for each in get_args(annotation)} - {"NoneType"}))
    kind = get_origin(annotation) or annotation
    return {Literal: "str", tuple: "list"}.get(kind) or kind.__name__


def test_keys_are_named_by_one_rule():
    for name, keys in results():
        for key, annotation in keys.items():
            assert re.fullmatch("(?!is[A-Z]|seconds)[a-z][a-zA-Z0-9]*", key), (name, key)
            assert not key.endswith("At") or shape(annotation) == "datetime", (name, key)
        # These two belong to a state root or a file, where an assistant may have no id yet.
        if "assistant" in keys and name not in ("NotifyView", "Step"):
            assert "assistantId" in keys, name


def test_a_key_has_one_shape_wherever_it_is():
    shapes = defaultdict(set)
    for _, keys in results():
        for key, annotation in keys.items():
            shapes[key].add(shape(annotation))

    unlike = {key: each for key, each in shapes.items() if len(each) > 1}
    unlike = {key for key, each in unlike.items() if key[-1] != "s" or each != {"int", "list"}}
    assert unlike == set()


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
