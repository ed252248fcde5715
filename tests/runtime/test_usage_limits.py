"""What a limit of the model's service does to a run, and to the others on its login."""

import shutil
from datetime import timedelta

import pytest

from pactive_core import Answer, Arrived, Ended, Limited, NotSent, Pactive, WindowUsed
from support.agents import Recorder, lift_limits
from support.histories import state_of
from support.ledger import events

HOUR = timedelta(hours=1)


class Host(Recorder):
    """A host whose key is in `keys`, by its binding's option. It gives each reply once."""

    resumes = True

    def __init__(self):
        super().__init__(lambda handover: (self.script or [[Answer("done")]]).pop(0))
        self.script = []
        self.keys = {"a": "first-password", "b": "second-password"}

    def credentials(self, binding):
        return [self.keys[binding.options["account"]]]

    @property
    def prompts(self):
        return ["continue" if "Continue where" in text else text for text in self.texts]


@pytest.fixture
def host():
    return Host()


@pytest.fixture
def p(root, clock, host):
    p = Pactive(root, clock=clock, adapters={"host": host, "other": Recorder()})
    bind(p, "default")
    return p


def bind(p, name, account="a"):
    if name != "default":
        p.assistants.add(name, confirm=True)
    p.assistants.bind(name, adapter="host", options={"account": account}, confirm=True)


def limit(clock, has_worked=False, reason="usage-limit", **fields):
    fields.setdefault("resets_at", clock.now + 11 * HOUR)
    return [Arrived(conversation="c-1"), Limited(reason, has_worked, **fields)]


def limited(p, host, receipts, when="now", **options):
    host.script.append(receipts)
    task = p.tasks.schedule("Fix", when, name="fix", confirm=True, **options)
    p.tick() if when == "now" else p.tasks.run(task)
    return p.runs.list(task=task.id)[0]


def tick_after(p, clock, *waits):
    for wait in waits:
        clock.advance(wait)
        p.tick()


def test_a_run_that_goes_on_leaves_a_note_that_came_meanwhile_to_the_next(p, clock, host):
    bind(p, "ops", account="b")
    p.assistants.enable("ops", confirm=True)
    limited(p, host, limit(clock, has_worked=True))
    p.send("ops", "Is it done?", from_="default")
    tick_after(p, clock, "1m", "11h")
    p.tasks.schedule("Next", "now")
    tick_after(p, clock, "1m")
    assert host.prompts[2:] == ["continue", "Next"]
    assert "the answer of ops" in host.received[-1].prompt


def test_an_untouched_prompt_goes_out_at_the_reset_in_a_new_conversation(p, clock, host):
    reset = clock.now + 11 * HOUR
    run = limited(p, host, limit(clock), retries=2)
    assert (run.state, run.reason, run.retry_at) == ("waiting", "usage-limit", reset)
    assert (p.why("fix").reason, p.why("fix").retry_at) == ("usage-limit", reset)
    tick_after(p, clock, "1m", "10h58m")
    assert host.prompts == ["Fix"]
    tick_after(p, clock, "1m")
    assert host.prompts == ["Fix", "Fix"]
    assert host.received[1].conversation is None
    assert [each.status for each in p.runs.list()] == ["ok"]


def test_work_that_had_begun_is_continued_and_all_of_its_turns_count_once(p, clock, host):
    run = limited(p, host, limit(clock, True, usage={"totalTokens": 70}), "every 1h", times=2)
    clock.advance("11h")
    host.script = [limit(clock, usage={"totalTokens": 5}), [Answer("done", {"totalTokens": 25})]]
    tick_after(p, clock, 0, "11h")
    assert host.prompts == ["Fix", "continue", "continue"]
    assert [each.conversation for each in host.received] == [None, "c-1", "c-1"]
    assert p.runs.get(run).usage.total_tokens == p.usage().total_tokens == 100
    assert p.tasks.get("fix").handovers == 1
    p.config.set("policy.dailyTokenLimit", 100, confirm=True)
    tick_after(p, clock, "1m")
    assert p.why("fix").reason == "token-limit"


