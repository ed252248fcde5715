"""`schedule --outbound` warns of what `plan` would refuse."""


def schedule(p, name, when="0 9 * * *", **options):
    options = {"outbound": True, "done": "false", "confirm": True, **options}
    return refusals(p.tasks.schedule("Post", when, name=name, **options))


def refusals(task):
    return [each for each in task.warnings if "pactive plan" in each]


def test_the_warnings_are_the_problems_of_a_plan(p, write):
    assert schedule(p, "east", tz="Asia/Shanghai") == []

    warnings = schedule(p, "west", "0 1 * * *", tz="UTC", done=None)

    problems = p.plan(write("")).problems
    assert [each.reason for each in problems] == ["no-done-test", "collision"]
    assert [each.partition(", so ")[0] for each in warnings] == [each.detail for each in problems]


def test_only_the_tasks_own_problems_are_named_however_many_the_others_have(p):
    for number in range(8):
        schedule(p, f"early-{number}", "0 8 * * *", done=None)
    assert schedule(p, "first") == schedule(p, "inward", outbound=False, done=None) == []
    [warning] = schedule(p, "second")
    assert "default/first and default/second" in warning


def test_an_edit_warns_too(p):
    schedule(p, "first")
    schedule(p, "second", "0 10 * * *")
    assert len(refusals(p.tasks.edit("second", when="0 9 * * *", confirm=True))) == 1


def test_an_agent_is_not_told_of_tasks_out_of_its_reach(p):
    p.assistants.add("ops", confirm=True)
    schedule(p, "secret")
    task = p.as_agent(assistant="ops").tasks.schedule("Post", "0 9 * * *", outbound=True)
    [warning] = refusals(task)
    assert "no done test" in warning
