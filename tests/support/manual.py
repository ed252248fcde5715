"""Runs a manual's examples, with stand-ins for other people's programs."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from support.herdr.server import Fake
from support.ledger import PATIENCE
from support.schedulers import Schedulers
from support.stand_ins import stand_in

_NEEDS_THE_CHECKOUT = re.compile(r"scripts/|benchmarks/|pip install")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)


def run_program(source, folder):
    (folder / "example.py").write_text(source, encoding="utf-8")
    runner = ["-m", "pytest", "--basetemp=tmp"] if "def test_" in source else []
    command = [sys.executable, *runner, "example.py"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout


def run_shell_examples(cli, page, first):
    """Run the commands in `first`, and then the page's examples one after the other."""
    examples = [block for block in blocks(page, "sh") if not _NEEDS_THE_CHECKOUT.search(block)]
    assert examples
    if "| jq " in str(examples) and not shutil.which("jq"):
        pytest.skip("needs jq")
    script = "\n".join([first, *(f"(\n{example})" for example in examples)])
    _add_stand_ins(cli)
    with Fake(cli.env) as herdr:
        options = {"cwd": cli.folder, "env": herdr.env, "input": "", "timeout": PATIENCE}
        done = subprocess.run(["sh", "-exc", script], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


def _add_stand_ins(cli):
    Schedulers(cli)
    for name in ("pi", "dsh", "my-agent", "apprise", "curl", "make"):
        program = stand_in(cli, name, "cat >/dev/null; echo 9.9.9")
    for name in ("is-red.sh", "is-green.sh", "has-archive.sh"):
        shutil.copy(program, cli.folder / name)
    result = '{"type": "result", "is_error": false, "result": "9.9.9"}'
    stand_in(cli, "claude", f"cat >/dev/null; echo '{result}'")
    cli.env["PATH"] = f"{program.parent}{os.pathsep}{cli.env['PATH']}"
