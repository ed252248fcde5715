"""The tools for a host that can answer a call to a tool which its requests do not name."""

from pactive_core import Tool
from pactive_core.adapter import COMPACT_TOOLS, TOOLS

OUR_TOOLS = tuple(dict.fromkeys(name for name, *_ in (*COMPACT_TOOLS, *TOOLS)))


def compact_tools() -> list[dict[str, object]]:
    """Return the few tools to offer to the model, and then the others, marked `hidden`."""
    offered = [Tool(*each) for each in COMPACT_TOOLS]
    names = {tool.name for tool in offered}
    others = [tool for tool in (Tool(*each) for each in TOOLS) if tool.name not in names]
    return [
        {
            "name": tool.name,
            "description": tool.description,
            "parameters": tool.parameters,
            "hidden": tool.name not in names,
        }
        for tool in offered + others
    ]
