"""The target. Its ACP client is a process of its own, with the agent in its process group, so
that the one runner stops both, and a tick never loads the SDK."""

import sys

from msgspec.structs import replace

from pactive_adapters import extras
from pactive_adapters.acp.news import News
from pactive_adapters.headless import TranscribedTarget, Transcript, events_in
from pactive_core.model.slices.assistants import Binding, StoredCommand
from pactive_core.runtime.target import Handover, NotReady

_PERMISSIONS = ("refuse", "allow")


class AcpTarget(TranscribedTarget):
    reports_usage = False

    def ready(self, binding: Binding) -> NotReady | None:
        if binding.options.get("permissions", "refuse") not in _PERMISSIONS:
            return NotReady(f"the option permissions takes {' or '.join(_PERMISSIONS)}")
        lack = extras.lack_of("acp")
        return NotReady(lack) if lack else super().ready(binding)

    def invocation(
        self, stored: StoredCommand, handover: Handover, continues: bool
    ) -> StoredCommand:
        permissions = handover.binding.options.get("permissions", "refuse")
        conversation = (continues and handover.memo) or ""
        client = (sys.executable, "-P", "-m", "pactive_adapters.acp")
        return replace(stored, argv=(*client, permissions, conversation, *stored.argv))

    def transcript(self, stdout: str, memo: str) -> Transcript:
        seen, refused, notes = Transcript(), [], []
        for news in events_in(stdout, News):
            seen.conversation = news.conversation or seen.conversation
            seen.arrived |= news.arrived
            if news.refused:
                refused.append(news.refused)
            if news.note:
                notes.append(news.note)
            if news.stop:
                seen.stop, seen.text, seen.detail = news.stop, news.text, news.detail
        if refused:
            notes.append(f"pactive refused permission for: {'; '.join(refused)}")
        seen.detail = "; ".join(filter(None, (seen.detail, *notes))) or None
        return seen
