import pytest

from faults.extent import run_module

pytestmark = pytest.mark.slow


def test_a_kill_at_any_step_of_a_move_sends_nothing_twice_and_loses_nothing(tmp_path):
    run_module("cut_moves", tmp_path, 20, "folder-folder")


@pytest.mark.parametrize("way", ["folder-database", "database-folder"])
def test_so_does_a_kill_on_the_way_to_a_database_or_from_one(tmp_path, postgres, database, way):
    run_module("cut_moves", tmp_path, 8, way, postgres.admin_url(database))
