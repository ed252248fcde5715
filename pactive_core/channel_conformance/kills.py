"""Tests that `kill -9` at any step loses nothing silently, and doubles nothing."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pactive_core.channel_conformance.agent import ARTIFACT, Script
from pactive_core.channel_conformance.basics import expect, require_chat, wait
from pactive_core.channel_conformance.deployment import Deployment, words_in

Scene = Callable[[Deployment, str], list[str]]
"""Plays one exchange with a kill at the named step, judges it, and returns the steps taken."""
_GAP = "may have missed messages"
"""What a new daemon tells the owners where the service keeps no messages."""


class KillTests:
    kill_points: int | None = None
    """How many of the steps in a turn to try, or None for all. A command gets half as many."""

    def test_a_kill_at_any_step_of_a_turn_loses_and_doubles_nothing(
        self, deployment: Deployment
    ) -> None:
        _strike(deployment, _turn, self.kill_points)

    def test_a_kill_at_any_step_of_a_command_loses_and_doubles_nothing(
        self, deployment: Deployment
    ) -> None:
        require_chat(deployment.rig)
        _strike(deployment, _command, self.kill_points and self.kill_points // 2)


def _strike(deployment: Deployment, scene: Scene, size: int | None) -> None:
    steps = scene(deployment, "")
    assert "after receipt 1" in steps, f"no receipt is among the steps: {steps}"
    struck = 0
    for step in steps if size is None else _shuffled(steps, size, deployment.rig.channel):
        if struck == size:
            break
        try:  # A step that only the first exchange had, such as making a folder, is not met again.
            struck += step in scene(deployment, step)
        except AssertionError as fault:
            fault.add_note(f"The daemon was to be killed at {step!r}, in {deployment.folder}")
            raise
    print(f"{deployment.rig.channel}: killed at {struck} of {len(steps)} steps")  # noqa: T201
    assert struck, "the daemon was never killed"


def _shuffled(steps: list[str], size: int, seed: str) -> list[str]:
    """Return the steps with the one before the acknowledgement first, and then some of posts."""
    shuffled = random.Random(seed).sample(sorted(steps), len(steps))
    posts = [step for step in shuffled if " post " in step][: size // 2]
    return list(dict.fromkeys(["after receipt 1", *posts, *shuffled]))


def _outlive(deployment: Deployment, handle: str, has_arrived: Callable[[], object]) -> list[str]:
    """Wait for the kill, or else the exchange's end, and go on with a new daemon."""
    rig = deployment.rig

    def is_over() -> bool:
        return not deployment.daemon.is_running or (bool(has_arrived()) and deployment.is_idle())

    wait(rig, is_over, "the kill, or the end of the exchange")
    deployment.daemon.kill()  # This time the exchange may have lacked the chosen step.
    steps = deployment.daemon.steps
    deployment.connect()
    if not (rig.redelivers or "after receipt 1" in steps):
        rig.repeat(handle)  # The service would lose it, before it was on our side.
    wait(rig, has_arrived, "the message")
    deployment.settle()
    rig.repeat(handle)
    return steps


@contextmanager
def _armed(deployment: Deployment, step: str) -> Iterator[str]:
    with deployment.case() as owner:
        deployment.daemon.arm(step)
        yield owner


def _turn(deployment: Deployment, step: str) -> list[str]:
    rig, is_chat = deployment.rig, deployment.channel.is_chat
    with _armed(deployment, step) as owner:
        script = Script(has_artifact=is_chat)
        said = deployment.say(owner, script=script, characters=deployment.two_parts)
        steps = _outlive(deployment, said.handle, lambda: deployment.has_recorded(said))
        turns, shown = deployment.turns_with(said), deployment.shown(owner)
        deployment.answered(deployment.say(owner, script=Script(answer="NO_REPLY")))

        runs = [run for run in deployment.runs_in(owner) if run.status != "noop"]
        expect(len(runs), 1, "the number of runs for the message")
        if runs[0].status != "ok":
            assert step in steps, f"with no kill, its run is {runs[0].status}: {runs[0].detail}"
            assert runs[0].status in ("unknown", "interrupted"), f"its run is {runs[0].status}"
            expect(words_in(shown), [], "the answer of a turn that did not end")
            assert not is_chat or runs[0].id in shown or deployment.has_unknown_post, (
                f"the room was not told that its turn was cut off, but only: {shown!r}"
            )
            return steps
        assert turns, "the run is ok, but the agent did not get the message"
        if is_chat:
            is_whole = deployment.expect_whole_or_unknown(said)
            files = [(each.text, each.content) for each in rig.posts(owner) if each.content]
            may_lack = is_whole and deployment.has_unknown_post
            assert files == [ARTIFACT] or (may_lack and not files), (
                f"{len(files)} files were posted"
            )
        return steps


def _command(deployment: Deployment, step: str) -> list[str]:
    with _armed(deployment, step) as owner:
        before = deployment.source.counts.get("accepted", 0)
        handle = deployment.write(owner, "/status")
        steps = _outlive(
            deployment, handle, lambda: deployment.source.counts.get("accepted", 0) > before
        )
        answers = sum(_GAP not in post.text for post in deployment.rig.posts(owner))
        deployment.answered(deployment.say(owner, script=Script(answer="NO_REPLY")))

        assert answers == 1 or (not answers and deployment.has_unknown_post), f"{answers} answers"
        expect(deployment.source.counts["accepted"] - before, 2, "the messages that were taken")
        expect(len(deployment.runs_in(owner)), 1, "the number of runs, of which a command has none")
        return steps
