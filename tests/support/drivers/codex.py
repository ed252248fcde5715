"""Codex, set up to ask only the scripted model."""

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
