"""`kill -9` at each step of a worktree's life, with real git."""

import pytest

from faults.extent import run_module


@pytest.mark.slow
def test_a_kill_at_any_step_loses_no_work_and_leaves_no_folder_that_no_run_names(tmp_path):
    run_module("worktree_kills", tmp_path.resolve(), 16)
