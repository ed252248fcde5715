"""Checks the stand-ins for DingTalk, Feishu and WeCom, by running each maker's SDK against them.

Each script hears one message, and answers it with its text and the size of its file.
"""

import subprocess
import sys

import pytest

from support.channels.dingtalk import DingTalkRig
from support.channels.feishu import PART_BYTES, FeishuRig
from support.channels.wecom import WeComRig
from support.ledger import wait_for

pytestmark = pytest.mark.slow

# The SDK has no call that posts by chat id, so the script makes that one with the SDK's token.
DINGTALK = """
import json, os, requests
from dingtalk_stream import *

class Client(DingTalkStreamClient):
    def get_host_ip(self):  # The SDK's own aims a socket at a public address.
        return "127.0.0.1"

class Handler(ChatbotHandler):
    async def process(self, callback):
        message = ChatbotMessage.from_dict(callback.data)
        file = requests.get(self.get_image_download_url(message.get_image_list()[0])).content
        text = f"{message.get_text_list()[0]} {len(file)}"
        requests.post(
            os.environ["URL"] + "/v1.0/robot/oToMessages/batchSend",
            headers={"x-acs-dingtalk-access-token": client.get_access_token()},
            json={
                "robotCode": message.robot_code,
                "userIds": [message.sender_staff_id],
                "msgKey": "sampleMarkdown",
                "msgParam": json.dumps({"title": "answer", "text": text}),
            },
        )
        return AckMessage.STATUS_OK, "OK"

assert Client.OPEN_CONNECTION_API.startswith("http://127.0.0.1:")
client = Client(Credential(os.environ["DINGTALK_CLIENT_ID"], os.environ["DINGTALK_CLIENT_SECRET"]))
client.register_callback_handler(ChatbotMessage.TOPIC, Handler())
client.start_forever()
"""

FEISHU = """
import json, os
import lark_channel as lark
from lark_channel.api.im.v1.model.create_message_request import *
from lark_channel.api.im.v1.model.get_message_resource_request import *
from lark_channel.ws import Client

app, secret, url = (os.environ[name] for name in ("FEISHU_APP_ID", "FEISHU_APP_SECRET", "URL"))
im = lark.Client.builder().app_id(app).app_secret(secret).domain(url).build().im.v1

def on_message(pushed):
    message = pushed.event.message
    content = json.loads(message.content)
    wanted = GetMessageResourceRequest.builder().message_id(message.message_id).type("file")
    file = im.message_resource.get(wanted.file_key(content["files"][0]["file_key"]).build()).file
    text = f"{content['content'][0][0]['text']} {len(file.read())}"
    body = CreateMessageRequestBody.builder().receive_id(message.chat_id).msg_type("post")
    body = body.content(json.dumps({"zh_cn": {"content": [[{"tag": "md", "text": text}]]}}))
    post = CreateMessageRequest.builder().receive_id_type("chat_id")
    for _ in range(2):
        assert im.message.create(post.request_body(body.uuid("key").build()).build()).success()

events = lark.EventDispatcherHandler.builder("", "").register_p2_im_message_receive_v1(on_message)
Client(app, secret, event_handler=events.build(), domain=url).start()
"""

WECOM = """
import os
import aibot, aibot.ws

aibot.ws._SSL_CONTEXT = None  # The SDK passes it even for ws://, which websockets refuses.
bot, secret, url = (os.environ[name] for name in ("WECOM_BOT_ID", "WECOM_BOT_SECRET", "URL"))
client = aibot.WSClient(aibot.WSClientOptions(bot, secret, ws_url=url, heartbeat_interval=50))

@client.on("message.mixed")
async def on_message(frame):
    words, picture = frame["body"]["mixed"]["msg_item"]
    file, name = await client.download_file(picture["image"]["url"], picture["image"]["aeskey"])
    assert name == "a.png"
    markdown = {"content": f"{words['text']['content']} {len(file)}"}
    person = frame["body"]["from"]["userid"]
    await client.send_message(person, {"msgtype": "markdown", "markdown": markdown})

client.run()
"""


@pytest.mark.parametrize(
    ("kind", "script"),
    [(DingTalkRig, DINGTALK), (FeishuRig, FEISHU), (WeComRig, WECOM)],
    ids=["dingtalk", "feishu", "wecom"],
)
def test_the_makers_sdk_hears_and_answers(kind, script, tmp_path):
    with kind() as rig:
        url = rig.options()["url"]
        env = rig.env() | {"HOME": str(tmp_path), "URL": url, "DINGTALK_OPENAPI_ENDPOINT": url}
        with subprocess.Popen([sys.executable, "-c", script], env=env, cwd=tmp_path) as sdk:
            try:
                text = "部署" + "x" * PART_BYTES
                handle = rig.say("person", "person", text, file=("a.png", bytes(100)))
                wait_for(lambda: rig.posts("person") or sdk.poll() is not None)

                assert sdk.poll() is None
                wait_for(lambda: rig.is_acknowledged(handle))
                wait_for(lambda: rig.heartbeats or kind is DingTalkRig)
                assert [post.text for post in rig.posts("person")] == [f"{text} 100"]
            finally:
                sdk.kill()
