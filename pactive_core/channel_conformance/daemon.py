"""Tests of a channel under a real daemon, judged by what the agent and the service got."""

from functools import partial

import msgspec

from pactive_core.channel_conformance.agent import ARTIFACT, Script
from pactive_core.channel_conformance.basics import (
    AWKWARD,
    BINARY,
    expect,
    expect_no_secret,
    require_chat,
    wait,
)
from pactive_core.channel_conformance.deployment import Deployment, words_in
from pactive_core.channel_conformance.kills import KillTests
from pactive_core.channel_conformance.rights import RightsTests
from pactive_core.ledger.posix import wait_until


class DaemonConformance(RightsTests, KillTests):
    """The tests with a daemon. Each takes the fixture `deployment`."""

    def test_messages_arrive_once_and_in_order_though_they_are_repeated(
        self, deployment: Deployment
    ) -> None:
        with deployment.case() as owner:
            first = deployment.say(owner, text=AWKWARD)
            prompt = deployment.answered(first).prompt
            assert all(line in prompt for line in AWKWARD.split("\n")), f"it got {prompt!r}"

            deployment.rig.repeat(first.handle)
            burst = [deployment.say(owner) for _ in range(4)]
            deployment.rig.repeat(burst[0].handle)
            deployment.answered(last := deployment.say(owner))

            turns = [deployment.turns_with(each) for each in (first, *burst, last)]
            assert all(turns), "a message was lost"
            order = [deployment.turns().index(each[0]) for each in turns]
            expect(order, sorted(order), "the order of the turns")
            shown = words_in(deployment.shown(owner))
            expect(shown, sorted(shown), "the order of the answers")

    def test_a_connection_that_is_dropped_or_falls_silent_is_made_again(
        self, deployment: Deployment
    ) -> None:
        with deployment.case() as owner:
            for silently in False, True:
                held = deployment.say(owner, script=Script(holds=True))
                wait(deployment.rig, partial(deployment.turns_with, held), "the turn")
                deployment.rig.drop(silently=silently)
                after = deployment.say(owner)
                if silently and deployment.channel.is_chat:
                    # A post into a silent connection may have been made, and so may stay unknown.
                    wait(deployment.rig, partial(deployment.has_recorded, after), "the message")
                deployment.release(held)

                deployment.answered(after)
                deployment.expect_whole_or_unknown(held)

    def test_a_refused_token_is_reported_and_costs_no_message(self, deployment: Deployment) -> None:
        rig = deployment.rig
        with deployment.case() as owner:
            deployment.daemon.kill()
            deployment.write_env(rig.env(valid=False))
            try:
                deployment.daemon.start()
                if deployment.channel.is_chat:
                    wait(rig, lambda: deployment.fault, "the refusal to show in `source show`")
                    shown = msgspec.json.encode([deployment.source, deployment.pactive.doctor()])
                    assert b"cannot log in" in shown, "`doctor` does not name the refusal"
                    expect_no_secret(rig, shown, "the source's view, or `doctor`")
                else:
                    deployment.connect()
                said = deployment.say(owner)
                assert not wait_until(lambda: deployment.has_recorded(said), 0.3), "it was taken"
            finally:
                deployment.write_env(rig.env())
            if not deployment.channel.is_chat:
                deployment.daemon.kill()  # Only a new connection reads the env file.
                deployment.connect()

            deployment.answered(said)

    def test_doctor_leaves_the_connection_alone(self, deployment: Deployment) -> None:
        with deployment.case() as owner:
            before = deployment.source.listener
            deployment.pactive.doctor()

            deployment.answered(deployment.say(owner))
            expect(deployment.source.listener, before, "the connection")

    def test_a_token_that_is_pasted_into_a_message_is_masked(self, deployment: Deployment) -> None:
        rig = deployment.rig
        tokens = [each for each in rig.env().values() if any(s in each for s in rig.secrets())]
        assert tokens, "no secret of the rig is in its env file"
        with deployment.case() as owner:
            deployment.answered(deployment.say(owner, text=" and ".join(tokens)))

    def test_an_answer_of_50000_characters_is_whole_in_spite_of_a_rate_limit(
        self, deployment: Deployment
    ) -> None:
        require_chat(rig := deployment.rig)
        with deployment.case() as owner:
            long = deployment.say(owner, characters=50_000, script=Script(holds=True))
            wait(rig, lambda: deployment.turns_with(long), "the turn")
            deployment.sees_that_it_started(owner)
            rig.fail_next_post("rate-limit", skip=0 if deployment.channel.fits(long.answer) else 1)
            short = deployment.say(owner)
            deployment.release(long)

            deployment.answered(short)
            wanted = words_in(long.answer + short.answer)
            expect(words_in(deployment.shown(owner)), wanted, "the words of both answers")

    def test_a_post_that_gets_no_answer_is_not_doubled(self, deployment: Deployment) -> None:
        require_chat(rig := deployment.rig)
        with deployment.case() as owner:
            said = deployment.say(owner, characters=deployment.two_parts, script=Script(holds=True))
            deployment.sees_that_it_started(owner)
            before = deployment.source.counts.get("reply-unknown", 0)
            rig.fail_next_post("no-answer")
            deployment.release(said)

            deployment.answered(said)
            unknown = deployment.source.counts.get("reply-unknown", 0) - before
            expect(unknown, 0 if deployment.channel.key_seconds else 1, "the unknown replies")

    def test_files_go_both_ways(self, deployment: Deployment) -> None:
        require_chat(rig := deployment.rig)
        with deployment.case() as owner:
            deployment.write(owner, "", file=("in.bin", BINARY))
            wait(rig, lambda: any(BINARY in each.files for each in deployment.turns()), "the file")
            deployment.answered(deployment.say(owner, script=Script(has_artifact=True)))

            files = [(each.text, each.content) for each in rig.posts(owner) if each.content]
            expect(files, [ARTIFACT], "the posted files")
