def test_a_forecast_is_drawn_by_day_and_hour_only_on_a_terminal(ops, cli, terminal):
    hour = (ops.now().hour + 12) % 24  # Far from both ends of the week that is forecast.
    ops.tasks.schedule("x", f"0,30 {hour} * * *", assistant="ops", name="report")
    lines = terminal("forecast").splitlines()
    assert "Runs in each hour" in lines[-1]
    assert lines[-10].split() == [str(each) for each in range(24)]
    assert lines[-4].split()[2:] == [*"·" * hour, "2", *"·" * (23 - hour)]
    assert [line.split()[:3] for line in cli("forecast").stdout.splitlines()] == [
        ["ops", "(all)", "14"],
        ["ops", "report", "14"],
    ]


def test_usage_says_which_targets_report_none(ops, cli):
    ops.tasks.schedule("x", "now", assistant="ops")
    ops.tick()
    assert "the target of ops reports no usage" in cli("usage").stderr
    found = cli.json("usage", "--since", "1h")
    assert (found["unreportedRuns"], found["targetsWithoutUsage"]) == (1, ["ops"])
