"""The promises, judged from a ledger's raw lines with none of pactive's own code."""

from bisect import bisect_right, insort
from collections import Counter, defaultdict
from datetime import datetime, timedelta

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
DEFAULTS = {
    "globalGuard.hourlyLimit": 24,
    "policy.hourlyLimit": 15,
    "policy.minIntervalSeconds": 30,
    "policy.cooldownSeconds": 60,
    "policy.dailyTokenLimit": None,
    "policy.maxChainRuns": 10,
    "idle.enabled": False,
    "policy.idleSeconds": 300,
    "policy.idleTargets": False,
    "policy.maxPerEpoch": 1,
}


class Auditor:
    """Give it each event in turn. It fails on the first that breaks a promise."""

    def __init__(self):
        self.seq = 0
        self.steps = {}
        self.open = {}
        self.in_flight = {}
        self.outcomes = {}
        self.triggered = Counter()
        self.tasks = {}
        self.sessions = {}
        self.task_of = {}
        self.unchanged = set()
        """The runs whose watched command showed no change."""
        self._to_follow = defaultdict(list)  # By task: the `ok` runs that it has yet to follow.
        self._owners = {}
        self._requested = set()
        self._tested = defaultdict(dict)
        self._owe_a_done_test = set()
        self._may_be_retried = set()
        self._alerts = defaultdict(list)  # The causes that were told, by subject.
        self._alert_in = {}
        self._notices_out = set()
        self._heard = set()
        self._config = defaultdict(dict)
        self._paused = set()
        self._enabled = set()
        self._claims = {}
        self._claim_times = defaultdict(list)  # In order, by assistant, and under None for all.
        self._spent = defaultdict(list)
        self._owed = Counter()
        self._held_until = {}  # By assistant, for its target.
        self._check_ins = {}  # By assistant: how many its target has had, while it has an epoch.
        self._quiet_since = {}
        self._at_target = set()
        self._begun = set()
        self._last_step_seq = 0
        self._occurrences_sent = defaultdict(dict)
        # Time as the guards must count it: a clock that is set back takes none of it away.
        self._set_back = timedelta()

    def read(self, event, by_hand=False):
        self.seq += 1
        assert event["seq"] == self.seq
        self._by_hand = by_hand or event.get("runId") in self._requested
        event = {"taskId": None, **event}
        if "runId" in event and event["type"] not in ("triggered", "late"):
            assert event["runId"] in self.open, event
            self.steps[event["runId"]].append(event["type"])
        getattr(self, f"_on_{event['type'].lower()}", lambda event: None)(event)

    def _now(self, event):
        return datetime.fromisoformat(event["at"]) + self._set_back

    def setting(self, key, assistant):
        return {**DEFAULTS, **self._config[None], **self._config[assistant]}[key]

    def _on_clockstepped(self, event):
        before, at = (datetime.fromisoformat(event[key]) for key in ("before", "at"))
        self._set_back += before - at
        self._last_step_seq = event["seq"]
        self._held_until.clear()
        self._owed.update(event.get("revived", ()))
        for task_id, task in self.tasks.items():
            fixed_time = task and task["rule"].get("expression", "*")[0] != "*"
            if before - at >= DAY or not fixed_time:
                self._occurrences_sent[task_id].clear()

    def _on_clockrestored(self, event):
        before, at = (datetime.fromisoformat(event[key]) for key in ("before", "at"))
        self._set_back -= at - before
        self._held_until.clear()

    def _on_configset(self, event):
        self._config[event.get("assistantId")][event["key"]] = event["value"]

    def _on_configunset(self, event):
        del self._config[event.get("assistantId")][event["key"]]

    def _on_paused(self, event):
        self._paused.add(event.get("taskId") or event.get("assistantId"))

    def _on_assistantbound(self, event):
        self._check_ins.pop(event["assistantId"], None)
        self._held_until.clear()

    def _on_resumed(self, event):
        self._held_until.clear()
        self._paused.discard(event.get("taskId") or event.get("assistantId"))

    def _on_assistantswitched(self, event):
        (self._enabled.add if event["enabled"] else self._enabled.discard)(event["assistantId"])

    def _on_scheduled(self, event):
        old, task = self.tasks.get(event["taskId"]), event["task"]
        if old is None or old["rule"] != task["rule"] or event["nextDueAt"]:
            self._owed[event["taskId"]] = 1
        if old and (old["rule"], old["timezone"]) != (task["rule"], task["timezone"]):
            self._occurrences_sent[event["taskId"]].clear()
        self.tasks[event["taskId"]] = task
        self._owners[event["taskId"]] = event["assistantId"]

    def _on_unscheduled(self, event):
        self.tasks[event["taskId"]] = None
        self._paused.discard(event["taskId"])

    def _on_sessionopened(self, event):
        self.sessions[event["sessionId"]] = {**event, "inTurn": False, "idleRuns": None}

    def _on_prompted(self, event):
        self.sessions[event["sessionId"]].update(inTurn=True, idleRuns=0, seq=event["seq"])

    def _on_settled(self, event):
        self.sessions[event["sessionId"]].update(inTurn=False, settledAt=self._now(event))

    def _on_sessionclosed(self, event):
        del self.sessions[event["sessionId"]]

    def _on_requested(self, event):
        self._requested.add(event["runId"])

    def _on_triggered(self, event):
        assert event["runId"] not in self.steps
        if event.get("byHand"):
            self._requested.add(event["runId"])
        checks = {"idle": self._check_idle, "task": self._check_due, "inbox": self._check_new}
        checks.get(event["source"], lambda event: None)(event)
        self.open[event["runId"]] = event
        self.steps[event["runId"]] = ["triggered"]
        self.task_of[event["runId"]] = event["taskId"]
        self.triggered[event["assistantId"]] += 1

    def _definition(self, trigger):
        return self.tasks.get(trigger["taskId"]) or trigger

    def _check_new(self, event):
        for heard in () if "retryOf" in event else event["heard"]:
            key = event["room"]["sourceId"], heard["id"]
            assert key not in self._heard, "an event was taken twice"
            self._heard.add(key)

    def _check_idle(self, event):
        assistant = event["assistantId"]
        assert self.setting("idle.enabled", None)
        assert assistant in self._enabled
        assert not self._paused & {None, assistant}
        if "origin" in event:
            self._check_idle_session(event, assistant, self.sessions[event["origin"]["sessionId"]])
        else:
            self._check_idle_target(event, assistant)

    def _check_idle_target(self, event, assistant):
        assert self.setting("policy.idleTargets", assistant)
        assert assistant in self._check_ins, "idle before any ok run"
        assert self._check_ins[assistant] < self.setting("policy.maxPerEpoch", assistant)
        work = (run for run in self.open.values() if not self._definition(run).get("script"))
        assert assistant not in [run["assistantId"] for run in work], "it has work"
        silence = (self._now(event) - self._quiet_since[assistant]).total_seconds()
        assert silence >= self.setting("policy.idleSeconds", assistant)

    def _note_epoch(self, event):
        run_id, assistant = event["runId"], event["assistantId"]
        if run_id not in self._at_target or run_id not in self.in_flight:
            return
        self._quiet_since[assistant] = self._now(event)
        if self.open[run_id]["source"] != "idle":
            if event["status"] in ("ok", "ended"):
                self._check_ins[assistant] = 0
        elif assistant in self._check_ins:
            self._check_ins[assistant] += 1

    def _check_idle_session(self, event, assistant, session):
        assert session["idleRuns"] is not None, "idle before any turn"
        assert not session["inTurn"]
        silence = (self._now(event) - session["settledAt"]).total_seconds()
        assert silence >= self.setting("policy.idleSeconds", assistant)
        session["idleRuns"] += 1
        assert session["idleRuns"] <= self.setting("policy.maxPerEpoch", assistant)

    def _check_due(self, event):
        task_id = event["taskId"]
        assert task_id not in [run["taskId"] for run in self.open.values()], "two open runs"
        if "attempt" in event:
            assert event["attempt"] <= self.tasks[task_id]["retries"]
            assert not self._paused & {None, event["assistantId"], task_id}
            self._may_be_retried.remove(event["retryOf"])
        elif "follows" in event and "retryOf" not in event:
            owed, count = self._to_follow[task_id], 1 + event["follows"].get("missed", 0)
            assert owed[count - 1 : count] == [event["follows"]["runId"]], "it follows no new run"
            del owed[:count]
            return
        elif "actor" in event:
            assert event["actor"]["kind"] == "person"
        else:
            task = self.tasks[task_id]
            assert task, "a cancelled task fired"
            assert not task.get("proposed"), "a task fired that nobody approved"
            assert not self._paused & {None, event["assistantId"], task_id}
            assert datetime.fromisoformat(event["dueAt"]) <= datetime.fromisoformat(event["at"])
            if task["rule"]["kind"] == "once":
                assert self._owed[task_id], "a one-off fired twice"
            else:
                assert event["dueAt"] not in self._occurrences_sent[task_id].values(), "a repeat"
        keeps_its_time = event.get("byHand") and "nextDueAt" in event
        if "retryOf" not in event and not keeps_its_time:
            self._owed[task_id] = 0

    def is_left_waiting(self, task_id):
        """Whether a live task has a run to follow, and nothing keeps it from starting."""
        task, has_run = self.tasks[task_id], task_id in map(self.task_of.get, self.open)
        is_held = task.get("proposed") or self._paused & {None, self._owners[task_id], task_id}
        return self._to_follow[task_id] and not (has_run or is_held or task.get("retries"))

    def _check_the_place(self, claim, trigger):
        origin = self._definition(trigger).get("origin")
        if claim["destination"] == "session":
            session = self.sessions[claim["sessionId"]]
            assert session["assistantId"] == claim["assistantId"]
            assert not session["inTurn"], "it spoke during a person's turn"
            assert not origin or origin["folder"] == session["folder"], "another folder"
        if trigger["source"] == "idle" and not origin:
            assert claim["destination"] == "target", "a target's check-in went elsewhere"
        elif trigger["source"] == "idle":
            assert claim["sessionId"] == origin["sessionId"]
            assert session["seq"] < trigger["seq"], "the person had come back"

    def _on_claimed(self, event):
        assistant, now, trigger = event["assistantId"], self._now(event), self.open[event["runId"]]
        is_script = event["destination"] == "script"
        slot = event["runId"] if is_script else event.get("sessionId", assistant)
        assert slot not in self.in_flight.values(), "two runs in flight"
        self._check_the_place(event, trigger)
        if event["destination"] == "target":
            self._at_target.add(event["runId"])
            assert now >= self._held_until.get(assistant, now), "it was sent before the reset"
        assert not self._paused & {None, assistant, event["taskId"]}
        is_wanted = (
            trigger["source"] != "task" or self.tasks[event["taskId"]] or "retryOf" in trigger
        )
        assert is_wanted, "a cancelled task was sent"
        self._check_its_tests(event, trigger)
        if not {"actor", "attempt"} & trigger.keys() and trigger["seq"] > self._last_step_seq:
            self._occurrences_sent[event["taskId"]][event["runId"]] = trigger["dueAt"]
        self.in_flight[event["runId"]] = slot
        if not is_script:
            self._count_toward_the_limits(event, trigger)

    def _count_toward_the_limits(self, event, trigger):
        assistant, now = event["assistantId"], self._now(event)
        everyones, own = self._claim_times[None], self._claim_times[assistant]
        spent = self._spent[assistant]
        today = spent[bisect_right(spent, now - DAY, key=lambda entry: entry[0]) :]
        for key, count in [
            ("globalGuard.hourlyLimit", len(everyones) - bisect_right(everyones, now - HOUR)),
            ("policy.hourlyLimit", len(own) - bisect_right(own, now - HOUR)),
            ("policy.dailyTokenLimit", sum(tokens for _, tokens in today)),
        ]:
            limit = self.setting(key, assistant)
            assert limit is None or count < limit, f"over {key}"
        if not self._by_hand:
            is_unasked = trigger["source"] in ("idle", "inbox") or "chainId" in trigger
            assert not is_unasked or assistant in self._enabled
            gap = timedelta(seconds=self.setting("policy.minIntervalSeconds", assistant))
            assert not (gap and own) or now - own[-1] >= gap, "under the interval"
        self._claims[event["runId"]] = now
        insort(everyones, now)
        insort(own, now)

    def _check_its_tests(self, claim, trigger):
        tests = self._definition(trigger).get("tests", {})
        codes = self._tested[claim["runId"]]
        if claim["runId"] not in self._begun:
            assert "check" not in tests or codes["check"] == 0, "its check did not pass"
            assert "done" not in tests or codes["done"], "it was done already"
        owing = self._owe_a_done_test
        (owing.add if "done" in tests else owing.discard)(claim["runId"])

    def _on_checked(self, event):
        self._tested[event["runId"]][event["test"]] = event["exitCode"]
        if event["test"] == "on-change" and not event.get("difference"):
            self.unchanged.add(event["runId"])
        if event["runId"] in self.in_flight and event["exitCode"] == 0:
            self._owe_a_done_test.remove(event["runId"])

    def _on_noticed(self, event):
        if event["kind"] == "alert":
            told, cause = self._alerts[event["subject"]], event.get("cause")
            assert not told or (cause and cause not in told[-20:]), "a second alert for one cause"
            told.append(cause)
            self._alert_in[event["noticeId"]] = told, cause
        elif event["kind"] == "all-clear":
            del self._alerts[event["subject"]]

    def _on_alertdropped(self, event):
        del self._alerts[event["subject"]]

    def _on_notifying(self, event):
        assert event["noticeId"] not in self._notices_out, "a notice was sent twice"
        self._notices_out.add(event["noticeId"])

    def _on_notifyfailed(self, event):
        if not event.get("maybeSent"):
            self._notices_out.discard(event["noticeId"])
        told, cause = self._alert_in.get(event["noticeId"], ([], None))
        if event.get("givenUp") and cause in told and (cause or not event.get("maybeSent")):
            told.remove(cause)  # The next failure of that kind is news again.

    def _on_released(self, event):
        at = self._claims.pop(event["runId"])
        for whose in None, event["assistantId"]:
            self._claim_times[whose].remove(at)
        del self.in_flight[event["runId"]]
        self._occurrences_sent[event["taskId"]].pop(event["runId"], None)

    def _on_deferred(self, event):
        run_id = event["runId"]
        wait = datetime.fromisoformat(event["retryAt"]) - datetime.fromisoformat(event["at"])
        self._held_until[event["assistantId"]] = self._now(event) + wait
        self._on_answered(event)
        del self.in_flight[run_id]
        if event["hasWorked"]:
            self._begun.add(run_id)
        else:
            self._occurrences_sent[event["taskId"]].pop(run_id, None)

    def _on_delivered(self, event):
        assert event["runId"] in self.in_flight

    def _on_answered(self, event):
        if usage := event.get("usage"):
            insort(self._spent[event["assistantId"]], (self._now(event), usage["totalTokens"]))

    def _on_outcome(self, event):
        run_id = event["runId"]
        if event["status"] == "ok":
            story = [s for s in self.steps[run_id] if s in ("delivered", "answered", "outcome")]
            assert story[-3:] == ["delivered", "answered", "outcome"]
            assert len(story) == 3 or "deferred" in self.steps[run_id]
            assert run_id not in self._owe_a_done_test, "ok without its done test"
            for task_id, task in self.tasks.items():
                if task and task["rule"].get("taskId", "") == event["taskId"]:
                    self._to_follow[task_id].append(run_id)
        may_have_acted = run_id in self._begun or "timeout" in event.get("reason", "")
        if event["status"] == "failed" and not may_have_acted:
            self._may_be_retried.add(run_id)
        if event["status"] == "stale" and event["taskId"]:
            assert self.tasks[event["taskId"]].get("graceSeconds"), "a run was dropped"
        self._note_epoch(event)
        self.outcomes[run_id] = event["status"]
        self.in_flight.pop(run_id, None)
        del self.open[run_id]
