import hashlib
import os
from pathlib import Path

import pytest

from pactive_core import InvalidValue, NotFound, PersonRequired, WrongState
from support.sessions import begin_turn


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture
def run(p, folder, open_session):
    session = open_session(assistant="ops")
    p.send("ops", "Write the report")
    return session, begin_turn(session).id


def test_a_file_is_kept_by_its_content_and_listed_with_the_answer(p, root, folder, run):
    session, run_id = run
    (folder / "report.html").write_text("<p>well")
    (folder / "copy").symlink_to("report.html")
    for path in "report.html", "copy":
        assert not session.tools.call("register_artifact", {"path": path}).is_error
    p.artifacts.add(folder / "report.html", run=run_id, kind="draft", mime="text/plain")
    (folder / "report.html").write_text("changed")
    session.answer(run_id, "Written")

    [listed] = p.runs.list()
    digest = hashlib.sha256(b"<p>well").hexdigest()
    assert listed.answer == "Written"
    assert [(a.name, a.sha256, a.size, a.kind, a.mime) for a in listed.artifacts] == [
        ("report.html", digest, 7, "document", "text/html"),
        ("report.html", digest, 7, "draft", "text/plain"),
    ]
    assert os.listdir(root / "artifacts") == [digest]
    for ref in digest[:6], "report.html":
        assert Path(p.artifacts.path(ref)).read_text() == "<p>well"
    assert [len(p.artifacts.list(assistant=name)) for name in ("ops", "lead")] == [2, 0]
    with pytest.raises(WrongState, match="not a run in flight"):
        p.artifacts.add(folder / "report.html", run=run_id)
    with pytest.raises(NotFound):
        p.artifacts.path("other.html")


@pytest.mark.parametrize(
    ("path", "match"),
    [
        ("../project-2/secret", "outside"),
        ("link", "outside"),
        ("linked-folder/secret", "outside"),
        ("pipe", "not a plain file"),
        (".", "directory"),
        ("missing", "No such file"),
        ("large", "10 MB"),
    ],
)
def test_what_is_outside_too_large_or_no_file_is_refused(p, root, folder, run, path, match):
    (beside := folder.with_name("project-2")).mkdir()
    (beside / "secret").write_text("x")
    (folder / "link").symlink_to(beside / "secret")
    (folder / "linked-folder").symlink_to(beside)
    os.mkfifo(folder / "pipe")
    with open(folder / "large", "wb") as large:
        large.truncate(10 * 1024 * 1024 + 1)
    with pytest.raises(InvalidValue, match=match):
        p.artifacts.add(folder / path, run=run[1])
    assert not (root / "artifacts").exists()


def test_only_a_runs_own_assistant_registers_for_it(p, folder, run):
    (folder / "file").write_text("x")
    with pytest.raises(PersonRequired):
        p.as_agent(assistant="lead").artifacts.add(folder / "file", run=run[1])
    with pytest.raises(WrongState, match="not the turn of a run"):
        p.artifacts.add(folder / "file")
