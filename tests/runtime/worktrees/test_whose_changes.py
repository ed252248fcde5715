"""Tells the turn's changes from those of a done test or a sandbox, also where git hides them."""

from pathlib import Path

import pytest

from support.repositories import git

pytestmark = pytest.mark.slow
FIX = "echo fixed > code"


def changed(repo, run):
    assert run.workspace.branch
    return git(repo, "diff", "--name-only", "main", run.workspace.branch).split()


@pytest.mark.parametrize(
    "mend", [FIX, f"{FIX}; git add code", "echo fixed > '*'", "rm -r src; echo fixed > src"]
)
def test_a_done_test_does_not_pass_by_what_it_has_mended_itself(work, mend):
    run = work("true", done=f"grep -qs fixed * || {{ {mend}; exit 1; }}")
    assert (run.status, run.reason, run.workspace.kept) == ("failed", "not-done", None)


def test_what_a_formatter_mends_in_the_turn_is_committed(work, repo):
    formatter = f"grep -q fixed code || {{ {FIX}; false; }}"
    run = work(f"{formatter} || true", done=formatter)
    assert (run.status, changed(repo, run)) == ("ok", ["code"])


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_a_file_that_git_is_told_to_overlook_is_committed(work, repo, flag):
    run = work(f"git update-index {flag} code src/part; {FIX}")
    assert changed(repo, run) == ["code"]


def test_a_repository_in_which_git_overlooks_every_file_loses_nothing(work, repo):
    git(repo, "config", "core.ignoreStat", "true")
    assert changed(repo, work(f"{FIX}; rm src/part")) == ["code", "src/part"]


def test_what_a_sparse_checkout_leaves_out_is_not_deleted(work, repo):
    git(repo, "sparse-checkout", "set", "other")
    assert changed(repo, work(f"test ! -e src; {FIX}")) == ["code"]


def test_the_files_of_a_killed_sandbox_are_not_committed_and_do_not_lock_the_settings(work, repo):
    points = f".bashrc .gitmodules {repo}/.git/config.lock"
    run = work(f"touch empty {points}; chmod 444 {points}; echo x > fixed; chmod 444 fixed")
    assert changed(repo, run) == ["empty", "fixed"]
    git(repo, "config", "user.name", "Pat")


def test_a_lock_of_gits_own_stays(work, repo):
    work(f"touch {repo}/.git/config.lock")
    assert Path(repo, ".git/config.lock").exists()


def test_a_worktree_is_as_sparse_as_the_checkout_that_it_comes_from(work, repo, tmp_path):
    git(repo, "worktree", "add", "-q", linked := tmp_path / "linked")
    git(repo, "sparse-checkout", "set", "other")
    assert changed(repo, work("echo fixed > part", linked / "src")) == ["src/part"]


def test_a_folder_that_the_first_done_test_made_is_not_left_half_emptied(work):
    build = "[ -d build ] || { mkdir -p build/empty; touch build/tool; }"
    run = work(FIX, done=f"{build}; [ -e build/tool ] && grep -q fixed code")
    assert run.status == "ok"


def test_a_folder_that_set_up_made_outlasts_the_first_done_test(work):
    run = work(FIX, setup="mkdir out", done="touch out/log && grep -q fixed code")
    assert run.status == "ok"


def test_a_merge_of_what_is_not_checked_out_does_not_delete_it(work, repo):
    for step in ("commit -qm Old", "checkout -qb new"), ("commit -qam New", "checkout -q main"):
        (repo / "lib").mkdir(exist_ok=True)
        (repo / "src/part").write_text(step[0])
        link = f"160000,{git(repo, 'rev-parse', 'HEAD')},lib"
        git(repo, "update-index", "--add", "--cacheinfo", link, "src/part")
        for command in step:
            git(repo, *command.split())
    git(repo, "sparse-checkout", "set", "--no-cone", "/lib")
    run = work("git merge -q --squash new")
    assert git(repo, "diff", "--raw", "new", run.workspace.branch) == ""


def test_a_staged_mode_is_committed_where_files_have_none(work, repo):
    git(repo, "config", "core.fileMode", "false")
    run = work("git add --chmod=+x code")
    assert git(repo, "ls-tree", run.workspace.branch, "code").startswith("100755")


def test_a_change_that_is_only_staged_is_named(work):
    run = work("git add --chmod=+x code; echo x > new; git add new; rm new")
    assert run.workspace.detail == "What was only staged was left out: code."


def test_a_persons_stash_that_the_turn_pops_is_named(work, repo, phone):
    for idea in ("older", "newer"):
        (repo / "code").write_text(idea)
        git(repo, "stash", "-q")
    stash = git(repo, "rev-parse", "stash")[:12]
    run = work("git stash; git stash pop; git restore code")  # The first has nothing to save.
    assert run.workspace.detail == f"While it ran, its branch or `git stash` lost {stash}."
    assert stash in phone()


def test_a_commit_from_another_checkout_during_the_turn_is_not_undone(work, repo):
    take = "git checkout -q --ignore-other-worktrees $branch"
    person = f"cd {repo}; {take}; touch theirs; git add theirs; git commit -qm Theirs"
    run = work(f"branch=$(git branch --show-current); {FIX}; {person}")
    assert changed(repo, run) == ["theirs"]
    assert run.workspace.kept == "the branch was moved from another checkout"
