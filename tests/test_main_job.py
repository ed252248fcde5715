from support.ledger import events


def test_a_scheduled_prompt_reaches_a_real_command_and_its_answer_is_in_the_ledger(cli, root):
    cli("assistant", "add", "ops", "--confirm")
    cli("assistant", "bind", "ops", "--command", "tail -n 1", "--confirm")
    task = cli.json("schedule", "Is the build green?", "--when", "now", "--assistant", "ops")

    assert "answered: Is the build green?" in cli("tick").stderr

    [run] = cli.json("runs")
    assert (run["taskId"], run["status"], run["answer"]) == (
        task["id"],
        "ok",
        "Is the build green?",
    )
    steps = [event["type"] for event in events(root) if event.get("runId") == run["id"]]
    assert steps == ["triggered", "claimed", "delivered", "answered", "outcome"]
    assert cli.json("tasks") == []
