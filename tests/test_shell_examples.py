"""A page's shell examples run, one after the other, with stand-ins for other people's programs."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.herdr.server import Fake
from support.ledger import PATIENCE
from support.schedulers import Schedulers
from support.secrets import TOKEN
from support.slow import slow_after
from support.stand_ins import stand_in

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
NEEDS_THE_CHECKOUT = re.compile(r"scripts/|benchmarks/|pip install")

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


@pytest.fixture
def shell(cli):
    Schedulers(cli)
    for name in ("pi", "dsh", "my-agent", "apprise", "curl", "make"):
        program = stand_in(cli, name, "cat >/dev/null; echo 9.9.9")
    for name in ("is-red.sh", "is-green.sh", "has-archive.sh"):
        shutil.copy(program, cli.folder / name)
    result = '{"type": "result", "is_error": false, "result": "9.9.9"}'
    stand_in(cli, "claude", f"cat >/dev/null; echo '{result}'")
    cli.env["PATH"] = f"{program.parent}{os.pathsep}{cli.env['PATH']}"
    with Fake(cli.env) as herdr:

        def run(script):
            options = {"cwd": cli.folder, "env": herdr.env, "input": "", "timeout": PATIENCE}
            done = subprocess.run(["sh", "-exc", script], capture_output=True, text=True, **options)
            assert done.returncode == 0, done.stdout + done.stderr

        yield run


@pytest.mark.parametrize("page", slow_after(1, PAGES))
def test_the_shell_examples_run(shell, page):
    blocks = re.findall(r"```sh\n(.*?)```", (CHECKOUT / page).read_text("utf-8"), re.S)
    examples = [block for block in blocks if not NEEDS_THE_CHECKOUT.search(block)]
    assert examples
    if "| jq " in str(examples) and not shutil.which("jq"):
        pytest.skip("needs jq")

    shell("\n".join([PAGES[page], *(f"(\n{example})" for example in examples)]))
