"""Finds the files of a worktree that differ from its last commit, and the secrets in them."""

import hashlib
import os
import stat
from collections.abc import Iterator

from msgspec import Struct

from pactive_core.model.text.mask import Mask
from pactive_core.runtime.worktrees.git import Git

NOT_CHECKED_OUT = "index "
"""How the digest begins of a path that is changed in the index, and is meant to have no file."""

_GITLINK = "160000 "
_BLOCK_BYTES, _OVERLAP_BYTES = 1024 * 1024, 16 * 1024


class Changes(Struct):
    """What is not committed. Each path has a digest, which changes with its content."""

    files: dict[str, str] = {}
    repositories: dict[str, str] = {}
    """The nested repositories and submodules that hold anything of their own."""
    ignored: dict[str, str] = {}
    """These are only named, since there may be very many under each."""

    def since(self, earlier: "Changes") -> "Changes":
        """Return what is new or different."""
        return Changes(*(dict(sorted(new.items() - old.items())) for new, old in self._by(earlier)))

    def apart_from(self, other: "Changes") -> "Changes":
        """Return the changes at the paths that `other` does not have."""
        return Changes(*({k: own[k] for k in own.keys() - its} for own, its in self._by(other)))

    def plus(self, later: "Changes") -> "Changes":
        """Return these changes together with later ones."""
        return Changes(*(old | new for old, new in self._by(later)))

    def _by(self, other: "Changes") -> Iterator[tuple[dict[str, str], dict[str, str]]]:
        yield self.files, other.files
        yield self.repositories, other.repositories
        yield self.ignored, other.ignored


def changes_in(git: Git) -> Changes:
    """Return what differs from HEAD in the worktree at whose top `git` is. No object is stored."""
    found = Changes()
    options = "--untracked-files=all", "--ignored=matching", "--ignore-submodules=none"
    for entry in git.fields("status", "--porcelain", "--no-renames", *options):
        is_ignored, path = entry.startswith("!!"), entry[3:].removesuffix("/")
        if _is_repository(git, path):
            found.repositories[path] = f"{entry[:2]} {_own_work(git, path)}"
        elif is_ignored:
            _add_ignored(git, entry[3:], found)
        elif not (entry.startswith("??") and is_mount_point(os.path.join(git.cwd, path))):
            # A file that has left the index (D) comes again (??) if it is there and not ignored.
            found.files[path] = "" if entry[0] == "D" else _digest(os.path.join(git.cwd, path))
    _add_overlooked(git, found)
    return found


def _add_overlooked(git: Git, found: Changes) -> None:
    """Add what `status` does not tell of the paths in the index."""
    for entry in git.fields("ls-files", "--stage", "-v"):
        flag, path = entry[0], entry.partition("\t")[2]
        whole = os.path.join(git.cwd, path)
        is_submodule = entry.startswith(_GITLINK, 2) and os.path.isdir(whole)
        if found.files.get(path) == "" and (is_submodule or flag in "Ss"):
            found.files[path] = NOT_CHECKED_OUT + entry[2:]
        elif path in found.repositories or path in found.files:
            continue
        # A submodule's commits are kept with the worktree, also once the branch refers to them.
        if is_submodule:
            work = _own_work(git, path) if _is_repository(git, path) else _loose_files(git, path)
            if work:
                found.repositories[path] = work
        # `status` does not look at a file that is assumed unchanged (h) or skipped (S, s).
        # A skipped one that is missing is outside a sparse checkout, and has not been deleted.
        elif flag == "h" or (flag in "Ss" and os.path.lexists(whole)):
            found.files[path] = _digest(whole)


def _add_ignored(git: Git, path: str, found: Changes) -> None:
    """Add an ignored file or folder, and the repositories in it. An empty folder is no loss."""
    has_files = not path.endswith("/")
    for folder, subfolders, files in os.walk(os.path.join(git.cwd, path)) if not has_files else ():
        has_files = has_files or bool(files)
        if (".git" in subfolders or ".git" in files) and _is_repository(git, folder):
            has_files, subfolders[:] = True, []
            if work := _own_work(git, nested := os.path.relpath(folder, git.cwd)):
                found.repositories[nested] = work
    if has_files:
        found.ignored[path] = ""


def untracked_in(git: Git) -> set[str]:
    """Return the files that are neither in the index nor ignored."""
    return {*git.fields("ls-files", "--others", "--exclude-standard")}


