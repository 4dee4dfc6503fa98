"""The simulated user: what it says next, by the case's replies or by a model that plays it."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gate.checks.values import search
from gate.dataset.cases import Case, User
from gate.errors import BadInput
from gate.proxy.backend import Backend, ModelRequest
from gate.proxy.faults import Fault, Runaway
from gate.proxy.session import Session
from gate.proxy.targets import Target
from gate.text import quote
from gate.trace.dialects.base import Body, error_text
from gate.trace.thinking import split_thinking

END = "[DONE]"
_ATTEMPTS = 3
_TASK = """You play a customer who is chatting with a company's assistant.

Your goal: {goal}
All that you know: {facts}

Write only the customer's next message, in one or two sentences. Answer the assistant's questions from what \
you know, and confirm what matches your goal. Never invent a detail. Once the goal is reached, or the \
assistant has refused it, write only {end}"""
_REMINDER = f"(If this question stands between you and your goal, answer it. If not, write {END})"
_GREETING = "Hello! How can I help you?"
# Order numbers and the like. Smaller numbers are mostly counts and choices.
_LONG_NUMBER = re.compile(r"\d{3,}")


class UserFault(Exception):
    """The simulated user failed, which says nothing about the agent."""


class Turn(NamedTuple):
    said: str
    answer: str


def ready_users_model(cases: Iterable[Case], backend: Backend) -> None:
    """Before any trial, whose clock a download would run down."""
    if any(case.user and case.user.goal for case in cases):
        _users_model(backend)


def _users_model(backend: Backend) -> Target:
    if not (name := backend.settings.user_model):
        raise BadInput(
            "A case has a user with a goal. Name the model that plays it, as in --user-model qwen3:4b."
        )
    return backend.target(name)


class SimulatedUser:
    def __init__(self, user: User, backend: Backend, trial: Session) -> None:
        self._user, self._backend, self._trial = user, backend, trial
        # One of its own keeps these calls out of the agent's trace. It is the head's on both sides.
        case, number = trial.key
        self._session = Session(f"{case}\nuser", number, "head", trial.cached_only)
        self._session.interest, self._session.varying = None, trial.varying
        self._has_finished = False

    async def next(self, turns: Sequence[Turn]) -> str | None:
        """None once the user has no more to say."""
        if self._has_finished or len(turns) >= self._user.max_turns:
            return None
        try:
            for reply in self._user.replies if turns else []:
                if reply.when is None or search(f"(?i){reply.when}", turns[-1].answer):
                    return reply.say
            return await self._played(turns) if self._user.goal else None
        except (Fault, Runaway, TimeoutError) as error:
            raise UserFault(f"the simulated user failed: {error}") from None

    async def _played(self, turns: Sequence[Turn]) -> str | None:
        user = self._user
        task = _TASK.format(goal=user.goal, facts="; ".join(user.facts) or "only your goal", end=END)
        messages = [{"role": "system", "content": task}, {"role": "user", "content": _GREETING}]
        for said, answer in turns:
            messages += [{"role": "assistant", "content": said}, {"role": "user", "content": answer}]
        # 555-0199 may come back as 5550199.
        known = re.sub(r"[\s,.()/-]", "", "|".join(message["content"] for message in messages))
        for _ in range(_ATTEMPTS):
            written = await self._ask({"messages": messages})
            if written.strip() == END and turns and "?" in turns[-1].answer:
                # To walk away from a request for confirmation would fail an agent that did right.
                reminder = {"role": "user", "content": f"{turns[-1].answer}\n\n{_REMINDER}"}
                written = await self._ask({"messages": [*messages[:-1], reminder]})
            text, ends, _ = written.partition(END)
            invented = [each for each in _LONG_NUMBER.findall(text.replace(",", "")) if each not in known]
            if (text.strip() or (ends and turns)) and not invented:
                self._has_finished = bool(ends and turns)
                return text.strip() or None
        fault = f"made up the number {invented[0]}: {quote(written)}" if invented else "said nothing"
        raise UserFault(f"the simulated user {fault}")

    async def _ask(self, body: Body) -> str:
        target = _users_model(self._backend)
        # A small model may write both sides of the chat, without end. A hosted one may need room to think.
        request = target.chat(body if target.host else {**body, "temperature": 0.5, "max_tokens": 1024})
        assert request.body and request.dialect
        self._trial.repeatable = False
        seed = self._session.next_seed(request.dialect.read_prompt(request.body))
        asked = ModelRequest(request, request.body, request.dialect, seed)
        served = await self._backend.call(asked, self._session, target.host)
        self._backend.users_calls[served.cached] += 1
        if served.reply is None:
            raise Fault(error_text(served.answer.body))
        return split_thinking(served.reply.message.content)[0] if served.reply.finish != "length" else ""