@pytest.mark.parametrize("has_worked", [False, True])
def test_a_claim_that_met_a_limit_counts_toward_the_hourly_limit(p, clock, host, has_worked):
    p.config.set("policy.hourlyLimit", 1, confirm=True)
    run = limited(p, host, limit(clock, has_worked, resets_at=clock.now + HOUR / 6))
    tick_after(p, clock, "20m")
    assert p.why(run.id).reason == "hourly-limit"


def test_the_ledger_overrules_a_host_that_saw_no_work(p, clock, host):
    def acts(handover):
        p.as_agent(run_id=handover.id).tasks.schedule("Later", "30d")
        host.reply = lambda handover: [Answer("done")]
        return limit(clock)

    host.reply = acts
    limited(p, host, None)
    tick_after(p, clock, "11h")
    assert host.prompts == ["Fix", "continue"]


def test_a_new_process_knows_that_a_turn_has_acted(p, root):
    p.assistants.add("desk", confirm=True)
    p.tasks.schedule("Fix", "now", assistant="desk")
    run_id = p.outbox.take("desk").id
    p.as_agent(run_id=run_id).tasks.schedule("Later", "30d")
    p.tasks.schedule("Not the last line", "30d")
    shutil.rmtree(root / "cache", ignore_errors=True)

    assert state_of(root).runs[run_id].has_acted


def _cannot_resume(p, host):
    host.resumes = False


def _fails_afterwards(p, host):
    host.script.append([Ended("failed", "exit")])


def _is_rebound(p, host):
    p.assistants.bind("default", adapter="other", confirm=True)


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        (_cannot_resume, None, "usage-limit"),
        (None, _is_rebound, "usage-limit"),
        (None, _fails_afterwards, "exit"),
    ],
)
def test_begun_work_that_cannot_be_finished_fails_with_no_retry(
    p, clock, host, before, after, reason
):
    before and before(p, host)
    limited(p, host, limit(clock, True), retries=3)
    after and after(p, host)
    tick_after(p, clock, "11h", "1d", "1d")
    assert [(each.status, each.reason) for each in p.runs.list()] == [("failed", reason)]
    assert host.prompts.count("Fix") == 1


def test_a_continuation_that_was_not_sent_is_still_a_continuation(p, clock, host):
    run = limited(p, host, limit(clock, True, usage={"totalTokens": 7}))
    host.script.append([NotSent("gone")])
    tick_after(p, clock, "11h")
    p.runs.cancel(run)
    tick_after(p, clock, "1d")
    assert host.prompts == ["Fix", "continue"]
    assert p.usage().total_tokens == 7


def test_an_edit_of_the_task_leaves_begun_work_to_be_continued(p, clock, host):
    run = limited(p, host, limit(clock, True), "every day at 9:00")
    p.tasks.edit("fix", prompt="Other", when="every day at 23:00")
    tick_after(p, clock, "11h", "1h")
    assert host.prompts == ["Fix", "continue"]
    assert p.runs.get(run).status == "ok"


def test_a_repair_sends_nothing_again(p, root, clock, host):
    limited(p, host, limit(clock, True))
    ledger = root / "ledger.jsonl"
    ledger.write_bytes(ledger.read_bytes().replace(b'"hasWorked":true', b'"hasWorked":tr#e'))
    p = Pactive(root, clock=clock, adapters={"host": host})
    p.ledger.repair(confirm=True)
    p.resume()
    tick_after(p, clock, "12h")
    assert host.prompts == ["Fix"]


@pytest.mark.parametrize(("has_worked", "status"), [(False, "stale"), (True, "ok")])
def test_a_grace_ends_only_a_run_that_has_not_begun(p, clock, host, has_worked, status):
    run = limited(p, host, limit(clock, has_worked), grace="1h")
    tick_after(p, clock, "2h", "9h")
    assert p.runs.get(run).status == status


@pytest.mark.parametrize(("has_worked", "missed"), [(False, 11), (True, 0)])
def test_occurrences_merge_only_into_a_run_that_has_not_begun(p, clock, host, has_worked, missed):
    run = limited(p, host, limit(clock, has_worked), "every 1h")
    tick_after(p, clock, "11h")
    assert p.runs.get(run).missed == missed


