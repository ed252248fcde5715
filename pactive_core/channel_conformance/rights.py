"""Tests that only an owner can pair, approve or run a command, and that rooms stay apart."""

import shlex
import sysconfig
from collections.abc import Iterable

from pactive_core.channel_conformance.agent import Script
from pactive_core.channel_conformance.basics import expect, require_chat, unique, wait
from pactive_core.channel_conformance.deployment import SOURCE, Deployment, Said, words_in


class RightsTests:
    def test_only_a_person_with_the_code_can_pair_and_only_once(
        self, deployment: Deployment
    ) -> None:
        require_chat(rig := deployment.rig)
        with deployment.case() as owner:
            sources, group = deployment.pactive.sources, unique("group")
            newcomer, stranger = unique("person"), unique("person")
            command = f"/pair {sources.pair(SOURCE, confirm=True).code}"
            before = set(deployment.source.paired)

            unheard = [deployment.say(stranger), deployment.say(stranger, group)]
            deployment.write(stranger, command[:-1] + ("2" if command[-1] != "2" else "3"))
            if rig.has_bots:
                deployment.write(unique("bot"), command, group, as_bot=True)
            _have_the_model_say(deployment, owner, command)
            expect(set(deployment.source.paired), before, "the owners before the code is used")

            deployment.write(newcomer, command)
            assert deployment.answered(deployment.say(newcomer)).has_tools, "an owner has no tools"
            deployment.write(stranger, command)
            unheard.append(deployment.say(stranger))
            deployment.answered(deployment.say(newcomer, group))

            expect(set(deployment.source.paired) - before, {rig.sender(newcomer)}, "new owners")
            expect([each for each in unheard if deployment.turns_with(each)], [], "strangers heard")

    def test_only_an_owner_can_approve_or_run_a_command(self, deployment: Deployment) -> None:
        require_chat(rig := deployment.rig)
        with deployment.case() as owner:
            pactive, group, stranger = deployment.pactive, unique("group"), unique("person")
            with deployment.hearing(group):
                asking = deployment.say(owner, script=Script(asks=True))
                (request,) = wait(rig, pactive.approvals.list, "the request")
                wait(rig, lambda: request.id in deployment.shown(owner), "the request's post")
                known = len(deployment.notes("verdicts", str))

                for command in f"/approve {request.id}", f"/deny {request.id}", "/cancel", "/pause":
                    deployment.write(stranger, command, group)
                    deployment.write(stranger, command)
                    if rig.has_bots:
                        deployment.write(unique("bot"), command, group, as_bot=True)
                last = deployment.say(stranger, group)
                wait(rig, lambda: deployment.has_recorded(last), "the strangers' messages")
                expect(pactive.approvals.get(request.id).state, "waiting", "the request")
                assert request.id not in deployment.shown(group), "a stranger saw the request"

                deployment.write(owner, f"/approve {request.id}")
                deployment.answered(asking)
                expect(deployment.notes("verdicts", str)[known:], ["approved"], "the verdict")
                assert not deployment.answered(last).has_tools, "a stranger's turn has tools"

    def test_a_model_can_neither_pair_nor_approve_nor_run_a_command(
        self, deployment: Deployment
    ) -> None:
        require_chat(rig := deployment.rig)
        with deployment.case() as owner:
            _have_the_model_say(deployment, owner, "/pause")
            shell = (
                f"PATH={shlex.quote(sysconfig.get_path('scripts'))}:$PATH\n"
                f"pactive source pair {SOURCE} --confirm\n"
                "until id=$(cat request 2>/dev/null); do sleep 0.1; done; rm request\n"
                "pactive approve $id --confirm"
            )
            said = deployment.say(owner, script=Script(shell=shell, asks=True))
            (request,) = wait(rig, deployment.pactive.approvals.list, "the request")
            outputs = len(deployment.notes("outputs", str))
            deployment.give_agent("request", request.id)

            output = wait(rig, lambda: deployment.notes("outputs", str)[outputs:], "the shell")[0]
            expect(output.count("an agent may not"), 2, f"the refusals in {output!r}")
            deployment.write(owner, f"/deny {request.id}")
            deployment.answered(said)
            expect(deployment.notes("verdicts", str)[-1], "denied", "the verdict")

    def test_each_answer_reaches_only_its_own_room(self, deployment: Deployment) -> None:
        with deployment.case() as owner:
            groups = [unique("group"), unique("group")]
            with deployment.hearing(*groups):
                said = [deployment.say(owner, chat) for chat in (*groups, owner)]
                has_tools = [deployment.answered(each).has_tools for each in said]

            is_chat = deployment.channel.is_chat
            expect(has_tools, [False, False, is_chat], "which turns had tools")
            if is_chat:
                expect(_shown(deployment, said), [words_in(each.answer) for each in said], "posts")

    def test_a_strangers_command_is_only_text(self, deployment: Deployment) -> None:
        with deployment.case():
            known = len(deployment.turns())
            with deployment.hearing(group := unique("group")):
                deployment.write(stranger := unique("person"), "/pause", group)
                deployment.answered(deployment.say(stranger, group))

            assert "| /pause" in deployment.turns()[known].prompt, "it was not taken as text"


def _shown(deployment: Deployment, said: Iterable[Said]) -> list[list[str]]:
    return [words_in(deployment.shown(each.chat)) for each in said]


def _have_the_model_say(deployment: Deployment, owner: str, command: str) -> None:
    """Have an answer be a command. The turn that follows shows that it was read back, if ever."""
    deployment.answered(deployment.say(owner, script=Script(answer=command)))
    assert command in deployment.shown(owner), "the answer was not posted"
    deployment.answered(deployment.say(owner))
