from faults.extent import EVERY_CASE, run_module


def test_kills_among_racing_processes_send_nothing_twice_and_lose_nothing_silently(tmp_path):
    run_module("storm", tmp_path, 1000 if EVERY_CASE else 10)
