"""An assistant whose target is a real headless host, and the ticks that carry its runs."""

from support import hosts
from support.ledger import PATIENCE


class Headless:
    def __init__(self, p, cli, host, env):
        self._p, self._cli, self._host, self._env = p, cli, host, env
        self.project = cli.folder / "project"
        self.project.mkdir(exist_ok=True)

    def bind(self, *args, **env):
        file = hosts.env_file(self._cli.folder, self._env | env)
        where = ("--cwd", "project", "--env-file", file)
        self._cli("assistant", "bind", "default", "--host", self._host, *where, "--confirm", *args)
        return self

    def start(self, prompt, **options):
        """Schedule the prompt, and start a tick. Returns the task and the tick's process."""
        task = self._p.tasks.schedule(prompt, "now", **options)
        return task, self._cli.start("tick")

    def run(self, prompt, meanwhile=lambda task: None, **options):
        """The prompt's run, once its tick has ended."""
        task, tick = self.start(prompt, **options)
        meanwhile(task)
        assert tick.wait(PATIENCE + 120) == 0
        return self.run_of(task)

    def run_of(self, task):
        return self._p.runs.get(self._p.runs.list(task=task.id)[0].id)