def test_a_continuation_has_no_check_and_must_pass_the_done_test(p, clock, host, tmp_path):
    check = ["sh", "-c", f"echo >>{tmp_path}/checks"]
    run = limited(p, host, limit(clock, True), check=check, done=["false"])
    tick_after(p, clock, "11h")
    assert (tmp_path / "checks").read_text() == "\n"
    assert p.runs.get(run).reason == "not-done"


def test_a_run_by_hand_returns_and_says_until_when(p, clock, host):
    limited(p, host, limit(clock), "every 2d")
    view = p.runs.wait(p.tasks.run("fix"))
    assert (view.reason, view.retry_at) == ("usage-limit", clock.now + 11 * HOUR)
    assert host.prompts == ["Fix"]


def test_the_hold_covers_the_login_and_no_other(p, root, clock, host):
    bind(p, "same")
    bind(p, "apart", "b")
    p.tasks.schedule("Same", "1h", assistant="same", name="soon")
    p.tasks.schedule("Apart", "1h", assistant="apart")
    limited(p, host, limit(clock))
    tick_after(p, clock, "1m")
    assert p.why("same").reason == "usage-limit"
    tick_after(p, clock, "1h")
    assert host.prompts == ["Fix", "Apart"]
    assert b"password" not in (root / "ledger.jsonl").read_bytes()


def test_a_login_has_another_id_in_another_state_root(p, root, clock, host, tmp_path):
    other = Pactive(tmp_path / "other", clock=clock, adapters={"host": host})
    bind(other, "default")
    ids = set()
    for each, folder in (p, root), (other, tmp_path / "other"):
        limited(each, host, limit(clock))
        ids |= {event["loginId"] for event in events(folder) if "loginId" in event}
    assert len(ids) == 2


@pytest.mark.parametrize(
    "free",
    [
        lambda p, host: host.keys.update(a="new"),
        lambda p, host: bind(p, "default", "b"),
        lambda p, host: p.resume(),
    ],
)
def test_a_new_key_a_new_binding_or_resume_lets_a_run_go(p, clock, host, free):
    run = limited(p, host, limit(clock))
    tick_after(p, clock, "1m", "1m")
    free(p, host)
    tick_after(p, clock, "1m")
    assert p.runs.get(run).status == "ok"


def test_after_a_hold_one_run_tries_first(p, clock, host):
    limited(p, host, limit(clock))
    for name in "xyz":
        bind(p, name)
        p.tasks.schedule(name, "now", assistant=name)
    clock.advance("11h")
    host.script.append(limit(clock))
    p.tick()
    assert len(host.prompts) == 2
    tick_after(p, clock, "11h")
    assert [each.status for each in p.runs.list()] == ["ok"] * 4


