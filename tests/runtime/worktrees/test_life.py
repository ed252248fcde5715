"""A worktree from its making to its removal, with real git."""

import shutil
import threading
from pathlib import Path

import pytest

from pactive_core import Answer, Pactive
from pactive_core.errors import WrongState
from pactive_core.model.events.runs import Triggered
from pactive_core.model.events.settings import NO_SETTINGS
from pactive_core.model.runs.receipts import Arrived, Limited
from pactive_core.model.worktrees.events import worktree_in
from pactive_core.runtime.worktrees.by_hand import opened
from support.repositories import (
    bytes_of,
    git,
    leave_unfinished_work,
    make_repository,
    sh,
    worktrees_in,
)

slow = pytest.mark.slow
FIX = "echo fixed > code"


def changed(repo, run):
    return git(repo, "diff", "--name-only", run.workspace.base, run.workspace.branch).split()


def test_the_fix_is_on_its_branch_and_the_checkout_is_as_it_was(work, repo, home, phone):
    leave_unfinished_work(repo)
    before = bytes_of(repo)
    run = work(f"grep -q broken code; {FIX}", access="write", name="fix", done="grep -q fixed code")
    assert (run.status, bytes_of(repo), worktrees_in(home)) == ("ok", before, [])
    found = run.workspace
    assert (found.branch, found.base) == (f"pactive/fix-{run.id}", git(repo, "rev-parse", "main"))
    assert (found.commits, found.files_changed, found.folder) == (1, 1, None)
    assert git(repo, "show", f"{found.branch}:code") == "fixed"
    assert phone().endswith(f"done\n\nBranch {found.branch}: 1 commit, 1 file changed.\n")


def test_a_branch_with_no_change_goes_and_is_not_named(work, repo, home, phone):
    before = bytes_of(repo)
    run = work("true")
    assert (run.status, run.workspace.branch, run.workspace.commits) == ("ok", None, 0)
    assert (git(repo, "branch"), worktrees_in(home), bytes_of(repo)) == ("* main", [], before)
    assert phone().endswith("done\n")


def test_what_set_up_and_the_tests_made_stays_out_unless_the_turn_changed_it(work, repo):
    run = work(
        f"{FIX}; echo mine >> both",
        setup="echo a > installed; echo a > both; echo a >> src/part",
        done="echo ran >> log; grep -q fixed code && echo later >> code && touch passed",
    )
    assert (run.status, changed(repo, run)) == ("ok", ["both", "code"])
    assert git(repo, "show", f"{run.workspace.branch}:code") == "fixed"


def test_the_done_tests_output_stays_out_though_the_turn_runs_the_tests_too(work, repo):
    tests = "cp code built; cp code wanted; grep -q fixed code"
    run = work(f"{FIX}; {tests}; git add wanted", done=tests)
    assert (run.status, changed(repo, run), run.workspace.kept) == ("ok", ["code", "wanted"], None)
    assert run.workspace.detail == "The done test's files were left out: built."


def test_a_check_that_finds_nothing_costs_no_worktree(work):
    run = work(FIX, check="exit 1", setup="exit 9")
    assert (run.status, run.reason, run.workspace) == ("noop", "nothing-to-do", None)


@pytest.mark.parametrize(
    ("options", "ending"),
    [
        ({"base": "gone"}, ("failed", "no-worktree")),
        ({"setup": "touch x; exit 3"}, ("failed", "setup-error")),
        pytest.param(
            {"setup": "sleep 60", "timeout": "1s"}, ("failed", "setup-timeout"), marks=slow
        ),
        pytest.param({"done": "touch x"}, ("noop", "already-done"), marks=slow),
    ],
)
def test_a_run_that_is_not_sent_leaves_nothing(work, repo, home, tmp_path, options, ending):
    run = work(f"touch {tmp_path}/sent", **options)
    assert (run.status, run.reason) == ending
    assert not (tmp_path / "sent").exists()
    assert (git(repo, "branch"), worktrees_in(home)) == ("* main", [])


def test_no_worktree_is_made_without_a_repository_or_a_commit(work, tmp_path):
    (plain := tmp_path / "plain").mkdir()
    assert "not a git repository" in work(FIX, plain).detail
    git(plain, "init", "-q")
    run = work(FIX, plain, access="write")
    assert (run.reason, run.detail) == ("no-worktree", f"{plain} has no commit yet")
    assert not (plain / "code").exists()


