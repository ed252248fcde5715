"""Addresses, TLS and failures, as both HTTP calls and websockets need them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from ipaddress import ip_address
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from pactive_core import InvalidValue
from pactive_core.adapter import Refused

if TYPE_CHECKING:
    from ssl import SSLContext

    from httpx import Response

RETRY_SECONDS = 5
"""The wait after a refusal that will pass, where the service names none."""


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def checked_url(url: str, like: str) -> str:
    """Return a base address with the scheme of `like`. Only on loopback may it go without TLS."""
    secure = urlsplit(like).scheme
    try:
        parts = urlsplit(url)
        schemes = (secure, secure[:-1]) if is_loopback(url) else (secure,)
        is_plain = not re.search(r"[\s@?#]", url)  # Options are stored, so they hold no secret.
        if parts.scheme in schemes and parts.hostname and parts.port != 0 and is_plain:
            return url.rstrip("/")
    except ValueError:
        pass
    raise InvalidValue(
        f"the option url must be an address like {like}, or {secure[:-1]}:// on this machine"
    )


@cache
def tls() -> "SSLContext":
    import httpx

    return httpx.create_ssl_context()


def read_file(response: "Response", limit: int) -> bytes:
    """Read an answer's body, and stop once that is more than `limit` bytes."""
    status = response.status_code
    if not response.is_success:
        fault = ConnectionError if response.is_server_error or status == 429 else Refused
        raise fault(f"the service did not give the file (HTTP {status})")
    content = bytearray()
    for chunk in response.iter_bytes():
        content += chunk
        if len(content) > limit:
            break
    return bytes(content)


def without_secrets(text: str, *secrets: str) -> str:
    """Make a service's own words safe to show. Some repeat the credential that they refuse."""
    for secret in filter(None, secrets):
        text = text.replace(secret, "[secret]")
    return text[:300]


@contextmanager
def before_posting() -> Iterator[None]:
    """Mark steps that show nothing in a room, so that a post is safe to retry if they break."""
    try:
        yield
    except ConnectionError as error:
        raise Refused(str(error), RETRY_SECONDS) from None
