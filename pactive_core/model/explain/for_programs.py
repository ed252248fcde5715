"""Rewrites a message for a program: a command becomes the library's call, and a flag its keyword.

Messages are written once, in the command line's terms. What they quote is left as it is.
"""

import re
import shlex

from pactive_core.model.tasks.options import OPTIONS

GROUPS = {
    **{each: each for each in ("config", "ledger", "memory", "notify", "outbox", "service")},
    **{each: each for each in ("inbox", "focus", "runs", "tasks", "sessions")},
    **{each: f"{each}s" for each in ("artifact", "assistant", "source", "thread")},
    "summary": "summaries",
}
"""The attribute of `Pactive` for each group of commands."""
CALLS = {
    **{each: each for each in ("apply", "board", "doctor", "export", "forecast", "plan")},
    **{each: each for each in ("send", "status", "tick", "usage", "when", "why")},
    **{each: f"tasks.{each}" for each in ("schedule", "edit", "snooze", "run")},
    **{each: f"tasks.{each}" for each in ("approve", "cancel", "pause", "resume")},
    **{each: f"runs.{each}" for each in ("open", "reply", "retry", "watch")},
    "daemon": "daemon().run",
    "log": "ledger.events",
}
"""The call for each single command."""
NO_CALL = ("bridge", "fleet", "install", "mcp", "uninstall")
KEYWORDS = {
    **{option.flag[2:]: option.name for option in OPTIONS},
    **{
        flag: flag.replace("-", "_")
        for flag in (
            *("acp", "adapter", "all", "allow", "assistant", "before", "capture", "channel"),
            *("check-every", "command", "confirm", "count", "decider", "ensure-fleet", "every"),
            *("host", "into", "limit", "listen", "max-waiting", "plan-id", "policy", "prompt"),
            *("reply", "resets-at", "role", "room", "route", "run", "scope", "sender", "since"),
            *("status", "text", "thread", "title", "to-session", "turn", "usage", "when"),
        )
    },
    **{each: f"{each}_" for each in ("continue", "for", "from")},
    **{each: f"{each.replace('-', '_')}s" for each in ("option", "only-room", "owner-room")},
}
"""The library's keyword for each flag. Any other flag in a message is another program's."""

_VERBS = {"ls": "list", "rm": "remove", "show": "get"}
_OTHER_CALLS = {"runs.get": "runs.report", "tasks.get": "tasks.report", "memory.get": "memory.show"}
_SERVICES = ("cron", "systemd", "launchd")
_PLACEHOLDERS = {
    **dict.fromkeys(("send", "runs.reply", "tasks.edit"), ("TEXT",)),
    "sources.bind": ("NAME",),
    "config.set": ("ZONE", "N"),
}
"""The words that a message leaves to be filled in, for each call. Elsewhere they are names."""

_WORD = r"(?:\$?'[^']*'|\"'\"|[^\s'`.,;()]|[.,;](?=[^\s`]))++"
_COMMANDS = "|".join((*GROUPS, *CALLS, *NO_CALL))
_PART = re.compile(
    # A host is started in a folder, and a command for another state root has that before it.
    rf"cd (?P<folder>{_WORD}) && pactive --assistant {_WORD} (?P<host>{_WORD})"
    rf"|`pactive (?P<quoted>(?:{_COMMANDS})\b[^`]*)`"
    rf"|(?:^|(?<=: ))(?:PACTIVE_\w+={_WORD} )*pactive (?P<bare>(?:{_COMMANDS})\b(?: {_WORD})*)"
    r"|`pactive (?P<other>[\w-]+)`"
    r"|`(?P<flag_in_ticks>--[a-z][^`]*)`"
    r"|`[^`]*`|(?<!\w)'(?:[^'\\\n]|\\.)*'(?!\w)|\"(?:[^\"\\\n]|\\.)*\""
    r"|(?:argument |-- )--[\w-]+"  # A host's own.
    r"|(?<![\w/=-])--(?P<flag>[a-z]+(?:-[a-z]+)*)(?![\w=/])",
    re.MULTILINE,
)


