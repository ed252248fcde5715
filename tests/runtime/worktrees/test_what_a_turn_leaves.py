"""What is committed of a turn's work, and when its worktree must stay."""

import os
import sys
from pathlib import Path

import pytest

from support.repositories import git, make_repository, worktrees_in

slow = pytest.mark.slow
KEY = "ghp_$(echo a1B2c3D4e5F6g7H8i9J0k1L2)"
STRAY_COMMIT = "git checkout -q --detach; git commit -qm x --allow-empty; git checkout -q -"
LOCK_THE_BRANCH = "touch $(git rev-parse --git-path $(git symbolic-ref HEAD)).lock"
CHECK_OUT_LIB = "git -c protocol.file.allow=always submodule -q update --init"
CONFLICT = (
    "b=$(git branch --show-current); git checkout -qb side; echo a > code; git commit -qam a;"
    " git checkout -q $b; echo b > code; git commit -qam b;"
)


def files_on(repo, run):
    return set(git(repo, "ls-tree", "-rz", "--name-only", run.workspace.branch).split("\0")[:-1])


@pytest.mark.skipif(sys.platform == "darwin", reason="APFS takes only names in UTF-8")
def test_odd_names_and_kinds_of_file_are_committed(work, repo):
    run = work(
        r"""touch -- -n 'a b' '*' ':(top)x' "$(printf 'new\nline')" "$(printf 'bad\377')"
        rm -r src code; mkdir code; echo x > code/in; ln -s code src; echo x > run; chmod +x run"""
    )
    odd = {"-n", "a b", "*", ":(top)x", "new\nline", os.fsdecode(b"bad\xff")}
    assert files_on(repo, run) == {*odd, "code/in", "src", "run"}
    modes = git(repo, "ls-tree", run.workspace.branch, "run", "src").split()[::4]
    assert (modes, run.workspace.kept) == (["100755", "120000"], None)


def test_the_turns_own_commits_stay_and_its_lock_stops_nothing(work, repo, home):
    git(repo, "config", "user.name", "Pat")
    lock = "touch $(git rev-parse --git-dir)/index.lock"
    run = work(
        f"echo a > code; git commit -qam Mine; git commit -q --amend -m Own; touch b; {lock}"
    )
    assert (run.workspace.commits, run.workspace.files_changed, worktrees_in(home)) == (2, 2, [])
    assert git(repo, "log", "--format=%an", run.workspace.branch).split() == ["Pat", "A", "Pat"]


def test_a_file_with_a_new_secret_stays_out_and_in_its_worktree(work, repo, phone):
    (repo / "sample").write_text("ghp_z9Y8x7W6v5U4t3S2r1Q0p9O8\n")
    git(repo, "add", "sample")
    git(repo, "commit", "-qm", "Add a sample")
    run = work(f"echo {KEY} > key; echo more >> sample; touch fine")
    assert (files_on(repo, run) - {"code", "src/part"}) == {"sample", "fine"}
    assert run.workspace.kept == "files that hold a secret were not committed: key"
    assert git(run.workspace.folder, "status", "--short") == "?? key"
    assert f"The worktree {run.workspace.folder} stays" in phone()
    assert "a1B2c3D4" not in git(repo, "cat-file", "--batch-all-objects", "--batch", "--buffer")


@slow
def test_a_secret_in_the_agents_own_commit_is_told_of_even_if_it_took_it_out(work, repo, phone):
    (repo / "sample").write_text("ghp_z9Y8x7W6v5U4t3S2r1Q0p9O8\n")
    git(repo, "add", "sample")
    git(repo, "commit", "-qm", "Add a sample")
    steps = "git mv sample moved", f"echo {KEY} > key; git add key", "git rm -q key"
    run = work("; ".join(f"{step}; git commit -qm Work" for step in steps))
    leaking = git(repo, "rev-parse", "--short", f"{run.workspace.branch}^")
    told = f"Do not push it: the agent committed a secret in {leaking}."
    assert run.workspace.detail == told
    assert told in phone()


@slow
def test_ignored_files_go_and_the_run_names_those_that_the_turn_made(work, repo, home):
    script = "echo 'out*' > .gitignore; mkdir out; touch out/a out.kept; git add -f out.kept"
    run = work(f"{script}; touch out/.git; chmod 500 out; mkdir -p out.empty/too")
    assert files_on(repo, run) - {"code", "src/part"} == {".gitignore", "out.kept"}
    assert run.workspace.detail == "Ignored files went with the worktree: out/."
    assert worktrees_in(home) == []


