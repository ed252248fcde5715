"""Finds the git repository of a session's folder. A hook asks this, so it starts no program."""

import os


def repository_of(folder: str) -> str | None:
    """Return the top folder of the checkout that has `folder`, if any.

    A repository of dotfiles in the home folder does not count: it would join all projects.
    """
    home = os.path.realpath(os.path.expanduser("~"))
    while folder not in (home, os.path.dirname(folder)):
        if os.path.lexists(os.path.join(folder, ".git")):
            return folder
        folder = os.path.dirname(folder)
    return None
