"""Bound as a plain command, Claude Code cannot report refused tools, so `--host` is suggested."""

import pytest

from support.stand_ins import stand_in


@pytest.fixture
def claude(cli):
    return stand_in(cli, "claude", "cat")


def test_bind_points_to_the_host(cli, claude):
    def bind(*target):
        return cli("assistant", "bind", "default", *target, "--confirm").stderr

    assert "--host claude" in bind("--command", f"{claude} -p")
    assert "--host claude" not in bind("--host", "claude")
    assert "--host claude" not in bind("--command", "cat")


def test_plan_points_to_the_host(cli, claude):
    (cli.folder / "pactive.toml").write_text(f'[assistants.ops.target]\ncommand = "{claude} -p"\n')

    planned = cli("plan")

    assert "--host claude" in planned.stdout + planned.stderr
