"""The APIs that the proxy can read, by the path that they are posted to."""

from gate.serving.dialects.anthropic import Messages
from gate.serving.dialects.base import Dialect
from gate.serving.dialects.native import Chat, Generate
from gate.serving.dialects.openai import ChatCompletions, Completions
from gate.serving.dialects.responses import Responses
from gate.serving.dialects.unsampled import Unsampled

DIALECTS: dict[str, Dialect] = {
    "/api/chat": Chat(),
    "/api/generate": Generate(),
    "/v1/chat/completions": ChatCompletions(),
    "/v1/completions": Completions(),
    "/v1/responses": Responses(),
    "/v1/messages": Messages(),
    "/api/embed": Unsampled("embeddings"),
    "/api/embeddings": Unsampled("embedding"),
    "/v1/embeddings": Unsampled("data"),
    "/v1/systemone": Unsampled("answers"),
}
