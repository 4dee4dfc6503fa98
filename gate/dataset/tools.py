"""Tools as data: what they look like, what their fakes return, and where the real ones are."""

from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, field_validator, model_validator

from gate.checks.matching import validate_pattern
from gate.store.records import Text, Typed, no_nul


def _is_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        # Its own message quotes the address, which may hold a password.
        usable = False
    if not usable:
        raise ValueError("must be an address that starts with http:// or https://")
    if "@" in parts.netloc:
        raise ValueError("must not hold a password, which reports would show; send it in a header")
    return url


Url = Annotated[str, AfterValidator(_is_url)]


def public(url: str) -> str:
    """An address without its query, which may hold a key."""
    return url.partition("?")[0]


class ToolSpec(Typed):
    name: Text
    description: str = ""
    parameters: dict[str, Any] = {"type": "object", "properties": {}}
    # False for a tool that no MCP server has, which the drift check then leaves alone.
    mcp: bool = True


class Response(Typed):
    result: Any = Field(None, description="What the tool returns: text, or any JSON value.")
    error: Text | None = Field(None, description="In place of a result: the message that it fails with.")

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if self.error and self.result is not None:
            raise ValueError("give a result or an error, not both")
        return self


class Fake(Response):
    tool: Text
    args: dict[str, Any] = Field({}, description="The calls that it answers. Arguments not named are free.")
    sequence: list[Response] = Field([], description="One response a call. The last one repeats.")

    @field_validator("args")
    @classmethod
    def _is_a_pattern(cls, args: dict[str, Any]) -> dict[str, Any]:
        for pattern in args.values():
            validate_pattern(pattern)
        return args

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.sequence and (self.error or self.result is not None):
            raise ValueError("give a sequence, or one result or error, not both")
        return self


class McpServer(Typed):
    command: Annotated[Text, AfterValidator(no_nul)] | None = None
    url: Url | None = None
    headers: dict[str, str] = {}

    @property
    def label(self) -> str:
        return self.command or public(self.url or "")

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("give either a command or a url")
        if self.command and self.headers:
            raise ValueError("headers go with a url; a command reads the environment")
        return self
