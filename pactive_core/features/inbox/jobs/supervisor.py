"""Keeps each source's listener or channel running while the daemon does."""

from typing import TYPE_CHECKING, cast

from pactive_core.features.inbox.events import ChannelSpec, Source, sources_of
from pactive_core.model.events.settings import StoredCommand
from pactive_core.model.state import State
from pactive_core.runtime.context import Context
from pactive_core.runtime.dispatch.workers import Workers

if TYPE_CHECKING:
    from pactive_core.features.inbox.jobs.connection import Connection


class Connections:
    """The daemon's supervisor for the listeners and channels of all sources."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._workers = Workers(keep_faults=False)

    def reconcile(self) -> None:
        """Start and stop connections to match the sources, and wait for none of them."""
        with self._context.store.read() as (state, _):
            wanted = {key: _setting_of(state, each) for key, each in sources_of(state).items()}
        self._workers.wait(0)
        latest = {job.source_id: job for job in self._running()}
        for source_id, job in latest.items():
            job.on_change() if wanted.get(source_id) == job.setting else job.stop()
        for source_id, setting in wanted.items():
            before = latest.get(source_id)
            if setting and (before is None or before.stopping.is_set()):
                self._workers.start(_kind_for(setting)(self._context, source_id, setting, before))

    def stop(self, restarting: bool) -> None:
        for job in self._running():
            # No one asked for a restart, so it must not cost the events that a full source held.
            job.when_full_at_last = "accept" if restarting else "refuse"
            job.stop()
        while self._workers.jobs:
            self._workers.wait()

    def _running(self) -> "list[Connection]":
        return cast("list[Connection]", self._workers.jobs)


def _setting_of(state: State, source: Source) -> StoredCommand | ChannelSpec | None:
    """Return the source's listener or channel, if this daemon is to run it now."""
    if state.move or (source.spec.channel and state.restored_at):
        return None  # A copy would take the original's messages, or throw it off its socket.
    setting = source.spec.connection
    return setting if source.spec.should_listen and state.machines.is_ours(setting) else None


def _kind_for(setting: StoredCommand | ChannelSpec) -> "type[Connection]":
    """Import the job for such a setting. Most daemons have neither kind, and are spared both."""
    if isinstance(setting, StoredCommand):
        from pactive_core.features.inbox.jobs.listeners import ListenerJob

        return ListenerJob
    from pactive_core.features.inbox.jobs.channel import ChannelJob

    return ChannelJob
