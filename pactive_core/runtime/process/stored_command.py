"""Stores a command with its surroundings, so that it runs the same whoever ticks."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pactive_core.errors import InvalidValue
from pactive_core.ledger.known_secrets import KnownSecrets, env_entries
from pactive_core.ledger.root import DATABASE_URL
from pactive_core.model.events.settings import StoredCommand
from pactive_core.model.text.limits import checked_text
from pactive_core.model.text.mask import Mask
from pactive_core.model.text.secrets import has_secret_name, is_secret, login_in_command
from pactive_core.model.text.shapes import is_plain
from pactive_core.runtime.process.child_environment import without_database_url

if TYPE_CHECKING:
    from pactive_core.model.state import State

# Settings that give no access by themselves, so the ledger may hold them.
_PASSED_ON = (
    r"PATH|HOME|USER|LOGNAME|SHELL|TMPDIR|TZ|LANG|LANGUAGE|LC_\w+|XDG_\w+"
    r"|ANTHROPIC_\w*MODEL|ANTHROPIC_VERTEX_PROJECT_ID|CLAUDE_CODE_USE_\w+|CLOUD_ML_REGION"
    r"|AWS_(PROFILE|REGION|DEFAULT_REGION|CONFIG_FILE)|GOOGLE_CLOUD_(PROJECT|LOCATION)"
    r"|NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL|AWS)_CA_BUNDLE"
)
# What else changes where a command's requests go, or what it may reach. SSH_AUTH_SOCK lends the
# person's keys, and lasts only as long as their login.
_NAMED = (
    r"(?i)\w*(_PROXY|_BASE_URL)|(ANTHROPIC|OPENAI|AZURE_OPENAI|GEMINI|GOOGLE|AWS)_\w+"
    r"|SSH_AUTH_SOCK|GIT_SSH(_COMMAND)?|GIT_CONFIG_GLOBAL|KUBECONFIG|DOCKER_HOST"
)
_SHELL_WORD = r"\||\|\||&|&&|;|<|\d?>>?(&\d|/.*)?|\$\w+|\$\{\w+\}|\$\(.*"
_USE_A_FILE = "Give it as a variable in a file, and bind with --env-file."


def store(
    command: str | Sequence[str],
    cwd: str | os.PathLike[str] | None,
    env_file: str | os.PathLike[str] | None,
    home_variables: Iterable[str] = (),
    secrets: KnownSecrets | None = None,
    machine_id: str | None = None,
) -> StoredCommand:
    """Return the command to store, unless it holds a secret. `secrets` learns its env file."""
    secrets = secrets or KnownSecrets(env_files=list)
    env = _variables(home_variables)
    stored = StoredCommand(
        argv=_split(command),
        cwd=os.path.realpath(_absolute(cwd or ".")),
        env=env,
        env_file=_absolute(env_file) if env_file else None,
        machine_id=machine_id,
    )
    texts = {"command": " ".join(stored.argv), "folder": stored.cwd, "env file": stored.env_file}
    for what, text in (texts | {f"variable {name}": env[name] for name in env}).items():
        if text and not text.isspace():
            checked_text(text, what)
    if not os.path.isdir(stored.cwd):
        raise InvalidValue(f"{stored.cwd} is not a folder")
    secrets.learn(read_env_file(stored))
    _refuse_secrets(stored.argv, secrets.mask())
    return stored


def store_command(
    argv: Sequence[str], cwd: str | None, variables: Iterable[str] = ()
) -> StoredCommand:
    """Make a command fit for a `Binding`, or raise `InvalidValue` if it holds a secret.

    Of this process's environment, the command keeps the usual settings and `variables`.
    """
    return store(argv, cwd, None, variables)


def folder(path: str | os.PathLike[str], what: str) -> str:
    """Return the real path of a folder, or raise if there is none."""
    given = os.fspath(path)
    if not given.strip() or "\0" in given or not os.path.isdir(_absolute(given)):
        raise InvalidValue(f"{what} takes a folder that exists, not {given!r:.200}")
    return checked_text(os.path.realpath(_absolute(given)), "folder")


def with_words(command: StoredCommand, words: str | Sequence[str], mask: Mask) -> StoredCommand:
    """Return another command in the same surroundings."""
    _refuse_secrets(argv := _split(words), mask)
    return replace(command, argv=argv)


def for_here(state: "State", assistant_id: str, command: StoredCommand) -> StoredCommand:
    """Return a task's command as this machine runs it.

    Another machine's PATH and HOME mean nothing here, so it gets those of its assistant's target.
    """
    if state.machines.is_ours(command):
        return command
    target = found.target if (found := state.assistants.get(assistant_id)) else None
    own = target.command if target and state.machines.is_ours(target) else None
    return replace(command, env=own.env if own else _variables())


def refuse_secret_options(options: Mapping[str, object], secrets: KnownSecrets) -> None:
    """Refuse an adapter's options if one holds a secret, since they are stored as they are."""
    for name, value in options.items():
        if isinstance(value, Mapping):
            refuse_secret_options(value, secrets)
            continue
        secrets.mask().refuse_secret(str(value), f"option {name}", _USE_A_FILE)
        if has_secret_name(name) and isinstance(value, str) and not is_plain(value):
            raise InvalidValue(f"the option {name} would be stored in the ledger", _USE_A_FILE)


