"""The replies of `pactive_thread`, in which every text is quoted."""

from pactive_core.features.memory.api.threads import MOST_COUNTED, Threads
from pactive_core.features.memory.rules.entries import FRAME, quote
from pactive_core.model.text.quoting import quoted
from pactive_core.runtime.context import Context
from pactive_core.tools.wording import dates_for, listed

_MOST_ENTRIES = 50
_CHARACTERS = 16_000
"""What the entries of one reply share, since it is paid for at every later turn."""
_CHARACTERS_OF_ONE = 128_000


def listing(context: Context, limit: int = 20) -> str:
    dates = dates_for(context)
    lines = [
        quoted(each.thread)
        + (f" ({quoted(each.title)})" if each.title else "")
        + f", last {dates.briefly(each.last_at)}: {each.uncovered}"
        + ("+" if each.uncovered == MOST_COUNTED else "")
        + (f" after #{each.covers}, where its summary ends" if each.rev else " in no summary")
        for each in Threads(context).list(limit=limit)
    ]
    return listed(lines) or "There are no threads."


def history(context: Context, thread: str, after: int | None = None, limit: int = 20) -> str:
    limit = min(limit, _MOST_ENTRIES) if isinstance(limit, int) else limit
    found, dates = Threads(context).history(thread, after=after, limit=limit), dates_for(context)
    if not (entries := found.entries):
        return "There are no such entries."
    most = _share([len(each.text) for each in entries]) if limit > 1 else _CHARACTERS_OF_ONE
    lines = [f'The lines marked "|" are what was said in {quoted(found.thread)}, {FRAME}.']
    lines += (quote(each, found.assistant, dates, most) for each in entries)
    if found.has_more:
        lines.append(
            f"There are later ones: after {entries[-1].seq}."
            if after is not None
            else "There are earlier ones, which a lower `after` gives."
        )
    if found.covers is not None:
        lines.append(f"Its summary covers all up to #{found.covers}.")
    return "\n".join(lines)


def _share(lengths: list[int]) -> int:
    """Return how long a text may be, when the long ones share what the short ones leave."""
    left = _CHARACTERS
    for done, length in enumerate(sorted(lengths)):
        if length > (share := left // (len(lengths) - done)):
            return share
        left -= length
    return _CHARACTERS