def has_new_secret(git: Git, path: str, mask: Mask) -> bool:
    """Return whether the file, or its name, holds a secret that the last commit's does not."""
    found = {secret for text in _texts_of(git.cwd, path) for secret in _secrets_in(text, mask)}
    if not found:
        return False
    blob = git.ask("rev-parse", "-q", "--verify", f"HEAD:{path}")
    before = f"{path}\n{git('cat-file', '-p', blob)}" if blob else ""
    return any(secret not in before for secret in found)


def commits_with_secrets(git: Git, branch: str, base: str, mask: Mask) -> Iterator[str]:
    """Yield those of the branch's own commits that add a secret. A later one cannot undo that."""
    own = f"{base}..refs/heads/{branch}", "--not", "--remotes", f"--exclude={branch}", "--branches"
    plain = "--format=%h", "--no-color", "--no-ext-diff", "--no-textconv", "--find-renames"
    for commit in git("rev-list", *own, "--").split():
        name, *lines = git("show", *plain, commit, "--").split("\n")
        added = "\n".join(line[1:] for line in lines if line.startswith("+"))
        before = "\n".join(line[1:] for line in lines if not line.startswith("+"))
        if any(secret not in before for secret in _secrets_in(added, mask)):
            yield name


def is_gone(digest: str) -> bool:
    """Return whether the digest is that of a path at which there is no file."""
    return not digest


def is_mount_point(path: str) -> bool:
    """Return whether it is an empty, read-only file, such as a sandbox makes to mount on."""
    try:
        info = os.lstat(path)
    except OSError:
        return False
    return stat.S_ISREG(info.st_mode) and not (info.st_size or info.st_mode & 0o222)


def _is_repository(git: Git, path: str) -> bool:
    """Return whether its `.git` is a git folder, or names one as a worktree's does."""
    folder = os.path.join(git.cwd, path)
    if os.path.isfile(place := os.path.join(folder, ".git")):
        with open(place, "rb") as file:
            named = os.fsdecode(file.readline()).removeprefix("gitdir: ").strip()
        place = os.path.join(folder, named)
    return not os.path.islink(folder) and os.path.lexists(os.path.join(place, "HEAD"))


def _own_work(git: Git, path: str) -> str:
    """Return a digest of a nested repository's unpushed commits and changes. Empty for none."""
    folder = os.path.join(git.cwd, path)
    nested = git.at(folder, GIT_DIR=os.path.join(folder, ".git"), GIT_WORK_TREE=folder)
    commits, inner = nested("rev-list", "--all", "--not", "--remotes"), changes_in(nested)
    return _digest_of_any(commits, inner.files, inner.repositories)


def _loose_files(git: Git, path: str) -> str:
    """Return a digest of the files in a submodule that is not checked out. Git lists none."""
    folders = os.walk(os.path.join(git.cwd, path))
    files = sorted(os.path.join(folder, name) for folder, _, names in folders for name in names)
    return _digest_of_any({file: _digest(file) for file in files})


def _digest_of_any(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest() if any(parts) else ""


def _digest(path: str) -> str:
    try:
        mode = os.lstat(path).st_mode
    except (FileNotFoundError, NotADirectoryError):
        return ""
    if stat.S_ISLNK(mode):
        return f"link {os.readlink(path)}"
    if not stat.S_ISREG(mode) or _is_beyond_a_link(path):
        return ""
    with open(path, "rb") as file:
        return f"{mode & stat.S_IXUSR} {hashlib.file_digest(file, 'sha256').hexdigest()}"


def _is_beyond_a_link(path: str) -> bool:
    """Return whether one of the file's folders has become a link, so that git sees no file."""
    return os.path.realpath(path) != path


def _texts_of(top: str, path: str) -> Iterator[str]:
    """Yield a file's name and its content, in parts that overlap so that no secret is cut."""
    yield path
    if os.path.islink(whole := os.path.join(top, path)):
        yield os.readlink(whole)
        return
    with open(whole, "rb") as file:
        block = b""
        while more := file.read(_BLOCK_BYTES):
            block = block[-_OVERLAP_BYTES:] + more
            yield block.replace(b"\0", b"").decode(errors="replace")  # UTF-16 has a NUL in between.


def _secrets_in(text: str, mask: Mask) -> Iterator[str]:
    return (text[each.start : each.end] for each in mask.find(text))