@pytest.mark.parametrize("ahead", [None, -HOUR, 9000 * HOUR])
def test_with_no_reset_to_trust_the_wait_doubles(p, clock, host, ahead):
    host.reply = lambda handover: limit(clock, resets_at=ahead and clock.now + ahead)
    run, waits = limited(p, host, None), []
    for _ in range(8):
        waits.append(p.runs.get(run).retry_at - clock.now)
        tick_after(p, clock, waits[-1])
    assert [each.seconds // 60 for each in waits] == [1, 2, 4, 8, 16, 32, 60, 60]


def test_a_clock_that_is_set_back_does_not_lengthen_a_hold(p, clock, host):
    run = limited(p, host, limit(clock))
    clock.now -= 400 * 24 * HOUR
    tick_after(p, clock, 0, "11h")
    assert p.runs.get(run).status == "ok"


@pytest.mark.parametrize("reason", ["overloaded", "offline"])
def test_an_outage_is_waited_for_six_hours(p, clock, host, reason):
    host.reply = lambda handover: limit(clock, reason=reason, resets_at=None)
    start, run = clock.now, limited(p, host, None)
    while (view := p.runs.get(run)).state == "waiting":
        assert view.reason == reason
        tick_after(p, clock, view.retry_at - clock.now)
    assert (view.status, view.reason, view.closed_at) == ("failed", reason, start + 6 * HOUR)


def notices(root):
    return [event["text"] for event in events(root) if event["type"] == "noticed"]


def test_one_notice_says_until_when_however_often_the_limit_is_met(p, root, clock, host):
    p.notify.set(["true"], confirm=True)
    bind(p, "same")
    limited(p, host, limit(clock))
    p.tasks.schedule("Same", "now", assistant="same")
    assert len(events(root, "notified")) == 1
    tick_after(p, clock, "1m")
    clock.advance("11h")
    host.script = [limit(clock), [Answer("NO_REPLY")], [Answer("NO_REPLY")]]
    tick_after(p, clock, 0, "11h", "1m")
    [notice] = notices(root)
    assert "until 2027-01-01 11:00 UTC" in notice
    assert [each.status for each in p.runs.list()] == ["noop", "noop"]


def test_a_refused_login_has_one_alert_and_an_all_clear(p, root, clock, host):
    p.notify.set(["true"], confirm=True)
    host.reply = lambda handover: limit(clock, reason="login", resets_at=None)
    run = limited(p, host, None)
    p.tasks.schedule("Second", "now")
    tick_after(p, clock, *["5m"] * 6)
    assert (len(host.prompts), p.why(run.id).reason) == (3, "login")
    host.reply = lambda handover: [Answer("NO_REPLY")]
    tick_after(p, clock, "1h", "1m")
    assert [text.split()[1] for text in notices(root)] == ["ALERT", "All"]
    assert [each.status for each in p.runs.list()] == ["noop", "noop"]


def test_the_forecast_and_status_know_the_hold(p, clock, host):
    limited(p, host, limit(clock), "every 1h")
    assert p.forecast(for_="1d").runs == 13
    assert "usage-limit" in repr(p.status())


def test_the_reserve_holds_all_but_a_run_by_hand_until_the_window_resets(p, root, clock, host):
    lift_limits(p)
    p.config.set("policy.reservePercent", 25, confirm=True)
    reset = clock.now + 5 * HOUR
    reports = [WindowUsed("five_hour", percent, reset) for percent in (71, 72, 75, 76, 77)]
    limited(p, host, [*reports, Answer("done")], "every 1h")
    tick_after(p, clock, "1h")
    assert (p.why("fix").reason, p.why("fix").retry_at) == ("reserve", reset)
    assert [e["percent"] for e in events(root) if e["type"] == "windowFilled"] == [71, 76]
    assert p.tasks.run("fix").status == "ok"
    tick_after(p, clock, "3h")
    assert len(host.prompts) == 2
    tick_after(p, clock, "1h")
    assert len(host.prompts) == 3


@pytest.mark.parametrize(
    "receipt",
    [
        Limited("tired", False),
        Limited("login", None),
        Limited("login", False, "soon"),
        WindowUsed("week", float("nan"), None),
    ],
)
def test_a_malformed_report_is_an_error_of_the_adapter(p, host, receipt):
    assert limited(p, host, [receipt]).reason == "adapter-error"


def test_a_restored_root_does_not_continue_what_the_original_may_have(p, root, clock, host):
    run = limited(p, host, limit(clock, True))
    shutil.rmtree(root / "identity")
    tick_after(p, clock, "12h")
    p.resume()
    tick_after(p, clock, "1h")
    assert (host.prompts, p.runs.get(run).status) == (["Fix"], "unknown")


def test_an_event_does_not_join_a_run_whose_prompt_has_gone_out(p, clock, host):
    p.assistants.enable("default", confirm=True)
    p.sources.add("chat", assistant="default", confirm=True)
    host.script.append(limit(clock, True))
    for word in "first", "second":
        p.inbox.put("chat", f"the-{word}", room="r", mention=True)
        p.tick()
    tick_after(p, clock, "11h", "1h")
    assert ["the-second" in each.prompt for each in host.received] == [False, False, True]


def test_an_expectation_that_the_wait_outlasts_is_alerted(p, root, clock, host):
    p.notify.set(["true"], confirm=True)
    limited(p, host, limit(clock), "every 1h", expect="3h")
    tick_after(p, clock, "2h")
    assert len(notices(root)) == 1
    tick_after(p, clock, "2h")
    assert "no success for 3 h" in notices(root)[1]
