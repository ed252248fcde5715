"""The files that people send on WeCom, each encrypted with a key of its own."""

from base64 import b64decode
from contextlib import suppress
from functools import partial
from urllib.parse import unquote

from pactive_adapters.channels.websocket.documents import Malformed
from pactive_adapters.channels.websocket.web import download, request
from pactive_core.adapter import Attachment, Refused

_BLOCK = 32  # WeCom pads to twice the block of AES.
_NAME_SECONDS = 3


def attachment(url: str, key: str, default_name: str, timeout: float) -> Attachment:
    fetch = partial(_fetch, url, key, timeout)
    return Attachment(default_name, fetch, fetch_name=partial(_name, url))


def _name(url: str) -> str | None:
    """Read a file's name from the headers of its download, since the message does not give it."""
    from email.message import EmailMessage

    with (
        suppress(Refused, ConnectionError, ValueError),
        request("GET", url, _NAME_SECONDS, follow_redirects=True) as response,
    ):
        headers = EmailMessage()
        headers["content-disposition"] = response.headers.get("content-disposition", "")
        return unquote(headers.get_filename(""))
    return None


def _fetch(url: str, key: str, timeout: float, limit: int) -> bytes:
    from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
    from cryptography.hazmat.primitives.padding import PKCS7

    most = limit + 2 * _BLOCK
    encrypted = download(url, timeout, most)
    if not key:
        return encrypted
    try:
        secret = b64decode(key + "==")
        decryptor = Cipher(algorithms.AES(secret), modes.CBC(secret[:16])).decryptor()
        padded = decryptor.update(encrypted)
        if len(encrypted) > most:  # It was cut, so it has no padding.
            return padded
        unpadder = PKCS7(_BLOCK * 8).unpadder()
        return unpadder.update(padded + decryptor.finalize()) + unpadder.finalize()
    except ValueError:
        raise Malformed("the file cannot be decrypted with the key that came with it") from None
