"""DSH under a profile of its own, `pactive`, which is all that is written."""

import json
import os
import shlex
from collections.abc import Sequence
from typing import Any

from pactive_adapters.plugin_files import (
    FolderHost,
    as_json,
    content_of,
    differing,
    pactive_command,
    remove_if_empty,
)
from pactive_core import HostError, InvalidValue, Plan, __version__
from pactive_core.adapter import write_files

HOME_VARIABLE = "DSH_HOME"
OVERLAY = "dsh/overlay.json"

_BUNDLE = "pactive"
_FRONT_END = ["@deepseek-ai/dsh-base", "@deepseek-ai/dsh-web-app"]
_USER_LAYER = "cordis.patch.yml"
_WRITTEN_BY_DSH = ("cordis.yml", "pnpm-workspace.yaml")


def home() -> str:
    folder = os.environ.get(HOME_VARIABLE, "").strip() or "~/.dsh"
    return os.path.abspath(os.path.expanduser(folder))


def _profile(*parts: str) -> str:
    return os.path.join(home(), "profiles", "pactive", *parts)


def _manifest_of(bundles: list[str]) -> dict[str, Any]:
    return {"private": True, "dsh": {"profile": {"bundles": bundles}}}


class Dsh(FolderHost):
    """DSH as a host. The profile's own two files are the user's, since DSH saves settings there."""

    name = "dsh"
    injection = "a plugin in the profile pactive, by followup"
    shipped = ("client.mjs", "dsh/plugin.mjs", "dsh/session.mjs", OVERLAY)

    def __init__(self) -> None:
        # The PyPI build of DSH has no default for its home, so both ways of starting name it.
        self.start = f"{HOME_VARIABLE}={shlex.quote(home())} dsh --profile pactive"

    def plan(self, args: Sequence[str]) -> Plan:
        if any(arg.partition("=")[0] == "--profile" for arg in args):
            raise InvalidValue("pactive runs DSH under --profile pactive", "Leave out --profile.")
        env = {} if os.environ.get(HOME_VARIABLE, "").strip() else {HOME_VARIABLE: home()}
        return Plan([self.program(), "--profile", "pactive", *args], env, differing(self.files()))

    def folder(self) -> str:
        return _profile("node_modules", _BUNDLE)

    def manifests(self) -> dict[str, bytes]:
        bundle = {"bundle": {"patch": f"./{OVERLAY}"}}
        package = {"name": _BUNDLE, "version": __version__, "type": "module", "dsh": bundle}
        return {"package.json": as_json(package), "bridge.json": as_json(pactive_command("bridge"))}

    def files(self) -> dict[str, bytes]:
        files = super().files()
        manifest, bundles = _read_manifest()
        if _BUNDLE not in bundles:
            bundles.append(_BUNDLE)
            files[_profile("package.json")] = as_json(manifest)
        if not os.path.exists(_profile(_USER_LAYER)):
            files[_profile(_USER_LAYER)] = b"[]\n"
        return files

    def uninstall(self) -> list[str]:
        super().uninstall()
        manifest, bundles = _read_manifest()
        if _BUNDLE in bundles:
            bundles.remove(_BUNDLE)
            write_files({_profile("package.json"): as_json(manifest)})
        if not os.path.isdir(_profile()):
            return []
        unchanged = {
            "package.json": manifest == _manifest_of(_FRONT_END),
            _USER_LAYER: (content_of(_profile(_USER_LAYER)) or b"").strip() in (b"", b"[]"),
            **dict.fromkeys(_WRITTEN_BY_DSH, True),
        }
        names = sorted(os.listdir(_profile()))
        if kept := [_profile(name) for name in names if not unchanged.get(name)]:
            return kept
        for name in names:
            os.unlink(_profile(name))
        remove_if_empty(_profile(), os.path.dirname(_profile()))
        return []

    def present(self) -> list[str]:
        listed = [_profile("package.json")] if _BUNDLE in _read_manifest()[1] else []
        return super().present() + listed


def _read_manifest() -> tuple[dict[str, Any], list[str]]:
    """The profile's package.json, and the list of bundles inside it."""
    content = content_of(_profile("package.json"))
    try:
        manifest = json.loads(content) if content else _manifest_of([*_FRONT_END])
        bundles = manifest["dsh"]["profile"]["bundles"]
        if isinstance(bundles, list):
            return manifest, bundles
    except (ValueError, LookupError, TypeError):
        pass
    raise HostError(
        f"{_profile('package.json')} does not list a profile's bundles", "Mend it, or remove it."
    )