@slow
def test_a_file_that_the_turn_stops_tracking_leaves_the_branch_if_it_is_ignored(work, repo):
    run = work("git rm -rq --cached code src; echo src/ > .gitignore")
    assert files_on(repo, run) == {".gitignore", "code"}


@slow
def test_a_stash_outlasts_the_worktree_and_is_named(work, repo):
    run = work("echo idea > code; git stash -q")
    assert (run.workspace.folder, run.workspace.detail) == (None, "It left changes in `git stash`.")
    assert git(repo, "show", "stash:code") == "idea"


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("git checkout -qb other", "HEAD has left the branch"),
        ("git init -q inner; touch inner/file", "a nested repository changed: inner"),
        *(
            pytest.param(*each, marks=slow)
            for each in [
                ("git checkout -q --detach", "HEAD has left the branch"),
                (STRAY_COMMIT, "is on no branch"),
                (f"{CONFLICT} git merge side || true", "a merge is unfinished"),
                (f"{CONFLICT} git rebase side || true", "a rebase is unfinished"),
                (f"{CONFLICT} git merge --squash side || true", "it has unresolved conflicts"),
                (LOCK_THE_BRANCH, "could not be committed"),
                ("rm .git; git init -q", "it has become a repository of its own"),
                ("rm -r $(git rev-parse --git-dir)", "git no longer knows it"),
                ("echo in/ > .gitignore; git worktree add -q in/own", "repository changed: in/own"),
                ("echo inner > .gitignore; git init -q inner", "a nested repository changed"),
            ]
        ),
    ],
)
def test_a_worktree_stays_if_work_could_be_lost(work, script, why):
    found = work(f"{script}; echo work > mine").workspace
    assert why in found.kept
    assert Path(found.folder, "mine").read_text() == "work\n"


@slow
@pytest.mark.parametrize(
    ("script", "has_work"),
    [
        ("true", False),
        (CHECK_OUT_LIB, False),
        (f"{CHECK_OUT_LIB}; git -C lib commit -qm x --allow-empty; git commit -qam Bump", True),
        ("echo unseen by git > lib/file", True),
    ],
)
def test_a_submodule_keeps_the_worktree_only_if_it_has_work(work, repo, tmp_path, script, has_work):
    allow = "-c", "protocol.file.allow=always"
    git(repo, *allow, "submodule", "add", "-q", make_repository(tmp_path / "lib"), "lib")
    git(repo, "commit", "-qm", "Add lib")
    assert work(script).workspace.kept == ("a nested repository changed: lib" if has_work else None)


@slow
@pytest.mark.parametrize("removal", ['rm -r "$PWD"', 'git worktree remove "$PWD"'])
def test_a_turn_may_remove_its_own_worktree(work, repo, removal):
    found = work(f"echo a > code; git commit -qam Mine; {removal}").workspace
    assert (found.commits, found.kept) == (1, None)
    assert len(git(repo, "worktree", "list").splitlines()) == 1


def test_a_commit_in_a_repository_under_an_ignored_folder_keeps_the_worktree(work, repo):
    clone = f"echo deps/ > .gitignore; git clone -q {repo} deps/lib"
    assert work("true", setup=clone).workspace.kept is None
    run = work("cd deps/lib; echo fix > code; git commit -qam Fix", setup=clone)
    assert run.workspace.kept == "a nested repository changed: deps/lib"
    assert Path(run.workspace.folder, "deps/lib/code").read_text() == "fix\n"


def test_a_turn_whose_only_work_is_a_file_of_the_done_tests_keeps_it(work):
    run = work("echo good > lock", done="test -f lock || echo bad > lock; grep -q good lock")
    assert run.status == "ok"
    assert Path(run.workspace.folder, "lock").read_text() == "good\n"


def test_a_done_test_given_by_its_path_in_the_checkout_tests_the_worktree(p, schedule, repo):
    (script := repo / "check").write_text('cd "$(dirname "$0")"; touch log; grep -q fixed code')
    git(repo, "add", "check")
    git(repo, "commit", "-qm", "Check")
    task = schedule("echo fixed > code", when="1h")
    task = p.tasks.edit(task, done=["sh", str(script)], cwd=repo, confirm=True)
    assert p.tasks.run(task).status == "ok"
    assert not (repo / "log").exists()
