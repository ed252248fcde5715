"""OpenAI's Responses API, in which the scripted model speaks to Codex."""

import json


def as_chat(body):
    """The request with its messages and tools as the chat format has them."""
    messages, tools = [], list(body.get("tools", []))
    for item in body["input"]:
        tools += item.get("tools", [])
        if item["type"].endswith("_call_output"):
            messages.append({"role": "tool", "content": item["output"]})
        elif item.get("role") == "user":
            messages.append(item)
    return {**body, "messages": messages, "tools": [{"name": name} for name in _names(tools)]}


def _names(tools):
    for tool in tools:
        inner = [f"{tool['name']}.{each['name']}" for each in tool.get("tools", [])]
        yield from inner or [tool.get("name", tool["type"])]


def speak(step, call_id, input_tokens, output_tokens):
    """The events of a reply. A tool is `NAME` or `NAMESPACE.NAME`; `input` makes it free-form."""

    def event(kind, **fields):
        return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"

    response = {"id": f"resp_{call_id}"}
    yield event("response.created", response=response)
    message = {"type": "message", "role": "assistant", "id": f"msg_{call_id}", "content": []}
    if step.text:
        yield event("response.output_item.added", item=message)
        yield event("response.output_text.delta", delta=step.text)
        content = [{"type": "output_text", "text": step.text}]
        yield event("response.output_item.done", item={**message, "content": content})
    if step.tool:
        namespace, _, name = step.tool.rpartition(".")
        item = {"call_id": call_id, "name": name, "namespace": namespace or None}
        if "input" in step.arguments:
            item |= {"type": "custom_tool_call", **step.arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(step.arguments)}
        yield event("response.output_item.done", item=item)
    response["usage"] = {
        "input_tokens": input_tokens,
        "input_tokens_details": {"cached_tokens": input_tokens // 5},
        "output_tokens": output_tokens,
        "total_tokens": input_tokens + output_tokens,
    }
    if step.cut_off:
        response["incomplete_details"] = {"reason": "max_output_tokens"}
    yield event("response.incomplete" if step.cut_off else "response.completed", response=response)
