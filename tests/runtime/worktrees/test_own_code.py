"""A done test judges the worktree's code, also where its `PATH` leads to the checkout's."""

import os
import sys
import venv

import pytest

from support.repositories import git

pytestmark = pytest.mark.slow


def commit(repo, path, text):
    (repo / path).parent.mkdir(exist_ok=True)
    (repo / path).write_text(text)
    (repo / path).chmod(0o755)
    git(repo, "add", path)
    git(repo, "commit", "-qm", "Add it")


def put_on_path(monkeypatch, folder):
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


def test_a_program_of_the_checkout_is_the_worktrees_own(work, repo, monkeypatch):
    commit(repo, "bin/works", "#!/bin/sh\nexit 0\n")
    put_on_path(monkeypatch, repo / "bin")
    run = work("touch asked; printf '#!/bin/sh\\nexit 1' > bin/works", done="[ -e asked ] && works")
    assert (run.status, run.reason) == ("failed", "not-done")


@pytest.mark.parametrize("place", ["in the checkout", "elsewhere"])
@pytest.mark.parametrize("by_finder", [False, True])
def test_an_editable_install_imports_the_worktrees_code(
    work, repo, tmp_path, monkeypatch, place, by_finder
):
    commit(repo, "src/thing.py", "works = True\n")
    environment = (tmp_path if place == "elsewhere" else repo) / ".venv"
    venv.create(environment, symlinks=True)
    site = environment / "lib/python{}.{}/site-packages".format(*sys.version_info)
    if by_finder:
        mapping = f"MAPPING: dict[str, str] = { ({'thing': f'{repo}/src/thing'}) }"
        finder = f"import sys\n{mapping}\nsys.path.append({str(repo / 'src')!r})\n"
        (site / "__editable___thing_finder.py").write_text(finder)
    line = "import __editable___thing_finder" if by_finder else repo / "src"
    (site / "thing.pth").write_text(f"{line}\n")
    put_on_path(monkeypatch, environment / "bin")

    done = "[ -e asked ] && python -c 'import thing; assert thing.works'"
    assert work("touch asked", done=done).status == "ok"
    run = work("touch asked; echo 'works = False' > src/thing.py", done=done)
    assert (run.status, run.reason) == ("failed", "not-done")


def test_an_editable_package_inside_a_namespace_is_found_by_its_whole_name(
    work, repo, tmp_path, monkeypatch
):
    commit(repo, "company/json.py", "works = True\n")
    venv.create(environment := tmp_path / ".venv", symlinks=True)
    site = environment / "lib/python{}.{}/site-packages".format(*sys.version_info)
    mapping = {"company.json": f"{repo}/company/json"}
    (site / "__editable___company_finder.py").write_text(f"MAPPING = {mapping}\n")
    put_on_path(monkeypatch, environment / "bin")

    done = "[ -e asked ] && python -P -c 'import company.json; from json import loads'"
    assert work("touch asked", done=done).status == "ok"
