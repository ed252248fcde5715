"""What pactive knows of Apprise's command line, the notify command that the manual recommends."""

import os
import re

from msgspec.structs import replace

from pactive_core.errors import InvalidValue
from pactive_core.model.events.assistants import StoredCommand
from pactive_core.model.runs.finished import Finished
from pactive_core.runtime.process.stored_command import read_env_file

# Since Apprise 2: some of the services took the notice, or one did not answer in time.
_EXIT_PARTIAL, _EXIT_TIMEOUT = 4, 5


def is_apprise(command: StoredCommand) -> bool:
    return os.path.basename(command.argv[0]) == "apprise"


def with_log(command: StoredCommand) -> StoredCommand:
    """Have Apprise print each message that it sends, and why one fails. By default it is silent."""
    program, *words = command.argv
    if any(re.fullmatch("-v+|--verbose", word) for word in words):
        return command
    return replace(command, argv=(program, "-vv", *words))


def splitting_urls(command: StoredCommand) -> dict[str, str]:
    """Return the env file's `APPRISE_URLS`, set to split a notice too long for its service.

    By default Apprise sends it whole, and the service refuses it on every try.
    """
    try:
        urls = read_env_file(command).get("APPRISE_URLS", "").strip(", \t\n")
    except InvalidValue:
        return {}  # The command will not start, and that is reported.
    each_url = re.split(r"[\s,]+(?=\w+://)", urls)
    return {"APPRISE_URLS": " ".join(map(_splitting, each_url))} if urls else {}


def may_have_sent(result: Finished) -> bool:
    """Whether a failed call reached one of several services, or sent a part of a split notice."""
    return result.exit_code in (_EXIT_PARTIAL, _EXIT_TIMEOUT) or " - INFO - Sent " in result.stdout


def _splitting(url: str) -> str:
    if re.search("[?&]overflow=", url):
        return url
    return f"{url}{'&' if '?' in url else '?'}overflow=split"
