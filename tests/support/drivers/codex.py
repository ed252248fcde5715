"""Codex, set up to ask only the scripted model."""

from support.drivers.model import call, error
from support.drivers.proxy import proxy_environment
from support.hosts import KEY

_CONFIG = """\
model = "gpt-5"
model_provider = "scripted"
chatgpt_base_url = "{url}"
openai_base_url = "{url}"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel = {{ exporter = "none", trace_exporter = "none", metrics_exporter = "none" }}
# Otherwise the sandbox would leave all of a test's folders open.
sandbox_workspace_write = {{ exclude_slash_tmp = true, exclude_tmpdir_env_var = true }}

[features]
plugins = false
apps = false
remote_plugin = false
daemon_updates = false
daemon_auto_start = false

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
"""


def codex_environment(home, model):
    """Its retries are left as they are, since the adapter must not sit through them."""
    (folder := home / ".codex").mkdir()
    (folder / "config.toml").write_text(_CONFIG.format(url=model.url))
    return {**proxy_environment(), "CODEX_HOME": str(folder), "OPENAI_API_KEY": KEY}


def shell(command, **more):
    return call("exec_command", cmd=command, **more)


def window(percent, resets_at, name="primary"):
    """The headers that tell how full one of a subscription's windows is."""
    fields = {"used-percent": percent, "window-minutes": 300, "reset-at": resets_at}
    return {f"x-codex-{name}-{key}": value for key, value in fields.items()}


def usage_limit(resets_at):
    fault = {"type": "usage_limit_reached", "resets_at": resets_at}
    return error(429, fault=fault, headers=window(100, resets_at))