@slow
def test_commands_in_a_worktree_have_the_tasks_timeout(p, work):
    p.config.set("policy.checkTimeoutSeconds", 1, confirm=True)
    run = work(FIX, setup="sleep 1.2", done="sleep 1.2; grep -q fixed code")
    assert run.status == "ok"


@pytest.mark.parametrize(
    ("script", "options", "ending"),
    [
        ("exit 1", {}, "failed"),
        pytest.param("sleep 60", {"timeout": "1s"}, "failed", marks=slow),
        pytest.param("true", {"done": "false"}, "failed", marks=slow),
        pytest.param("echo NO_REPLY; exit", {}, "noop", marks=slow),
    ],
)
def test_however_a_turn_ends_its_notice_names_the_branch(
    work, repo, phone, script, options, ending
):
    run = work(f"{FIX}; {script}", **options)
    assert (run.status, changed(repo, run)) == (ending, ["code"])
    assert (phone().count("[pactive]"), phone().count(run.workspace.branch)) == (1, 1)


@slow
@pytest.mark.parametrize("options", [{}, {"done": "grep -q fixed code"}])
def test_the_commit_waits_for_the_turns_processes(work, repo, options):
    stray = "trap 'echo last > late; exit' TERM; touch up; while :; do sleep 0.05; done"
    start = f'setsid sh -c "{stray}" >/dev/null 2>&1 & until [ -e up ]; do sleep 0.01; done'
    assert changed(repo, work(f"{FIX}; {start}", **options)) == ["code", "late", "up"]


@slow
def test_a_service_that_set_up_started_lasts_for_the_done_test(work):
    setup = "sleep 60 >/dev/null 2>&1 & echo $! > pid"
    done = "grep -q fixed code && ps -o stat= -p $(cat pid) | grep -qv Z"
    assert work(FIX, setup=setup, done=done).status == "ok"


@pytest.fixture
def deferred(p, agent, repo, tmp_path):
    """A run whose turn has fixed the code and met a usage limit."""

    def turn(handover):
        code = Path(handover.binding.command.cwd, "code")
        if handover.conversation:
            return [Answer(code.read_text())]
        code.write_text("fixed\n")
        return [Arrived(conversation="c"), Limited("usage-limit", has_worked=True)]

    agent.reply, agent.resumes = turn, True
    p.assistants.bind("default", adapter="recorder", command="true", cwd=repo, confirm=True)
    setup = sh(f"echo setup >> {tmp_path}/ran")
    done = sh(f"echo done >> {tmp_path}/ran; grep -q fixed code")
    p.tasks.schedule("Fix it", "now", worktree=True, setup=setup, done=done, confirm=True)
    p.tick()
    return p.runs.list()[0]


def test_a_run_goes_on_in_its_worktree_after_a_limit(p, clock, deferred, agent, repo, tmp_path):
    assert (deferred.reason, deferred.workspace.commits) == ("usage-limit", None)
    assert deferred.workspace.branch in agent.received[0].prompt
    clock.advance("1d")
    p.tick()
    run = p.runs.get(deferred)
    assert (run.status, run.answer.strip(), changed(repo, run)) == ("ok", "fixed", ["code"])
    assert (tmp_path / "ran").read_text().split() == ["setup", "done", "done"]


@slow
def test_a_run_fails_if_its_worktree_is_removed_while_it_waits(p, clock, deferred, agent, repo):
    git(repo, "worktree", "remove", "--force", deferred.workspace.folder)
    clock.advance("1d")
    p.tick()
    run = p.runs.get(deferred)
    assert (run.status, run.reason, len(agent.received)) == ("failed", "no-worktree", 1)
    assert (run.workspace.branch, run.workspace.folder) == (None, None)


@slow
@pytest.mark.parametrize("way", ["cancel", "remove", "repair", "erase"])
def test_every_way_to_close_a_run_saves_its_work(p, root, deferred, repo, home, way):
    if way == "remove":
        p.assistants.remove("default", confirm=True)
    elif way == "repair":
        ledger = root / "ledger.jsonl"
        ledger.write_bytes(ledger.read_bytes().replace(b"worktreeReady", b"worktreeDamag"))
        p.ledger.repair(confirm=True)
    elif way == "erase":
        stopped = p.ledger.erase(run=deferred.id, confirm=True)
        assert (stopped.cancelled_runs, stopped.paused_tasks) == ((deferred.id,), ())
    else:
        p.runs.cancel(deferred)
    p.tick()
    assert (changed(repo, p.runs.get(deferred)), worktrees_in(home)) == (["code"], [])


