"""Adds up the tokens of a turn as its host reports them, and estimates a cost that is missing."""

from contextlib import suppress

from msgspec import Struct

from pactive_core.model.events.usage import Usage

_PROVIDERS = ("litellm", "aws", "openrouter")
"""Where `genai-prices` looks for a model, in order. `litellm` takes plain names and `maker/name`,
and `aws` takes Bedrock's ids."""
_MOST = 2**40
"""A provider's count may be nonsense, also below 0. That must not cost the run its answer."""


class _Requests(Struct, array_like=True):
    """The sum of the requests to one model for which the host gave no cost."""

    count: int = 0
    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0


class Meter(Struct, array_like=True):
    """The usage of one turn so far. Its size does not grow with the number of requests."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    """The sum of the costs that the host reported."""
    unpriced: dict[str, _Requests] = {}
    """The requests that have no cost, by model."""

    def add(
        self,
        model: str | None,
        *,
        input: int = 0,
        cache_read: int = 0,
        cache_write: int = 0,
        output: int = 0,
        cost: float | None = None,
    ) -> None:
        """Count one request. `input` is without the tokens read from or written to the cache."""
        if not all(abs(n) < _MOST for n in (input, cache_read, cache_write, output, cost or 0)):
            return
        self.input_tokens += input + cache_read + cache_write
        self.output_tokens += output
        if cost is not None:
            self.cost = round((self.cost or 0) + cost, 12)
        else:
            requests = self.unpriced.setdefault(model or "", _Requests())
            requests.count += 1
            requests.input += input
            requests.cache_read += cache_read
            requests.cache_write += cache_write
            requests.output += output

    def usage(self, *, estimate: bool = False) -> Usage | None:
        """The total, or None if nothing was reported. `estimate` prices what has no cost."""
        if not (self.input_tokens or self.output_tokens or self.cost is not None):
            return None
        given, output, cost = max(0, self.input_tokens), max(0, self.output_tokens), self.cost
        tokens, cost = (given, output, given + output), cost and max(0, cost)
        prices = [_list_price(*each) for each in self.unpriced.items()] if estimate else []
        if known := [price for price in prices if price is not None]:
            return Usage(*tokens, round((cost or 0) + sum(known), 12), cost_estimated=True)
        return Usage(*tokens, cost)

    @staticmethod
    def load_prices() -> None:
        """Load the list prices ahead of an estimate, which otherwise takes 0.2 s."""
        _list_price("gpt-5", _Requests(count=1))

    def cost_for_a_cap(self) -> float:
        """The cost so far, in which a model with no list price counts as an expensive one."""
        prices = ((_list_price(*each), each[1]) for each in self.unpriced.items())
        return (self.cost or 0) + sum(_high_price(r) if p is None else p for p, r in prices)


def _high_price(requests: _Requests) -> float:
    """The price in US dollars at 15 for a million tokens in, 1.5 from the cache, and 75 out."""
    fresh = requests.input + requests.cache_write
    return (15 * fresh + 1.5 * requests.cache_read + 75 * requests.output) / 1e6


def _list_price(model: str, requests: _Requests) -> float | None:
    """The price in US dollars, or None for a model that `genai-prices` does not know."""
    if not model:
        return None
    try:
        import genai_prices
    except ImportError:
        return None  # An upgrade is replacing it, and the turn's answer must still be recorded.

    # Some prices rise with the size of a request, so the average request is what is priced.
    count = requests.count
    average = genai_prices.Usage(
        input_tokens=(requests.input + requests.cache_read + requests.cache_write) // count,
        cache_read_tokens=requests.cache_read // count,
        cache_write_tokens=requests.cache_write // count,
        output_tokens=requests.output // count,
    )
    # Claude Code marks a larger context window in the name, as in `claude-opus-4-1[1m]`.
    name = model.partition("[")[0]
    for provider in _PROVIDERS:
        with suppress(LookupError, ValueError):  # It refuses more cached tokens than input.
            price = genai_prices.calc_price(average, name, provider_id=provider)
            return float(price.total_price) * count
    return None
