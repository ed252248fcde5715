"""`Pactive.service`: installs the tick or the daemon with the system's scheduler."""

import builtins
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pactive_core.errors import InvalidValue, ServiceError
from pactive_core.features.service.api.backend import Scheduler
from pactive_core.features.service.api.cron import Cron
from pactive_core.features.service.api.launchd import Launchd, log_path
from pactive_core.features.service.api.marker import marker_path
from pactive_core.features.service.api.systemd import Systemd
from pactive_core.ledger.root import Root, open_private
from pactive_core.model.access import permissions
from pactive_core.model.records import View
from pactive_core.runtime import passfile
from pactive_core.runtime.context import Api

_SCHEDULERS: dict[str, type[Scheduler]] = {kind.kind: kind for kind in (Cron, Systemd, Launchd)}


class ServiceView(View, frozen=True):
    """A crontab line, a systemd unit or a launch agent: where it goes, and its text."""

    kind: str
    where: str
    text: str
    installed: bool
    changed: bool = False
    warnings: tuple[str, ...] = ()
    missing_settings: tuple[str, ...] = ()
    """In a listing, what this version would write and the installed text lacks."""


class Service(Api):
    """The service of one `kind`: `cron`, `systemd` or `launchd`, which is the default on macOS."""

    def show(self, kind: str | None = None, *, ensure_fleet: bool = False) -> ServiceView:
        """Return what `install` would write."""
        scheduler = self._scheduler(kind, ensure_fleet)
        text, warnings = scheduler.text(), (*passfile.warnings(self._store.storage),)
        return ServiceView(scheduler.kind, scheduler.where, text, False, warnings=warnings)

    def install(
        self, kind: str | None = None, *, ensure_fleet: bool = False, confirm: bool = False
    ) -> ServiceView:
        """Write and start the service, unless it already runs as it would be written."""
        scheduler = self._scheduler(kind, ensure_fleet)
        permissions.require_confirmation(
            self._context.actor, confirm, f"install into {scheduler.where}"
        )
        text, before = scheduler.text(), scheduler.installed() or ""
        changed = before != text or not scheduler.is_running()
        with self._marking(scheduler.kind):
            if changed:
                if isinstance(scheduler, Launchd):  # launchd would create the log for all to read.
                    self._touch(log_path(self._store.root.path))
                scheduler.install()
                if scheduler.installed() != text:
                    raise ServiceError(f"{scheduler.where} did not read back as written")
        # A person's edits cannot be told from an earlier install's lines.
        gone = (line.strip() for line in before.splitlines() if line not in text.splitlines())
        lost = (f"it no longer has the line: {self._store.secrets.mask()(each)}" for each in gone)
        warnings = *lost, *scheduler.warnings(), *passfile.warnings(self._store.storage)
        return ServiceView(scheduler.kind, scheduler.where, text, True, changed, warnings)

    def uninstall(self, kind: str | None = None) -> builtins.list[ServiceView]:
        """Remove that kind of service, or every kind, and return what was removed."""
        permissions.require_person(self._context.actor, "uninstall the service")
        removed = []
        # cron comes last, so that someone who may not use `crontab` is still rid of the others.
        for scheduler in map(self._scheduler, [kind] if kind else reversed(_SCHEDULERS)):
            if scheduler.kind in _kinds_here() and (text := scheduler.installed()):
                scheduler.uninstall()
                removed.append(ServiceView(scheduler.kind, scheduler.where, text, False, True))
            with suppress(FileNotFoundError):
                os.unlink(marker_path(self._store.root, scheduler.kind))
        return removed

    def list(self) -> builtins.list[ServiceView]:
        """List what was installed for this state root, and whether it is still there.

        Only that is looked for, so `status` runs no `crontab` for someone who does not use it.
        """
        kinds = [kind for kind in _SCHEDULERS if was_installed(self._store.root, kind)]
        return [_as_installed(self._scheduler(kind)) for kind in kinds]

    @contextmanager
    def _marking(self, kind: str) -> Iterator[None]:
        """Mark the state root before its service starts, and take that back if it does not."""
        root = self._store.root
        was_marked = was_installed(root, kind)
        self._touch(marker_path(root, kind))
        try:
            yield
        except BaseException:
            if not was_marked:
                os.unlink(marker_path(root, kind))
            raise

    def _touch(self, path: str) -> None:
        with self._store.writing():
            self._store.root.create()
            open_private(path, "ab").close()

    def _scheduler(self, kind: str | None, ensure_fleet: bool = False) -> Scheduler:
        kind = kind or ("launchd" if sys.platform == "darwin" else _kinds_here()[0])
        if kind not in _SCHEDULERS:
            raise InvalidValue(f"{kind!r} is none of {', '.join(_SCHEDULERS)}")
        return _SCHEDULERS[kind](self._store.root, ensure_fleet)


def was_installed(root: Root, kind: str) -> bool:
    """Whether `install` has run for that kind, and `uninstall` has not run since."""
    return os.path.exists(marker_path(root, kind))


def installed_at(root: Root) -> float | None:
    """Return when the newest of the root's services was installed, as a Unix time."""
    markers = (marker_path(root, kind) for kind in _SCHEDULERS if was_installed(root, kind))
    return max(map(os.path.getmtime, markers), default=None)


def _as_installed(scheduler: Scheduler) -> ServiceView:
    text = scheduler.installed()
    if text is None:
        return ServiceView(scheduler.kind, scheduler.where, "", installed=False)
    missing = tuple(scheduler.missing_settings(text))
    return ServiceView(scheduler.kind, scheduler.where, text, True, missing_settings=missing)


def _kinds_here() -> list[str]:
    from shutil import which  # `status` loads this module, and does not need it.

    return [kind for kind in _SCHEDULERS if kind != "cron" or which("crontab")]
