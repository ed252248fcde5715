"""HTTP calls that neither log nor raise their address, which often holds a secret."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeVar

from pactive_adapters.channels.network import (
    RETRY_SECONDS,
    before_posting,
    is_loopback,
    read_file,
    tls,
    without_secrets,
)
from pactive_core.adapter import Refused

if TYPE_CHECKING:
    from httpx import Response

T = TypeVar("T")

_is_ours = ContextVar("is_ours", default=False)
for _name in ("httpx", "httpcore.http11"):  # They log each address, and each answer's headers.
    logging.getLogger(_name).addFilter(lambda _: not _is_ours.get())


@contextmanager
def request(method: str, url: str, timeout: float, **parts: Any) -> Iterator["Response"]:
    """Yield the answer, unread. Raise `Refused` if nothing was sent, or else `ConnectionError`.

    Each call has a connection of its own. A kept one may be dead, which would put a post in doubt.
    """
    import httpx

    marked = _is_ours.set(True)
    try:
        with (
            httpx.Client(verify=tls(), timeout=timeout, trust_env=not is_loopback(url)) as client,
            client.stream(method, url, **parts) as response,
        ):
            yield response
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
        raise Refused(f"cannot reach the service: {error}", RETRY_SECONDS) from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ConnectionError(f"the service did not answer ({type(error).__name__})") from None
    finally:
        _is_ours.reset(marked)


def download(url: str, timeout: float, limit: int) -> bytes:
    with request("GET", url, timeout, follow_redirects=True) as response:
        return read_file(response, limit)


class Lapsed(Refused):
    """The service no longer takes the access token."""


class TokenApi(ABC):
    """A service's HTTP API, for which an app trades its id and secret for an access token."""

    def __init__(self, url: str, app_id: str, secret: str, timeout: float) -> None:
        self.url, self.app_id, self.secret, self.timeout = url, app_id, secret, timeout
        self._token, self._renew_at = "", 0.0

    @abstractmethod
    def new_token(self) -> tuple[str, float]:
        """Return an access token, and for how many seconds it lasts."""

    def with_token(self, call: Callable[[str], T]) -> T:
        """Make a call, and once more with a new token if the service refuses the one we have."""
        if time.monotonic() < self._renew_at:
            try:
                return call(self._token)
            except Lapsed:
                self._renew_at = 0
        with before_posting():
            self._token, seconds = self.new_token()
        self._renew_at = time.monotonic() + seconds - 300
        return call(self._token)

    def detail(self, response: "Response", code: object, words: str) -> str:
        said = f"{words} ({code})" if code else f"HTTP {response.status_code}"
        return without_secrets(f"the service said: {said}", self.secret, self._token)
