"""What a model call costs in US dollars, at list price."""

from collections.abc import Mapping
from contextlib import suppress

from gate.dataset.settings import Price
from gate.proxy.hosted import Host
from gate.trace.dialects.base import Reply

_PRICED_AS = {"openai": "openai", "anthropic": "anthropic", "azure": "azure", "gemini": "google"}


def dollars(
    reply: Reply, model: str, host: Host | None, is_local: bool, own: Mapping[str, Price]
) -> float | None:
    """None where the price, or the number of tokens, is not known."""
    if is_local and model not in own:
        return 0
    if reply.input_tokens is None or reply.output_tokens is None:
        return None
    if price := own.get(model):
        return (reply.input_tokens * price.input + reply.output_tokens * price.output) / 1e6
    return _listed(model, host, reply.input_tokens, reply.output_tokens) if host else None


def _listed(model: str, host: Host, read: int, written: int) -> float | None:
    # Its tables take a while to import, and a run on Ollama never needs them.
    from genai_prices import Usage, calc_price

    usage = Usage(input_tokens=read, output_tokens=written)
    with suppress(LookupError, ValueError):
        return float(calc_price(usage, model, provider_api_url=host.server.url).total_price)
    # A gateway has an address of its own, and passes calls on to the provider.
    with suppress(LookupError, ValueError):
        return float(calc_price(usage, model, provider_id=_PRICED_AS[host.name]).total_price)
    return None
