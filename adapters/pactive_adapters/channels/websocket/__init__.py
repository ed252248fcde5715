"""What DingTalk, Feishu and WeCom share: each pushes JSON messages down a websocket.

These modules import `httpx` and `websockets` where they use them, so that a channel whose extra
is missing can still be loaded and say so.
"""
