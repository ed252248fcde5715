from concurrent.futures import ThreadPoolExecutor

import pytest

from pactive_core import Answer
from support.agents import Recorder
from support.ledger import PATIENCE, wait_for
from support.setups.jobs import *  # noqa: F403


class Asker(Recorder):
    access_levels = ("read", "ask", "write")


@pytest.fixture
def agent():
    return Asker()


@pytest.fixture
def in_turn(p, agent):
    """Calls a function as the agent of a turn, with ticks left free. Returns its result."""

    def call(act, start=None, access="ask", **options):
        results = []

        def reply(handover):
            agent.reply = lambda handover: [Answer("done")]
            try:
                results.append((act(p.as_agent(run_id=handover.id)), None))
            except BaseException as error:  # noqa: BLE001 - raised in the test's own thread
                results.append((None, error))
            return [Answer("done")]

        agent.reply = reply
        p.assistants.bind("default", adapter="recorder", access=access, confirm=True)
        start() if start else p.tasks.schedule("Work", "now", **options)
        p.tick()
        [(result, error)] = results
        if error:
            raise error
        return result

    return call


@pytest.fixture
def ask(p, in_turn):
    """Has a turn ask, and calls `then` with the request. Returns the request as it has ended."""

    def asked(then, given=None, tool="Bash", **options):
        def act(own):
            with ThreadPoolExecutor() as pool:
                wanted = [True]
                how = {"is_wanted": lambda: wanted[0]}
                ended = pool.submit(own.approvals.ask, tool, given or {"command": "ls"}, **how)
                try:
                    wait_for(lambda: ended.done() or p.approvals.list())
                    if not ended.done():
                        then(*p.approvals.list())
                    return ended.result(PATIENCE)
                finally:
                    wanted[0] = False

        return in_turn(act, **options)

    return asked
