import pytest

from support.turns import bind_shell, end_agents


@pytest.fixture
def turn(p, tmp_path):
    """Hands one prompt to a shell script, and returns the run."""

    def hand_over(script, prompt="go", env_file=None, **options):
        bind_shell(p, tmp_path, script, env_file=env_file)
        return p.tasks.run(p.tasks.schedule(prompt, "now", **options).id)

    yield hand_over
    end_agents(tmp_path)