def environment(command: StoredCommand) -> dict[str, str]:
    """Return the variables with which the command starts now."""
    stored = dict(command.env)
    if not os.path.isdir(stored.get("TMPDIR", "/")):
        del stored["TMPDIR"]  # It went with a login or a reboot, and the default will do.
    return stored | without_database_url(read_env_file(command))


def warnings(*commands: StoredCommand) -> list[str]:
    """List how the commands will differ from ones typed in a shell, and why one cannot start."""
    found = (text for each in commands for text in (*differences(each), obstacle(each)))
    return [*dict.fromkeys(filter(None, found))]


def differences(command: StoredCommand) -> Iterator[str]:
    """Yield the ways in which the command will differ from one typed in a shell."""
    if word := next((w for w in command.argv if re.fullmatch(_SHELL_WORD, w)), None):
        yield f"it runs without a shell, so {word!r} is plain text. For a shell, use sh -c '...'"
    yield from env_file_warnings(command.env_file) if command.env_file else ()
    given = environment(command)
    withheld = [
        name
        for name, value in sorted(os.environ.items())
        if name not in given and name != DATABASE_URL and _matters(name, value)
    ]
    if withheld:
        yield (
            f"it will not get these from your shell: {', '.join(withheld)}."
            " Put those that it needs in a file, and bind with --env-file"
        )


def env_file_warnings(path: str) -> Iterator[str]:
    """Yield the lines that will not do what they would in a shell. No value is shown."""
    for line, name, value, is_literal in env_entries(path):
        where = f"line {line} of the env file {path}"
        if not is_literal and _expects_a_shell(name or "", value):
            yield f"{where} is taken as written, with no $NAME or ~ expanded. Write {name} in full"
        elif name in ("SSH_AUTH_SOCK", "TMPDIR") and value and not os.path.exists(value):
            yield f"{where} sets {name} to a path that does not exist"


def obstacle(command: StoredCommand) -> str | None:
    """Say what would keep the command from starting now."""
    try:
        path = (command.env | read_env_file(command)).get("PATH", "")
    except InvalidValue as error:
        return error.cause
    if not os.path.isdir(command.cwd):
        return f"its folder {command.cwd} is missing"
    program = command.argv[0]
    folders = [""] if os.sep in program else path.split(os.pathsep)
    candidates = (os.path.join(command.cwd, folder, program) for folder in folders)
    if found := next(filter(_is_executable, candidates), None):
        return _missing_interpreter(found, command.cwd)
    where = "" if os.sep in program else " on the PATH that it was bound with"
    shown = program if program.isprintable() else repr(program)  # As with a pasted no-break space.
    return f"there is no executable {shown}{where}"


def read_env_file(command: StoredCommand) -> dict[str, str]:
    """Return the file's variables as written: an expanded `$NAME` would depend on who ticks."""
    entries = env_entries(command.env_file) if command.env_file else ()
    return {entry.name: entry.value for entry in entries if entry.name}


def _variables(more: Iterable[str] = ()) -> dict[str, str]:
    """Return those of this process's variables that a stored command keeps."""
    return {"PATH": os.defpath} | {
        name: value
        for name, value in sorted(os.environ.items())
        if (re.fullmatch(_PASSED_ON, name) or name in more) and not is_secret(name, value)
    }


def _matters(name: str, value: str) -> bool:
    return has_secret_name(name) or is_secret(name, value) or bool(re.fullmatch(_NAMED, name))


def _expects_a_shell(name: str, value: str) -> bool:
    """Whether the value needs expanding. In a password, only a whole reference counts."""
    reference = r"\$[A-Za-z_]\w*|\$\{.+\}|\$\(.+\)"
    if has_secret_name(name):
        return re.fullmatch(reference, value) is not None
    return re.search(f"{reference}|(^|:)~(/|$)", value) is not None


def _is_executable(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)


def _missing_interpreter(program: str, cwd: str) -> str | None:
    """Name a script's missing interpreter. The OS would say that the script itself is missing."""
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
    if re.match(r"\w+=", argv[0]):
        raise InvalidValue(
            "the command runs without a shell, so it cannot start with NAME=value",
            "Put that in a file, and bind with --env-file.",
        )
    return argv


def _refuse_secrets(argv: Sequence[str], mask: Mask) -> None:
    if name := login_in_command(argv):
        raise InvalidValue(f"the value of {name} would be stored in the ledger", _USE_A_FILE)
    mask.refuse_secret(" ".join(argv), "command", _USE_A_FILE)


def _absolute(path: str | os.PathLike[str]) -> str:
    return os.path.abspath(os.path.expanduser(path))