@slow
def test_a_turn_that_meets_a_limit_after_an_erasure_does_not_go_on(p, clock, agent, repo):
    def turn(handover):
        Path(handover.binding.command.cwd, "code").write_text("fixed\n")
        p.ledger.erase(text="the password", confirm=True)
        return [Arrived(conversation="c"), Limited("usage-limit", has_worked=True)]

    agent.reply, agent.resumes = turn, True
    p.assistants.bind("default", adapter="recorder", command="true", cwd=repo, confirm=True)
    p.tasks.schedule("Use the password", "now", worktree=True, confirm=True)
    p.tick()
    run = p.runs.get(p.runs.list()[0])
    assert (run.status, run.reason, changed(repo, run)) == ("cancelled", "erased", ["code"])


@slow
def test_a_run_that_got_a_new_prompt_after_an_erasure_waits_out_a_limit(p, clock, agent, repo):
    agent.resumes = True
    p.assistants.bind("default", adapter="recorder", command="true", cwd=repo, confirm=True)
    task = p.tasks.schedule("Use the password", "now", confirm=True)
    agent.reply = lambda _: [Limited("usage-limit", has_worked=False)]
    p.tick()
    p.ledger.erase(text="the password", confirm=True)
    p.tasks.resume(p.tasks.edit(task, prompt="Use the key", confirm=True))
    agent.reply = lambda _: [Arrived(conversation="c"), Limited("usage-limit", has_worked=True)]
    clock.advance("1d")
    p.tick()
    assert [(run.status, run.reason) for run in p.runs.list()] == [(None, "usage-limit")]
    assert "Use the key" in agent.received[1].prompt


def test_a_wait_for_a_run_lasts_until_another_has_closed_its_worktree(p, deferred):
    p.runs.cancel(deferred)
    (tick := threading.Timer(0.1, p.tick)).start()
    commits = p.runs.wait(deferred).workspace.commits
    tick.join()
    assert commits == 1


def test_a_copied_root_leaves_the_originals_worktree_alone(root, clock, deferred, repo, tmp_path):
    folder = Path(deferred.workspace.folder)
    before = bytes_of(folder), bytes_of(repo)
    copy = Pactive(shutil.copytree(root, tmp_path / "copy"), clock=clock)
    copy.tick()
    found = copy.runs.get(deferred).workspace
    assert (found.folder, "restored or copied" in found.kept) == (str(folder), True)
    assert (bytes_of(folder), bytes_of(repo)) == before


def go_on(p, run):
    """Trigger a run on the branch of an earlier one, and return its id."""
    fields = {"assistant_id": run.assistant_id, "source": "task", "prompt": "Go on"}
    fields["worktree"] = worktree_in(run.steps)
    return p._context.change(
        lambda c: c.record(Triggered, run_id=c.new_id("r"), due_at=c.now, **fields).run_id
    )


def test_a_later_run_goes_on_with_the_branch_in_the_same_folder(p, work, repo, home):
    first = work("pwd >> code")
    later = go_on(p, first)
    p.tick()
    found = p.runs.get(later).workspace
    assert (found.branch, found.commits, worktrees_in(home)) == (first.workspace.branch, 2, [])
    _, here, there = git(repo, "show", f"{found.branch}:code").split()
    assert here == there


@slow
@pytest.mark.parametrize("gone", ["unchanged", "merged"])
def test_a_later_run_has_the_same_folder_though_the_branch_has_gone(p, work, repo, tmp_path, gone):
    seen = tmp_path / "folders"
    edit = f"[ {gone} = unchanged -a ! -e {seen} ] || echo more >> code"
    first = work(f"{edit}; pwd >> {seen}", name="fix")
    if gone == "merged":
        git(repo, "merge", "-q", first.workspace.branch)
        git(repo, "branch", "-d", first.workspace.branch)
    git(repo, "commit", "--allow-empty", "-qm", "Ahead")
    later = go_on(p, first)
    p.tick()
    found = p.runs.get(later).workspace
    assert (found.branch, found.commits) == (f"pactive/fix-{first.id}", 1)
    here, there = seen.read_text().splitlines()
    assert (here, found.base) == (there, git(repo, "rev-parse", "main"))


