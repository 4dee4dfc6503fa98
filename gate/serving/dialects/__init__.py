"""The chat APIs that the proxy can read, by the path that they are posted to."""

from gate.serving.dialects.base import Dialect
from gate.serving.dialects.native import Chat, Generate
from gate.serving.dialects.openai import ChatCompletions

DIALECTS: dict[str, Dialect] = {
    "/api/chat": Chat(),
    "/api/generate": Generate(),
    "/v1/chat/completions": ChatCompletions(),
}
