"""Opens the conversation for a turn with an ACP agent, and picks its model."""

import os
from typing import Any, NamedTuple

import acp
from acp import schema
from acp.core import ClientSideConnection

from pactive_adapters.acp.dialects.plain import Dialect
from pactive_adapters.acp.errors import CannotRun
from pactive_adapters.acp.listener import emit
from pactive_adapters.acp.protocol import Request, Update
from pactive_adapters.plugin_files import RUN_VARIABLES, pactive_command
from pactive_core import __version__

_CANNOT_CONTINUE = "the agent can neither resume nor load one"
_MOST_MODELS_NAMED = 10

_Opened = schema.NewSessionResponse | schema.LoadSessionResponse | schema.ResumeSessionResponse


class Session(NamedTuple):
    id: str
    model: str | None


async def open_session(agent: ClientSideConnection, request: Request, dialect: Dialect) -> Session:
    can = await _initialize(agent)
    resumes = can.session_capabilities and can.session_capabilities.resume
    reopen = agent.resume_session if resumes else agent.load_session if can.load_session else None
    where: dict[str, Any] = {"cwd": os.getcwd(), "mcp_servers": _our_tools()}
    opened: _Opened
    if (session_id := request.conversation) and reopen:
        await dialect.bring_here(session_id)
        opened = await reopen(session_id=session_id, **where)
    elif request.must_continue:
        raise CannotRun(f"it needs its earlier conversation, and {_CANNOT_CONTINUE}")
    else:
        if session_id:
            emit(Update(note=f"it began a new conversation, since {_CANNOT_CONTINUE}"))
        opened = await agent.new_session(**where)
        session_id = opened.session_id
    if reopen:
        emit(Update(conversation=session_id))
    choice = _model_choice(opened)
    if request.model and not request.has_model_argument:
        await _set_model(agent, session_id, choice, request.model)
    return Session(session_id, request.model or (_name_of(choice) if choice else None))


async def _initialize(agent: ClientSideConnection) -> schema.AgentCapabilities:
    session = schema.ClientSessionCapabilities(token_usage=schema.TokenUsageCapabilities())
    offer = await agent.initialize(
        protocol_version=acp.PROTOCOL_VERSION,
        client_capabilities=schema.ClientCapabilities(session=session),
        client_info=schema.Implementation(name="pactive", version=__version__),
    )
    if offer.protocol_version != acp.PROTOCOL_VERSION:
        theirs, ours = offer.protocol_version, acp.PROTOCOL_VERSION
        raise ConnectionError(f"it speaks version {theirs} of the protocol, and pactive {ours}")
    return offer.agent_capabilities or schema.AgentCapabilities()


def _model_choice(opened: _Opened) -> schema.SessionConfigOptionSelect | None:
    for option in opened.config_options or ():
        if isinstance(option, schema.SessionConfigOptionSelect) and option.category == "model":
            return option
    return None


def _models_in(choice: schema.SessionConfigOptionSelect) -> dict[str, str]:
    """Return each model's name, by its value."""
    groups = (getattr(each, "options", [each]) for each in choice.options)
    return {model.value: model.name for group in groups for model in group}


def _name_of(choice: schema.SessionConfigOptionSelect) -> str:
    """The current model's value, unless that is a code which only the agent can read."""
    value = choice.current_value
    return value if value[:1].isalnum() else _models_in(choice).get(value, value)


async def _set_model(
    agent: ClientSideConnection,
    session_id: str,
    choice: schema.SessionConfigOptionSelect | None,
    model: str,
) -> None:
    if choice is None:
        raise CannotRun("the agent offers no choice of model, so it cannot apply --model")
    models = _models_in(choice)
    named = [value for value, name in models.items() if name.casefold() == model.casefold()]
    value = named[0] if len(named) == 1 and model not in models else model
    try:
        await agent.set_config_option(config_id=choice.id, session_id=session_id, value=value)
    except acp.RequestError as error:
        some = ", ".join(list(models)[:_MOST_MODELS_NAMED])
        raise CannotRun(f"the agent refused --model: {error}. Its models include {some}") from None


def _our_tools() -> list[schema.McpServerStdio]:
    command, *args = pactive_command("mcp")
    names = (name for name in RUN_VARIABLES if name in os.environ)
    env = [schema.EnvVariable(name=name, value=os.environ[name]) for name in names]
    return [schema.McpServerStdio(name="pactive", command=command, args=args, env=env)]
