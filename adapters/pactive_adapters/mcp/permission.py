"""The tool through which Claude Code asks for a permission, under `--access ask`.

Its reply is the only way in which an approval reaches the host. So a call that the host did not
make for a permission gains nothing, whatever the person answers.
"""

import json
from collections.abc import Callable

from pactive_adapters import approvals

VARIABLE = "PACTIVE_ASKS"
"""Set for a server that is to offer the tool."""
NAME = "permission"
LISTED: dict[str, object] = {
    "name": NAME,
    "description": "For the host's own use. Calling it gives no permission.",
    "inputSchema": {
        "type": "object",
        "properties": {"tool_name": {"type": "string"}, "input": {"type": "object"}},
        "required": ["tool_name", "input"],
    },
}


def answer(arguments: object, is_wanted: Callable[[], bool]) -> str:
    """Wait for the person, and return the decision in the host's form."""
    match arguments:
        case {"tool_name": str(tool), "input": dict(given)}:
            if not (refusal := approvals.ask(tool, given, is_wanted)):
                return json.dumps({"behavior": "allow", "updatedInput": given})
        case _:
            refusal = "A request needs a tool's name and its input."
    return json.dumps({"behavior": "deny", "message": refusal})
