"""Prints an error, with the command that would confirm a refused change."""

import os
import sys
from typing import NoReturn

from pactive_cli import output
from pactive_core.errors import ConfirmationRequired, PactiveError, PersonRequired
from pactive_core.ledger.root import Root
from pactive_core.model.text.limits import command_line, shell_word


def exit_with(error: PactiveError, args: list[str]) -> NoReturn:
    next_step, command = error.next_step, None
    if isinstance(error, ConfirmationRequired):
        command = _command_for_a_person(error, args)
        where = "A person can run this in another terminal"
        next_step = f"{where if isinstance(error, PersonRequired) else 'To go ahead'}:\n  {command}"
    if "--json" in args:
        fields = {"code": error.code, "message": error.cause, "nextAction": command or next_step}
        output.tell(output.as_json({"error": fields}))
    else:
        code = f"{error.code}: " if command else ""
        output.tell(f"error: {code}{error.cause}", colour="red")
        if next_step:
            output.tell(next_step)
    sys.exit(error.exit_code)


def _command_for_a_person(error: ConfirmationRequired, args: list[str]) -> str:
    words = list(args)
    if error.plan_id and not any(word.startswith("--plan-id") for word in words):
        words += ["--plan-id", error.plan_id]
    if error.needs_confirm and "--confirm" not in words:
        words.insert(words.index("--") if "--" in words else len(words), "--confirm")
    if not isinstance(error, PersonRequired):
        return command_line(*words)
    # The person's terminal has neither an agent's environment nor its folder.
    before = []
    if args[:2] in (["assistant", "bind"], ["source", "add"], ["source", "edit"]):
        before.append(f"cd {shell_word(os.getcwd())} &&")
    if os.environ.get("PACTIVE_STATE_DIR"):
        before.append(f"PACTIVE_STATE_DIR={shell_word(Root().path)}")
    if assistant := os.environ.get("PACTIVE_ASSISTANT"):
        before.append(f"PACTIVE_ASSISTANT={shell_word(assistant)}")
    return " ".join([*before, command_line(*words)])
