"""A page's shell examples run, one after the other, with stand-ins for other people's programs."""

from pathlib import Path

import pytest

from support.manual import run_shell_examples
from support.secrets import TOKEN
from support.slow import slow_after

CHECKOUT = Path(__file__).parent.parent
OPS = "pactive assistant add ops --confirm"
# No daemon runs, so nothing connects. The person sends each pairing code as soon as it is printed.
A_BOT = """
echo TELEGRAM_BOT_TOKEN=123456:made-up-key-of-a-bot >bot.env
pactive() {
    [ "$1 $2" = "source pair" ] || { command pactive "$@"; return; }
    command pactive inbox put "$3" "$(command pactive "$@")" --id 1 --sender 7 --room 7
}
"""
A_HOOK = f"echo WEBHOOK_TOKEN={TOKEN} >hook.env"
A_ROOM = "pactive source add {} --assistant default --reply cat --owner-room ops --confirm"

# What a page takes for granted.
PAGES = {
    "README.md": f"{A_BOT}pactive tick",
    "docs/guides/backup.md": "root=$PACTIVE_STATE_DIR; pactive schedule x --when 1h",
    "docs/guides/chat.md": A_BOT,
    "docs/guides/costs.md": f"{OPS}; pactive export >pactive.toml",
    "docs/guides/fleet.md": "",
    "docs/guides/inbox.md": f"{OPS}; touch ~/model.env signal.env; {A_HOOK}",
    "docs/guides/memory.md": A_ROOM.format("chat"),
    "docs/guides/messages.md": f"{OPS}; pactive assistant add lead --confirm",
    "docs/guides/running.md": "",
    "docs/guides/sessions.md": OPS,
    "docs/guides/supervision.md": f"touch ~/notify.env; pactive tick; {A_ROOM.format('phone')}",
    "docs/guides/targets.md": "mkdir -p ~/project",
    "docs/reference/config.md": "",
    "docs/reference/scheduling.md": "",
}


@pytest.mark.parametrize("page", slow_after(1, PAGES))
def test_the_shell_examples_run(cli, page):
    run_shell_examples(cli, CHECKOUT / page, PAGES[page])
