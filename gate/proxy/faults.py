"""The ways in which a model call ends a trial, and how to tell them from a refusal that the agent gets."""

import re
import time
from email.utils import mktime_tz, parsedate_tz

from gate.proxy.cache import Answer
from gate.trace.dialects.base import REPEAT_LIMIT, BrokenReply, Dialect, Reply, error_text

# Per-minute rate limits reset within this. A longer wait is a quota, which a run cannot sit out.
MAX_RETRY_AFTER = 60
# Ollama answers 500 when it cannot parse what the model wrote. The server is fine.
_MODEL_OUTPUT = re.compile(
    r"pars(e|ing) (\w+ ){0,2}tool call|tool call pars|XML syntax error"
    r"|(invalid|incomplete|empty) (\w+ )?tool call"
    # llama-server's parser.
    r"|output that does not match the expected|failed to parse input at pos"
    # A model's own parser. After other words, these are about a file or the runner's reply.
    r"|^(invalid character|unexpected end of JSON input|json: cannot unmarshal|failed to parse (JSON|XML):"
    r"|empty function name|mismatched arg_key|tool '.*' not found)",
    re.I,
)
_LOOPED = "the model wrote the same token again and again, until the server stopped it"
_TOO_LONG = re.compile(
    r"(exceeds|longer than) the (available )?context|maximum context length|prompt is too long"
    r"|input token count.* exceeds the maximum",
    re.I,
)
# Some hosted APIs say these with a 400. "Billing" alone may be the name of the agent's tool.
_ACCOUNT = re.compile(
    r"credit balance|usage limits?\b|billing (hard limit|details|account)|enable billing"
    r"|API key (is )?(not valid|invalid|expired)",
    re.I,
)
_BUSY = re.compile(r"overloaded|rate.limit|high demand", re.I)
_BUSY_STATUSES = (429, 502, 503, 504, 529)
DENIED = (401, 402, 403, 407)
# 409, 498 and 499 mean a conflict, no capacity and cancelled. 410 is a model that was retired.
_NOT_THE_AGENTS = (*DENIED, 404, 408, 409, 410, 429, 498, 499)


class Fault(Exception):
    """The server did not answer this call, so the trial says nothing about the agent."""

    def __init__(self, message: str, wait: float = 0, lasting: bool = False, busy: bool = False) -> None:
        super().__init__(message)
        # The server is there, and has more work than it can take.
        self.busy = busy or bool(_BUSY.search(message))
        # The least time until another try, and whether one is pointless.
        self.wait = wait
        self.lasting = lasting or wait > MAX_RETRY_AFTER


class Denied(Fault):
    """The server wants another key."""


class Runaway(Exception):
    """The model was still writing when the trial's time or the size limit ran out."""

    category = "runaway"


class Overflow(Runaway):
    """The conversation does not fit in the model's context."""

    category = "context_overflow"


def is_too_long(error: str) -> bool:
    return _TOO_LONG.search(error) is not None


def read_answer(answer: Answer, dialect: Dialect) -> Reply | str:
    """The reply, or why the server refused the request. Raises where the server is at fault."""
    if answer.status == 200:
        try:
            return dialect.read_reply(answer.body)
        except BrokenReply as error:
            if REPEAT_LIMIT in str(error):
                raise Runaway(_LOOPED) from None
            if _MODEL_OUTPUT.search(str(error)) or is_too_long(str(error)):
                return str(error)
            raise Fault(str(error)) from None
    text = error_text(answer.body)
    if REPEAT_LIMIT in text:
        raise Runaway(_LOOPED)
    refused = 400 <= answer.status < 500 and answer.status not in _NOT_THE_AGENTS
    if refused and _ACCOUNT.search(text):
        raise Denied(str(fault_of(answer)), lasting=True)
    if refused or (answer.status == 500 and (_MODEL_OUTPUT.search(text) or is_too_long(text))):
        return text
    raise fault_of(answer)


def fault_of(answer: Answer) -> Fault:
    # A 401 tends to quote part of the key.
    text = "the API key or password is missing or wrong" if answer.status == 401 else error_text(answer.body)
    wait = _seconds(answer.retry_after or "")
    asked = f" (it asks for a wait of {wait:,.0f} s)" if wait > MAX_RETRY_AFTER else ""
    message = f"HTTP {answer.status}: {text}{asked}"
    # Gemini speaks of billing at each per-minute limit too.
    if answer.status in DENIED or b"insufficient_quota" in answer.body:
        return Denied(message, lasting=True)
    return Fault(message, wait, busy=answer.status in _BUSY_STATUSES)


def _seconds(retry_after: str) -> float:
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after):
        return float(retry_after)
    date = parsedate_tz(retry_after)
    return max(0, mktime_tz(date) - time.time()) if date else 0
