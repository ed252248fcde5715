"""Stores a command with its surroundings, so that it runs the same whoever ticks."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence

from pactive_core.errors import InvalidValue
from pactive_core.model.slices.assistants import StoredCommand
from pactive_core.model.text import checked_text, is_secret

_BASICS = r"PATH|HOME|USER|LOGNAME|LANG|LANGUAGE|LC_\w+|XDG_\w+"
_ROUTE = r"(?i)\w*(_PROXY|_BASE_URL)"
_SHELL_WORD = r"\||\|\||&|&&|;|<|\d?>>?(&\d|/.*)?|\$\w+|\$\{\w+\}|\$\(.*"


def store(
    command: str | Sequence[str],
    cwd: str | os.PathLike[str] | None,
    env_file: str | os.PathLike[str] | None,
    home_variables: Iterable[str] = (),
) -> StoredCommand:
    env = {
        name: value
        for name, value in sorted(os.environ.items())
        if (re.fullmatch(_BASICS, name) or name in home_variables) and not is_secret(name)
    }
    stored = StoredCommand(
        argv=_split(command),
        cwd=os.path.realpath(_absolute(cwd or ".")),
        env={"PATH": os.defpath} | env,
        env_file=_absolute(env_file) if env_file else None,
    )
    texts = {"command": " ".join(stored.argv), "folder": stored.cwd, "env file": stored.env_file}
    for what, text in (texts | {f"variable {name}": env[name] for name in env}).items():
        if text and not text.isspace():
            checked_text(text, what)
    if not os.path.isdir(stored.cwd):
        raise InvalidValue(f"{stored.cwd} is not a folder")
    read_env_file(stored)
    return stored


def with_words(command: StoredCommand, words: str | Sequence[str]) -> StoredCommand:
    """Another command in the same surroundings."""
    return StoredCommand(_split(words), command.cwd, command.env, command.env_file)


def cautions(command: StoredCommand) -> Iterator[str]:
    if word := next((w for w in command.argv if re.fullmatch(_SHELL_WORD, w)), None):
        yield f"it runs without a shell, so {word!r} is plain text. For a shell, use sh -c '...'"
    given = read_env_file(command)
    withheld = [
        name
        for name in sorted(os.environ)
        if (is_secret(name) or re.fullmatch(_ROUTE, name)) and name not in given
    ]
    if withheld:
        yield (
            f"it will not get these from your shell: {', '.join(withheld)}."
            " Put those that it needs in a file, and bind with --env-file"
        )


def obstacle(command: StoredCommand) -> str | None:
    """What would keep the command from starting now."""
    try:
        path = (command.env | read_env_file(command)).get("PATH", "")
    except InvalidValue as error:
        return error.cause
    if not os.path.isdir(command.cwd):
        return f"its folder {command.cwd} is missing"
    program = command.argv[0]
    folders = [""] if os.sep in program else path.split(os.pathsep)
    places = (os.path.join(command.cwd, folder, program) for folder in folders)
    if found := next(filter(_is_executable, places), None):
        return _missing_interpreter(found, command.cwd)
    where = "" if os.sep in program else " on the PATH that it was bound with"
    return f"there is no executable {program}{where}"


def read_env_file(command: StoredCommand) -> dict[str, str]:
    """Values are taken as written: expanding `$NAME` would make them depend on who ticks."""
    if command.env_file is None:
        return {}
    from dotenv.parser import parse_stream

    try:
        with open(command.env_file, encoding="utf-8-sig") as file:
            entries = list(parse_stream(file))
    except OSError as error:
        raise InvalidValue(
            f"cannot read the env file {command.env_file}: {error.strerror}"
        ) from None
    except UnicodeDecodeError:
        raise InvalidValue(f"the env file {command.env_file} is not saved as UTF-8") from None
    for key, value, (text, line), error_in_line in entries:
        if error_in_line or "\0" in text or (key and (value is None or not key.isidentifier())):
            line += text[: len(text) - len(text.lstrip())].count("\n")
            raise InvalidValue(f"line {line} of the env file {command.env_file} is not NAME=value")
    return {entry.key: entry.value for entry in entries if entry.key and entry.value is not None}


def _is_executable(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)


def _missing_interpreter(program: str, cwd: str) -> str | None:
    """For a script whose venv is gone, the OS would say that the script itself is missing."""
    try:
        with open(program, "rb") as file:
            start = file.read(1024)
    except OSError:
        return None  # A program need not be readable.
    named = re.match(rb"#![ \t]*([^ \t\n\0]+)", start)
    if not named and b"\0" not in start:
        return f"{program} is a script with no #! line, and it runs without a shell"
    interpreter = os.fsdecode(named[1]) if named else None
    if interpreter is None or _is_executable(os.path.join(cwd, interpreter)):
        return None
    return f"the first line of {program} names {interpreter!r}, which is missing"


def _split(command: str | Sequence[str]) -> tuple[str, ...]:
    import shlex

    try:
        words = (
            shlex.split(checked_text(command, "command")) if isinstance(command, str) else command
        )
    except ValueError as error:
        raise InvalidValue(f"cannot split the command: {str(error).lower()}") from None
    argv = tuple(os.path.expanduser(w) if w.startswith("~/") else w for w in map(os.fspath, words))
    if not argv or not argv[0] or any("\0" in word for word in argv):
        raise InvalidValue("the command is empty, or holds a NUL")
    for name in re.findall(r"(?:^|\s)(\w+)=['\"]?[^\s$'\"]", " ".join(argv)):
        if name.isupper() and is_secret(name):
            raise InvalidValue(
                f"the command sets {name}, whose value would be stored in the ledger",
                f"Put {name}=... in a file, and bind with --env-file.",
            )
    for word in argv:
        if flag := re.fullmatch(r"(?s)(--([\w-]+-)?(api-key|token|secret|password))(=.*)?", word):
            raise InvalidValue(
                f"the value of {flag[1]} would be stored in the ledger",
                "Give it as a variable in a file, and bind with --env-file.",
            )
    if re.match(r"\w+=", argv[0]):
        raise InvalidValue(
            "the command runs without a shell, so it cannot start with NAME=value",
            "Put that in a file, and bind with --env-file.",
        )
    return argv


def _absolute(path: str | os.PathLike[str]) -> str:
    return os.path.abspath(os.path.expanduser(path))
