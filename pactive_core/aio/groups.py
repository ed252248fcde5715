"""The groups of `AsyncPactive`'s calls. Each line takes all else from its blocking method."""

from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from functools import partial
from typing import Any, TypeVar, overload

from pactive_core.admin.events import After, Types
from pactive_core.admin.ledger import Ledger
from pactive_core.aio.facade import Facade, call, like, long_call, slow_call
from pactive_core.aio.streams import AsyncEvents, AsyncSteps
from pactive_core.features.approvals.api import Approvals
from pactive_core.features.artifacts.api import Artifacts
from pactive_core.features.conversations.api.runs import RunsWithConversations as Runs
from pactive_core.features.inbox.api.inbox import Inbox
from pactive_core.features.inbox.api.sources import Sources
from pactive_core.features.memory.api.notes import Memory
from pactive_core.features.memory.api.summaries import Focus, Summaries
from pactive_core.features.memory.api.threads import Threads
from pactive_core.features.notices.api import Notify
from pactive_core.features.service.api.service import Service
from pactive_core.model.events.base import Event
from pactive_core.model.explain.views import RunView
from pactive_core.model.time.when import When
from pactive_core.runtime.api.arguments import AssistantRef
from pactive_core.runtime.api.assistants import Assistants
from pactive_core.runtime.api.config import Config
from pactive_core.runtime.api.tasks import Tasks
from pactive_core.runtime.transcripts.files import TranscriptEntry
from pactive_core.slash.api import SlashCommands
from pactive_core.tools.calls import Tools

E = TypeVar("E", bound=Event)


class AsyncAssistants(Facade[Assistants]):
    add = call(Assistants.add)
    edit = call(Assistants.edit)
    enable = call(Assistants.enable)
    disable = call(Assistants.disable)
    rename = call(Assistants.rename)
    remove = call(Assistants.remove)
    bind = slow_call(Assistants.bind)
    unbind = call(Assistants.unbind)
    set_target = call(Assistants.set_target)
    pause = call(Assistants.pause)
    resume = call(Assistants.resume)
    list = call(Assistants.list)
    get = call(Assistants.get)


class AsyncTasks(Facade[Tasks]):
    schedule = call(Tasks.schedule)
    edit = call(Tasks.edit)
    list = call(Tasks.list)
    get = call(Tasks.get)
    report = call(Tasks.report)
    name_of = call(Tasks.name_of)
    cancel = call(Tasks.cancel)
    approve = call(Tasks.approve)
    pause = call(Tasks.pause)
    resume = call(Tasks.resume)
    snooze = call(Tasks.snooze)
    run = long_call(Tasks.run)


class AsyncRuns(Facade[Runs]):
    list = call(Runs.list)
    get = call(Runs.get)
    wait = long_call(Runs.wait)
    retry = call(Runs.retry)
    cancel = long_call(Runs.cancel)
    report = call(Runs.report)
    reply = long_call(Runs.reply)
    open = long_call(Runs.open)

    @like(Runs.watch)
    def watch(
        self, work: Callable[[], Iterator[TranscriptEntry | RunView]]
    ) -> AsyncIterator[TranscriptEntry | RunView]:
        return AsyncSteps(work, self._threads)


class AsyncConfig(Facade[Config]):
    get = call(Config.get)
    list = call(Config.list)
    set = call(Config.set)
    unset = call(Config.unset)


class AsyncLedger(Facade[Ledger]):
    verify = long_call(Ledger.verify)
    repair = long_call(Ledger.repair)
    erase = long_call(Ledger.erase)
    copy = long_call(Ledger.copy)

    @overload
    def events(
        self,
        *,
        after: After | None = None,
        types: type[E] | Iterable[type[E]],
        assistant: AssistantRef | None = None,
        since: When | None = None,
        follow: bool = False,
    ) -> AsyncEvents[E]: ...
    @overload
    def events(
        self,
        *,
        after: After | None = None,
        types: Types | None = None,
        assistant: AssistantRef | None = None,
        since: When | None = None,
        follow: bool = False,
    ) -> AsyncEvents[Event]: ...
    def events(self, **filters: Any) -> AsyncEvents[Event]:
        """Yield the events, oldest first, and with `follow` also new ones as they come.

        `after` is the `cursor` of an earlier iterator, an event, or its `seq`. `types` are event
        classes, or their names in the ledger.
        """
        begin = partial(self._blocking.events, **filters)
        return AsyncEvents(begin, self._threads, filters.get("after"))


class AsyncTools(Facade[Tools]):
    list = call(Tools.list)
    call = slow_call(Tools.call)


class AsyncSlashCommands(Facade[SlashCommands]):
    run = slow_call(SlashCommands.run)
    overview = slow_call(SlashCommands.overview)


class AsyncService(Facade[Service]):
    show = long_call(Service.show)
    install = long_call(Service.install)
    uninstall = long_call(Service.uninstall)
    list = long_call(Service.list)


class AsyncNotify(Facade[Notify]):
    set = call(Notify.set)
    unset = call(Notify.unset)
    list = call(Notify.list)
    test = long_call(Notify.test)


class AsyncSources(Facade[Sources]):
    add = long_call(Sources.add)
    edit = long_call(Sources.edit)
    rename = call(Sources.rename)
    pair = long_call(Sources.pair)
    unpair = call(Sources.unpair)
    room = call(Sources.room)
    bind = call(Sources.bind)
    unbind = call(Sources.unbind)
    pause = call(Sources.pause)
    resume = call(Sources.resume)
    removal = call(Sources.removal)
    remove = call(Sources.remove)
    list = call(Sources.list)
    get = call(Sources.get)


class AsyncInbox(Facade[Inbox]):
    put = call(Inbox.put)
    put_many = call(Inbox.put_many)
    put_lines = long_call(Inbox.put_lines)


class AsyncMemory(Facade[Memory]):
    note = call(Memory.note)
    nothing_to_save = call(Memory.nothing_to_save)
    forget = call(Memory.forget)
    consolidate = call(Memory.consolidate)
    list = call(Memory.list)
    show = call(Memory.show)


class AsyncSummaries(Facade[Summaries]):
    show = call(Summaries.show)
    set = call(Summaries.set)
    log = call(Summaries.log)


class AsyncFocus(Facade[Focus]):
    show = call(Focus.show)
    set = call(Focus.set)
    unset = call(Focus.unset)
    log = call(Focus.log)


class AsyncThreads(Facade[Threads]):
    list = call(Threads.list)
    history = call(Threads.history)


class AsyncApprovals(Facade[Approvals]):
    list = call(Approvals.list)
    get = call(Approvals.get)
    approve = call(Approvals.approve)
    deny = call(Approvals.deny)
    ask = long_call(Approvals.ask)


class AsyncArtifacts(Facade[Artifacts]):
    add = slow_call(Artifacts.add)
    folder = call(Artifacts.folder)
    list = call(Artifacts.list)
    path = call(Artifacts.path)