@slow
def test_a_later_run_is_not_sent_while_the_person_has_its_branch_checked_out(p, work, repo, home):
    first = work("echo more >> code")
    git(repo, "checkout", "-q", first.workspace.branch)
    before, later = (bytes_of(repo), git(repo, "rev-parse", "HEAD")), go_on(p, first)
    p.tick()
    run = p.runs.get(later)
    assert (run.reason, str(repo) in run.detail, worktrees_in(home)) == ("no-worktree", True, [])
    assert (bytes_of(repo), git(repo, "rev-parse", "HEAD")) == before


@slow
def test_a_later_run_that_resets_the_branch_names_the_commit_that_it_had(p, work, repo):
    first = work(f"if grep -q fixed code; then git reset -q --hard main; else {FIX}; fi")
    tip = git(repo, "rev-parse", first.workspace.branch)
    later = go_on(p, first)
    p.tick()
    assert f"lost {tip[:12]}" in p.runs.get(later).workspace.detail


@slow
def test_a_persons_worktree_that_is_named_after_the_run_is_left_alone(p, work, repo, tmp_path):
    first = work(FIX)
    git(repo, "worktree", "add", "-q", own := tmp_path / first.id, first.workspace.branch)
    git(own, "mv", "code", "staged")
    later = go_on(p, first)
    p.tick()
    assert git(own, "status", "--short") == "R  code -> staged"
    assert (p.runs.get(later).reason, str(own) in p.runs.get(later).detail) == ("no-worktree", True)


@slow
def test_a_later_run_goes_where_git_will_not_discover_a_git_folder(p, work, repo, home, tmp_path):
    git(tmp_path, "clone", "-q", "--separate-git-dir=store", repo, "apart")
    (home / ".gitconfig").write_text("[safe]\nbareRepository = explicit\n")
    later = go_on(p, work(FIX, tmp_path / "apart"))
    p.tick()
    assert p.runs.get(later).status == "ok"


@slow
def test_a_later_run_takes_over_a_worktree_that_was_kept(p, work, repo, home):
    script = "if [ -e key ]; then echo; else echo ghp_$(echo a1B2c3D4e5F6g7H8i9J0k1); fi > new"
    script += "; mv new key"
    first = work(script, done="echo ran >> log; test -e key && touch passed")
    assert first.workspace.kept
    later = go_on(p, first)
    p.tick()
    assert (changed(repo, p.runs.get(later)), worktrees_in(home)) == (["key"], [])


def test_a_person_can_open_the_branch_and_no_run_takes_it_meanwhile(p, work, repo, home):
    first = work(FIX)
    arguments = p._context.store, first.steps[0], worktree_in(first.steps), NO_SETTINGS, 60
    with opened(*arguments) as place:
        Path(place.workdir, "more").write_text(Path(place.workdir, "code").read_text())
        later = go_on(p, first)
        p.tick()
        assert p.why(later).reason == "folder-busy"
        with pytest.raises(WrongState), opened(*arguments):
            pass
    assert (changed(repo, p.runs.get(first)), worktrees_in(home)) == (["code", "more"], [])


@slow
@pytest.mark.parametrize("kind", ["subfolder", "linked", "submodule", "detached", "sparse", "base"])
def test_any_kind_of_checkout_has_worktrees(work, repo, tmp_path, home, kind):
    folder, options, file = repo, {}, "here"
    if kind == "subfolder":
        folder, file = repo / "src", "src/here"
    elif kind == "linked":
        git(repo, "worktree", "add", "-q", folder := tmp_path / "linked")
        git(folder, "commit", "--allow-empty", "-qm", "Ahead")
    elif kind == "submodule":
        inner = make_repository(tmp_path / "inner")
        git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", inner, "lib")
        folder = repo / "lib"
    elif kind == "sparse":
        git(repo, "sparse-checkout", "set", "--sparse-index", "other")
    else:
        git(repo, "checkout", "-q", "--detach")
        git(repo, "commit", "--allow-empty", "-qm", "Ahead")
        options = {"base": "main"} if kind == "base" else {}
    before = sorted(folder.iterdir()), git(folder, "status", "-sb")
    run = work("touch here", folder, done="test -e here", **options)
    assert (run.status, changed(folder, run), worktrees_in(home)) == ("ok", [file], [])
    assert run.workspace.base == git(folder, "rev-parse", options.get("base", "HEAD"))
    assert (sorted(folder.iterdir()), git(folder, "status", "-sb")) == before