def for_a_program(message: str, given: tuple[str, ...] = ()) -> str:
    """Reword a message, but for the places where it repeats a text that the caller has `given`."""
    kept = [range(*at.span()) for text in given for at in re.finditer(re.escape(text), message)]

    def reworded(part: re.Match[str]) -> str:
        return part[0] if any(part.start() in each for each in kept) else _reworded(part)

    return _PART.sub(reworded, message)


def without_commands(message: str) -> str:
    """Return the message up to the first clause that has a shell command."""
    for part in _PART.finditer(message):
        if part["host"] or part["quoted"] or part["other"] or _is_command(part["bare"]):
            # A clause such as "If it is new," leads to the command, and goes with it.
            marks = re.finditer(r"\b(?:If|To) [^.;,\n]*, |([.;,] |\n)", message[: part.start()])
            ends = [mark.start() for mark in marks if mark[1]]
            return message[: ends[-1]].rstrip(".") if ends else ""
    return message


def _is_command(words: str | None) -> bool:
    return bool(words and _for_command(words, in_ticks=False))


def _reworded(part: re.Match[str]) -> str:
    if part["host"]:
        return f"open a session of {part['host']} in {part['folder']}"
    if command := part["quoted"] or part["bare"]:
        return _for_command(command, in_ticks=bool(part["quoted"])) or part[0]
    if part["other"]:
        return f"the command `{part['other']}`"
    flag, _, value = (part["flag"] or (part["flag_in_ticks"] or "")[2:]).partition(" ")
    if flag in _SERVICES:
        return f"`kind={flag!r}`"
    if flag not in KEYWORDS:
        return part[0]
    return f"`{KEYWORDS[flag]}={value!r}`" if value else f"`{KEYWORDS[flag]}`"


def _for_command(command: str, in_ticks: bool) -> str | None:
    """Return what stands for a command, or None if it is a sentence, as `pactive runs DSH` is."""
    try:
        words = shlex.split(command)
    except ValueError:
        return None
    if words[0] in GROUPS and not all(map(str.islower, words[1:2])):
        return None
    if words[0] in NO_CALL:
        return f"the command `{' '.join(word for word in words if word[:1] != '-')}`"
    return f"`{_call(words)}`" if in_ticks else _call(words)


def _call(words: list[str]) -> str:
    """Return the library's call for the words of a command."""
    (command, *given), keywords = _parsed(words)
    if command not in GROUPS:
        name = _single_call(command, given, keywords)
    else:
        verb = given.pop(0) if given else "ls"
        verb = "ls" if verb == "get" and not given else verb
        name = f"{GROUPS[command]}.{_VERBS.get(verb, verb)}"

    def literal(value: str | bool) -> str:
        return "..." if value in _PLACEHOLDERS.get(name, ()) else repr(value)

    values = *map(repr, given[:1]), *map(literal, given[1:])  # The first names what it is about.
    pairs = (f"{key}={literal(value)}" for key, value in keywords.items())
    return f"{_OTHER_CALLS.get(name, name)}({', '.join((*values, *pairs))})"


def _single_call(command: str, given: list[str], keywords: dict[str, str | bool]) -> str:
    """Name the call, which for some commands depends on their arguments. Those are taken out."""
    if command in ("pause", "resume") and not given:
        keywords.pop("all", None)
        given += [str(keywords.pop("assistant"))] if "assistant" in keywords else []
        return f"assistants.{command}" if given else command
    if command == "approve" and (not given or given[0].isdigit() or "deny" in keywords):
        verb = "deny" if keywords.pop("deny", None) else "approve" if keywords else "get"
        return f"approvals.{verb if given else 'list'}"
    is_of_a_run = command == "cancel" and given and given[0].startswith("r-")
    return "runs.cancel" if is_of_a_run else CALLS[command]


def _parsed(words: list[str]) -> tuple[list[str], dict[str, str | bool]]:
    """Split a command into its plain words and its flags. A word after a flag is its value."""
    plain: list[str] = []
    keywords: dict[str, str | bool] = {}
    open_key = None
    for word in words:
        flag = word[2:] if word.startswith("--") else None
        if flag in _SERVICES:
            keywords["kind"] = str(flag)
        elif flag and flag != "help":
            keywords[open_key := KEYWORDS.get(flag, flag)] = True
        elif open_key and not flag:
            keywords[open_key], open_key = word, None
        elif not flag:
            plain.append(word)
    return plain, keywords
