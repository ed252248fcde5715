"""Makes a new pane: in a new workspace, in a new tab, or by splitting the largest pane."""

from collections.abc import Sequence

from pactive_adapters.herdr.client import Herdr, HerdrError, Pane, Size

_CELL_ASPECT = 2  # A terminal's cell is about twice as high as it is wide.


def new_workspace(herdr: Herdr, label: str, options: Sequence[str]) -> Pane:
    return _make(herdr, "workspace", "create", "--label", label, *options)


def new_tab(herdr: Herdr, beside: Pane, label: str, options: Sequence[str]) -> Pane:
    where = ("--workspace", beside.workspace_id, "--label", label)
    return _make(herdr, "tab", "create", *where, *options)


def split_largest(herdr: Herdr, panes: Sequence[Pane], options: Sequence[str]) -> Pane:
    """Halve the largest of those in the first one's tab, across its longer side.

    Of equal panes the last is split, so that the first keeps its size for longest.
    """
    known = herdr.sizes(panes[0])
    sizes = {pane.pane_id: known[pane.pane_id] for pane in panes[::-1] if pane.pane_id in known}
    pane_id, size = max(
        sizes.items(),
        key=lambda item: item[1].width * item[1].height,
        default=(panes[0].pane_id, Size(0, 0)),
    )
    direction = "right" if size.width >= _CELL_ASPECT * size.height else "down"
    return _make(herdr, "pane", "split", pane_id, "--direction", direction, *options)


def _make(herdr: Herdr, *command: str) -> Pane:
    made = herdr.change(*command)
    if not (pane := made.pane or made.root_pane):
        raise HerdrError("no-reply", "herdr did not say which pane it made")
    return pane