@slow
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("_-rf", "rf-"),
        ("a..b @{1} ~^:?*[\\.lock", "a-b-1-lock-"),
        ("修复 测试", "修复-测试-"),
        ("हिन्दी/Cafe\u0301 🙂", "हिन्दी-café-"),
        ("𠮷" * 60, "𠮷" * 40 + "-"),
        ("...", ""),
    ],
)
def test_any_task_name_gives_a_valid_branch(work, repo, name, words):
    run = work(FIX, name=name)
    assert (run.workspace.branch, changed(repo, run)) == (f"pactive/{words}{run.id}", ["code"])


@slow
def test_a_branch_called_pactive_is_not_in_the_way(work, repo):
    git(repo, "branch", "pactive")
    run = work(FIX)
    assert (run.workspace.branch, changed(repo, run)) == (f"pactive-{run.id}", ["code"])


@slow
@pytest.mark.parametrize("broken", [None, "smudge", "clean"])
def test_a_filter_applies_both_ways_and_its_failure_loses_nothing(work, repo, home, broken):
    (repo / ".gitattributes").write_text("code filter=stored\n")
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Filter")
    commands = {"smudge": "tr a-z A-Z", "clean": "tr A-Z a-z", "required": "true"}
    if broken:
        commands[broken] = "false" if broken == "smudge" else "tr A-Z a-z | grep broken"
    for key, value in commands.items():
        git(repo, "config", f"filter.stored.{key}", value)
    before = bytes_of(repo)
    run = work("grep -q BROKEN code; echo FIXED > code")
    if broken == "clean":
        assert "filter" in run.workspace.kept
        assert Path(run.workspace.folder, "code").read_text() == "FIXED\n"
        return
    assert (worktrees_in(home), bytes_of(repo)) == ([], before)
    if broken:
        assert (run.reason, "smudge filter" in run.detail) == ("no-worktree", True)
    else:
        assert git(repo, "show", f"{run.workspace.branch}:code") == "fixed"


def test_no_hook_signing_or_variable_has_a_say(work, repo, tmp_path, monkeypatch):
    (hooks := tmp_path / "hooks").mkdir()
    names = "post-checkout pre-commit post-commit reference-transaction post-index-change watch"
    for name in names.split():
        (hooks / name).write_text(f"#!/bin/sh\necho {name} >> {tmp_path}/ran; exit 1\n")
        (hooks / name).chmod(0o755)
    with (repo / ".git/config").open("a") as config:
        config.write(f"[core]\nhooksPath={hooks}\nfsmonitor={hooks}/watch\n[gc]\nauto=1\n")
        config.write(f"[commit]\ngpgSign=true\n[gpg]\nprogram={hooks}/watch\n")
    before = bytes_of(repo)
    with monkeypatch.context() as patch:
        for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"):
            patch.setenv(name, str(tmp_path / "elsewhere"))
        run = work(FIX)
    assert not (tmp_path / "ran").exists()
    assert bytes_of(repo) == before
    assert git(repo, "log", "-1", "--format=%an", run.workspace.branch) == "pactive"


def test_a_base_that_is_not_there_gives_a_warning_at_once(p, schedule, repo):
    task = schedule(FIX, when="1h", base="mian")
    assert "has no commit 'mian'" in str(task.warnings)
    assert "has no commit" not in str(p.tasks.edit(task, base="main").warnings)
    bound = p.assistants.bind("default", command="cat", cwd=repo, base="mian", confirm=True)
    assert "has no commit 'mian'" in str(bound.warnings)


def test_a_run_by_hand_that_goes_much_later_gets_its_notice(p, clock, schedule, phone):
    task = schedule(FIX, when="every 1d")
    p.pause()
    assert p.tasks.run(task).reason == "paused"
    p.resume()
    clock.advance("5m")
    p.tick()
    assert p.runs.list()[0].status == "ok"
    assert "\n\ndone\n" in phone()
