"""The channels' conformance suite, on each shipped channel."""

import pkgutil

import pytest

from faults.extent import EVERY_CASE
from pactive_adapters.channels.webhook import WebhookChannel
from pactive_adapters.channels.webhook.request import Rejected
from pactive_core.channel_conformance import AdapterConformance, DaemonConformance, Deployment
from support.channels.webhook import WebhookRig
from support.hosts import INSTALLED

RIGS = {
    "dingtalk": "DingTalkRig",
    "feishu": "FeishuRig",
    "matrix": "MatrixRig",
    "telegram": "TelegramRig",
    "webhook": "WebhookRig",
    "wecom": "WeComRig",
}


@pytest.fixture(scope="class", params=RIGS)
def rig(request):
    if request.param == "matrix" and not INSTALLED:
        pytest.skip("needs Synapse: run scripts/install-hosts, and set PACTIVE_TEST_HOSTS")
    kind = pkgutil.resolve_name(f"support.channels.{request.param}:{RIGS[request.param]}")
    with kind() as started:
        yield started


@pytest.fixture(scope="class")
def deployment(rig, tmp_path_factory):
    with Deployment(rig, tmp_path_factory.mktemp(rig.channel)) as deployed:
        yield deployed


class TestAdapter(AdapterConformance):
    pass


@pytest.mark.slow
class TestDaemon(DaemonConformance):
    kill_points = None if EVERY_CASE else 4


def test_the_suite_fails_a_channel_that_acknowledges_what_was_not_recorded(monkeypatch):
    monkeypatch.setattr(Rejected, "__init__", lambda self, *_: setattr(self, "status", 200))

    with WebhookRig() as rig, pytest.raises(AssertionError, match="it was acknowledged"):
        AdapterConformance().test_only_what_was_recorded_is_acknowledged(rig)


def test_the_suite_fails_a_channel_that_shows_its_token(monkeypatch):
    monkeypatch.setattr(WebhookChannel, "log_in", lambda self: str(self.env))

    with WebhookRig() as rig, pytest.raises(AssertionError, match="holds the secret"):
        AdapterConformance().test_trying_the_login_takes_no_message(rig)
