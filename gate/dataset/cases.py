"""The lines of a dataset."""

import json
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, field_validator, model_validator

from gate.checks.base import Check
from gate.checks.kinds import AnyCheck
from gate.checks.kinds.budget import Budget
from gate.checks.kinds.judge import Judge
from gate.checks.values import Regex
from gate.dataset.tools import Fake
from gate.store.records import Many, Text, Typed, listed
from gate.text import as_text

Id = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
MAX_ITEMS = 1000
Rate = Annotated[float, Field(gt=0, le=1)]


class Line(Typed):
    format: Literal[1] = Field(1, description="The version of this line's format.")

    @cached_property
    def meaning(self) -> str:
        """The same however the line is laid out, spelt or ordered."""
        fields = _whole(self.model_dump(mode="json", exclude_defaults=True))
        for key in fields.keys() & {"checks", "tags"}:
            fields[key] = sorted({json.dumps(item, sort_keys=True) for item in fields[key]})
        return json.dumps(fields, sort_keys=True)


def _whole(value: Any) -> Any:
    """JSON formatters rewrite 2.0 as 2."""
    if isinstance(value, dict):
        return {key: _whole(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_whole(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _facts(value: Any) -> Any:
    return (
        [f"{key}: {as_text(item)}" for key, item in value.items()]
        if isinstance(value, dict)
        else listed(value)
    )


class Turn(Typed):
    input: Text
    checks: list[AnyCheck] = Field(
        [], max_length=MAX_ITEMS, description="Checks on this turn's answer and calls alone."
    )


class UserReply(Typed):
    when: Regex | None = Field(
        None,
        description="A regular expression to find in the agent's answer. Without one, any answer fits.",
    )
    say: Text


class User(Typed):
    """Who goes on with the conversation after the input."""

    replies: list[UserReply] = Field([], max_length=MAX_ITEMS, description="The first that fits is said.")
    goal: Text | None = Field(None, description="What a model that plays the user is to get done.")
    facts: Annotated[
        list[Text], BeforeValidator(_facts, json_schema_input_type=str | list[str] | dict[str, Any])
    ] = Field([], description="All that this user knows.")
    max_turns: int = Field(6, ge=1, le=100, description="How often the user speaks at most, with the input.")

    @model_validator(mode="after")
    def _can_speak(self) -> Self:
        if not (self.replies or self.goal):
            raise ValueError("a user needs replies, or a goal for a model to pursue")
        return self


class Origin(Typed):
    """Where a case came from."""

    source: str | None = None
    trace: str | None = Field(None, description="A digest of the trace that it was promoted from.")
    cause: str | None = None
    date: str | None = None


class Case(Line):
    id: Id
    input: Any = Field(None, description="What the agent is given: text, or any JSON value.")
    turns: list[Turn] = Field(
        [], max_length=MAX_ITEMS, description="In place of input: what the user says, turn by turn."
    )
    user: User | None = None
    context: Any = Field(None, description="The agent's deps or context. Its keys replace the suite's.")
    state: dict[str, Any] = Field({}, description="The agent's starting state. Its keys replace the suite's.")
    checks: list[AnyCheck] = Field([], max_length=MAX_ITEMS, description="Checks on the whole run.")
    fakes: list[Fake] = Field(
        [], max_length=MAX_ITEMS, description="Tool results for this case, tried before the suite's."
    )
    tags: Many[Text] = []
    description: str | None = None
    origin: Origin | None = None
    min_pass_rate: Rate | None = Field(None, description="This case's own floor.")
    supersedes: Id | None = Field(None, description="The case that this one replaces.")

    @property
    def target(self) -> str | None:
        """The case that this record amends, as for a retirement or a waiver."""
        return self.supersedes

    @property
    def all_checks(self) -> list[Check]:
        return [*self.checks, *(check for turn in self.turns for check in turn.checks)]

    @property
    def is_conversation(self) -> bool:
        return bool(self.turns or self.user)

    @property
    def has_functions(self) -> bool:
        return any(check.scorer == "python" for check in self.all_checks)

    @property
    def timed(self) -> bool:
        return any(isinstance(check, Budget) and check.max_seconds for check in self.all_checks)

    @property
    def priced(self) -> bool:
        return any(isinstance(check, Budget) and check.max_dollars for check in self.all_checks)

    @cached_property
    def substance(self) -> str:
        """Equal for two cases that test the same, whatever they are called."""
        fields = json.loads(self.meaning)
        return json.dumps(
            [fields.get(key) for key in ("input", "turns", "user", "checks", "fakes", "context", "state")]
        )

    @property
    def judged(self) -> list[Judge]:
        return [check for check in self.all_checks if isinstance(check, Judge)]

    @field_validator("id")
    @classmethod
    def _is_one_line(cls, value: str) -> str:
        if any(character < " " for character in value):
            raise ValueError("must not hold line breaks or control characters")
        return value

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        user_opens = self.user and self.user.goal and self.input is None
        if (self.input is None) == (not self.turns) and not user_opens:
            raise ValueError("a case needs either an input or turns")
        if self.user and not isinstance(self.input, str | None):
            raise ValueError("with a user, the input must be text")
        if not self.all_checks:
            raise ValueError("a case needs at least one check, or it would pass whatever the agent did")
        return self


class Retirement(Line):
    retire: Id
    reason: Text

    @property
    def target(self) -> str:
        return self.retire


class Waiver(Line):
    waive: Id
    reason: Text
    until: date = Field(description="The last day, in UTC, on which the case cannot turn the gate red.")

    @property
    def target(self) -> str:
        return self.waive


Entry = Case | Retirement | Waiver


def _subject(entry: Entry) -> str:
    return entry.id if isinstance(entry, Case) else f"{entry.target}\n{entry.reason}"


@dataclass(frozen=True)
class Dataset:
    """Every record of the file, by line number."""

    entries: dict[int, Entry]
    # By the text of their lines, so that another revision need not read the same lines again.
    texts: dict[str, Entry] = field(default_factory=dict, compare=False, repr=False)

    def beyond(self, other: "Dataset") -> dict[int, Entry]:
        """The records that `other` lacks, however it spells its own."""
        theirs: dict[str, list[Entry]] = {}
        for entry in other.entries.values():
            theirs.setdefault(_subject(entry), []).append(entry)
        return {
            line: entry
            for line, entry in self.entries.items()
            if not any(
                twin is entry or twin.meaning == entry.meaning for twin in theirs.get(_subject(entry), ())
            )
        }

    def cases(self) -> dict[str, Case]:
        """The cases in force: not retired and not superseded."""
        records = self.entries.values()
        gone = {entry.retire for entry in records if isinstance(entry, Retirement)}
        gone |= {entry.supersedes for entry in records if isinstance(entry, Case) and entry.supersedes}
        return {entry.id: entry for entry in records if isinstance(entry, Case) and entry.id not in gone}

    def every_case(self) -> dict[str, Case]:
        return {entry.id: entry for entry in self.entries.values() if isinstance(entry, Case)}

    def waivers(self, today: date) -> dict[str, Waiver]:
        waivers = [entry for entry in self.entries.values() if isinstance(entry, Waiver)]
        return {w.waive: w for w in sorted(waivers, key=lambda w: w.until) if w.until >= today}

    def lines(self) -> dict[str, int]:
        return {entry.id: line for line, entry in self.entries.items() if isinstance(entry, Case)}
