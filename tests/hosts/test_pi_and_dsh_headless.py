"""However a headless turn of a real Pi or DSH goes, its tokens and its outcome are right."""

import threading

import pytest

from support import hosts
from support.drivers.headless import Headless
from support.drivers.model import call, error, say
from support.ledger import wait_for

TOO_LONG = "This model's maximum context length is 128000 tokens. However, you requested 140000"


@pytest.fixture(params=["pi", "dsh"])
def host(request, p, cli):
    return Headless(p, cli, request.param, request.getfixturevalue(f"{request.param}_env"))


def hang():
    return say("Never", gate=threading.Event())


@pytest.mark.parametrize(("last", "status"), [(say("Fine"), "ok"), (error(), "failed")])
def test_a_turn_that_ends_by_itself_records_the_models_count(model, host, last, status):
    model.on("Check it", call("pactive_list"), last)

    run = host.bind().run("Check it")

    assert (run.status, run.usage.total_tokens) == (status, sum(model.billed))
    assert not run.usage.cost_estimated


def test_a_turn_that_times_out_records_the_models_count(model, host):
    model.on("Check it", call("pactive_list"), call("pactive_list"), hang())
    host.bind()

    def attempt(timeout):
        model.requests.clear()
        model.billed.clear()
        run = host.run("Check it", timeout=timeout)
        return len(model.results("Check it")) == 2 and run

    run = hosts.with_growing_timeout(attempt)

    assert (run.reason, run.usage.total_tokens) == ("timeout", sum(model.billed))
    assert run.usage.cost > 0


def test_a_turn_that_is_cancelled_records_the_models_count(p, model, host):
    model.on("Check it", call("pactive_list"), call("pactive_list"), hang())

    def cancel(task):
        wait_for(lambda: len(model.results("Check it")) == 2)
        p.runs.cancel(host.run_of(task).id)

    run = host.bind().run("Check it", cancel)

    assert (run.status, run.usage.total_tokens) == ("cancelled", sum(model.billed))
    assert run.usage.cost > 0


def test_reasoning_is_no_part_of_the_answer(model, host):
    model.on("Check it", say("Fine", thinking="Let me think"))

    assert host.bind().run("Check it").answer == "Fine"


def test_a_turn_that_ends_with_no_words_fails_whatever_was_said_on_the_way(model, host):
    looking = call("pactive_list")
    looking.text = "Let me look"
    model.on("Check it", looking, say("", thinking="Nothing to add"))

    run = host.bind().run("Check it")

    assert (run.status, run.reason, run.answer) == ("failed", "empty", None)


def test_after_a_conversation_has_become_too_long_the_next_run_starts_a_new_one(model, host):
    def unless_too_long(request):
        return error(400, TOO_LONG) if "First job" in str(request.body) else say("Two")

    first = host.bind("--continue").run("First job")
    for marker in ("First job", "Second job", "Third job", "no tools"):
        model.on(marker, unless_too_long)

    second, third = host.run("Second job"), host.run("Third job")

    assert (first.status, second.status, third.status) == ("ok", "failed", "ok")
    assert "the next run starts a new one" in second.detail
    assert "began a new conversation" in third.detail
