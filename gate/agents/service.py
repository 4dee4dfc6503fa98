"""An agent that is already running, behind HTTP."""

import asyncio
from collections.abc import Set
from typing import Any
from urllib.parse import urlsplit

import aiohttp

from gate.agents.base import Agent, Ending, by_deadline, failed
from gate.agents.dialogue import Dialogue
from gate.agents.fakes import Fakes, FakeUnused
from gate.agents.headers import VARIABLE, Headers
from gate.capture.shapes import as_messages, words
from gate.capture.worker import MAX_ANSWER
from gate.dataset.cases import Case
from gate.dataset.settings import Conversation, Settings
from gate.dataset.tools import public
from gate.errors import BadInput, Outage
from gate.proxy.session import Session
from gate.store.decoding import load_json
from gate.text import clip
from gate.trace.fields import objects

_RETRY_SECONDS = (0.25, 1, 2)
# What stands in front of the service gave these, or the service asks to be tried later.
_GATEWAY = (408, 429, 502, 503, 504, *range(520, 531))
_MISDIRECTED = (*range(300, 400), 401, 403, 404, 405, 407)
_ANSWER_KEYS = ("answer", "output")
# These may as well be one field of a structured answer, so they count only beside ids.
_TEXT_KEYS = ("response", "reply", "text", "content", "message", "result")


class ServiceAgent(Agent):
    def __init__(self, settings: Settings, model: str | None, env: dict[str, str]) -> None:
        self._settings, self._service = settings, settings.service
        url = urlsplit(settings.agent_url or "")
        if url.path.rstrip("/").endswith("/v1"):
            url = url._replace(path=url.path.rstrip("/") + "/chat/completions")
        self._url = url.geturl()
        self._is_openai = url.path.rstrip("/").endswith("/chat/completions")
        self._model = self._service.model or model or "agent"
        self._headers = Headers(self._service.headers, env, env.get(VARIABLE, ""))

    def check_fakes(self, tools: Set[str]) -> None:
        if tools:
            raise FakeUnused(
                f"Fakes cannot reach a service that is already running, so {min(tools)} would run for real. "
                "Remove the fakes, or name the agent with --agent or --agent-cmd."
            )

    def style(self, case: Case) -> Conversation | None:
        return "messages" if self._is_openai else None

    async def ask(self, dialogue: Dialogue, fakes: Fakes, env: dict[str, str]) -> Ending:
        return await by_deadline(self._converse(dialogue), dialogue.session, self._settings.timeout)

    async def _converse(self, dialogue: Dialogue) -> Ending:
        # Cookies last for one trial. The deadline is the trial's, but a connection must come sooner.
        async with aiohttp.ClientSession(
            headers=self._headers.values,
            cookie_jar=aiohttp.CookieJar(unsafe=True),
            connector=aiohttp.TCPConnector(force_close=True),
            timeout=aiohttp.ClientTimeout(connect=min(10, self._settings.timeout / 2)),
        ) as http:
            while await dialogue.goes_on():
                try:
                    status, data = await self._post(http, self._body(dialogue), dialogue.session)
                except aiohttp.ClientError as error:
                    message = f"the connection to the service broke ({type(error).__name__})"
                    return failed("service", message, blameless=True)
                if ending := self._read(status, data, dialogue):
                    return ending
        return Ending()

    def _body(self, dialogue: Dialogue) -> Any:
        input, key = dialogue.say(), self._service.input_key
        if self._is_openai:
            messages = input if input is dialogue.messages else dialogue.messages[-1:]
            return {"model": self._model, "messages": messages, "user": dialogue.id, "stream": False}
        if isinstance(input, dict):
            return input
        if self._settings.conversation:
            return {key: input, "conversation_id": dialogue.id}
        if not (dialogue.case.is_conversation or as_messages(input)):
            return {key: input}
        # A service that keeps no state finds what it needs in this, and so does one that keeps it.
        text = words(dialogue.messages[-1])
        return {key: text, "messages": dialogue.messages, "conversation_id": dialogue.id}

    async def _post(self, http: aiohttp.ClientSession, body: Any, session: Session) -> tuple[int, bytes]:
        """Only a request that was never sent is sent again."""
        waits = list(_RETRY_SECONDS)
        while True:
            try:
                async with http.post(self._url, json=body, allow_redirects=False) as response:
                    data = bytearray()
                    while len(data) <= MAX_ANSWER and (piece := await response.content.readany()):
                        data += piece
                    return response.status, bytes(data)
            except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
                slow = isinstance(error, TimeoutError)
                if slow or not waits:
                    why = "it does not accept connections" if slow else error
                    raise Outage(
                        f"Cannot reach the agent at {public(self._url)}: {why}. Start it before the gate."
                    ) from None
                with session.paused():
                    await asyncio.sleep(waits.pop(0))

    def _read(self, status: int, data: bytes, dialogue: Dialogue) -> Ending | None:
        if len(data) > MAX_ANSWER:
            return failed("output_flood", f"the service sent more than {MAX_ANSWER >> 20} MB")
        text = self._headers.hide(data.decode(errors="replace"))
        if status in _MISDIRECTED:
            raise BadInput(
                f"The agent at {public(self._url)} answered HTTP {status}. "
                f"Check --agent-url and the headers in {VARIABLE}: {clip(text)}"
            )
        if status >= 400:
            outage = status in _GATEWAY
            message = f"the service answered HTTP {status}: {text}"
            return failed("service" if outage else "crash", message, blameless=outage)
        try:
            value = self._answer(load_json(text))
        except ValueError:
            value = None if self._is_openai or self._service.answer_key else text.strip() or None
        if value is None:
            return failed("no_answer", f"the service's reply holds no answer: {text}")
        dialogue.hear(value)
        return None

    def _answer(self, value: Any) -> Any:
        if path := self._service.answer_key:
            for key in path.split("."):
                listed = (
                    {str(at): item for at, item in enumerate(value)} if isinstance(value, list) else value
                )
                value = listed.get(key) if isinstance(listed, dict) else None
            return value
        if not isinstance(value, dict) or as_messages(value):
            return value
        if self._is_openai:
            return next((choice.get("message") for choice in objects(value.get("choices"))), None)
        fields = [key for key in value if not key.lower().endswith("id")]
        lone = fields if len(fields) == 1 and fields[0] in _TEXT_KEYS else []
        return next((value[key] for key in (*_ANSWER_KEYS, *lone) if key in value), value)
