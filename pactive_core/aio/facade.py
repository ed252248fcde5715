"""Turns blocking methods into coroutines with the same parameters, types and docstring."""

from collections.abc import Callable, Coroutine
from functools import partial, wraps
from typing import Any, Concatenate, Generic, ParamSpec, TypeAlias, TypeVar

from pactive_core.aio.threads import CallThreads

P = ParamSpec("P")
R = TypeVar("R")
S = TypeVar("S")


class Facade(Generic[S]):
    """The async face of one of the library's objects."""

    def __init__(self, blocking: S, threads: CallThreads) -> None:
        self._blocking, self._threads = blocking, threads


Method: TypeAlias = Callable[Concatenate[Any, P], R]


def call(method: Method[P, R]) -> Method[P, Coroutine[Any, Any, R]]:
    """Wrap a method that waits for nothing but the ledger."""
    return _on_a_thread(method)


def slow_call(method: Method[P, R]) -> Method[P, Coroutine[Any, Any, R]]:
    """Wrap a method like `call`, but on a thread of its own, since it may run a command."""
    return _on_a_thread(method, is_long=True)


def long_call(method: Method[P, R]) -> Method[P, Coroutine[Any, Any, R]]:
    """Wrap a method like `slow_call`, but let no one wait for it once it is cancelled."""
    return _on_a_thread(method, is_long=True, patience=0)


def _on_a_thread(method: Method[P, R], **how: Any) -> Method[P, Coroutine[Any, Any, R]]:
    @wraps(method)
    async def coroutine(self: Facade[Any], /, *args: P.args, **kwargs: P.kwargs) -> R:
        return await self._threads.call(partial(method, self._blocking, *args, **kwargs), **how)

    return coroutine


def like(method: Method[P, Any]) -> Callable[[Callable[[Any, Callable[[], Any]], R]], Method[P, R]]:
    """Give a method the parameters of a blocking one. Its body gets that call, ready to be made."""

    def decorate(body: Callable[[Any, Callable[[], Any]], R]) -> Method[P, R]:
        @wraps(method)
        def wrapper(self: Facade[Any], /, *args: P.args, **kwargs: P.kwargs) -> R:
            return body(self, partial(method, self._blocking, *args, **kwargs))

        return wrapper

    return decorate
