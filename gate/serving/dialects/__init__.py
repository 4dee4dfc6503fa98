"""The APIs that the proxy can read, by the path that they are posted to."""

from gate.serving.dialects.anthropic import Messages
from gate.serving.dialects.base import Dialect
from gate.serving.dialects.embeddings import Embeddings
from gate.serving.dialects.native import Chat, Generate
from gate.serving.dialects.openai import ChatCompletions, Completions
from gate.serving.dialects.responses import Responses

DIALECTS: dict[str, Dialect] = {
    "/api/chat": Chat(),
    "/api/generate": Generate(),
    "/v1/chat/completions": ChatCompletions(),
    "/v1/completions": Completions(),
    "/v1/responses": Responses(),
    "/v1/messages": Messages(),
    "/api/embed": Embeddings(),
    "/api/embeddings": Embeddings(),
    "/v1/embeddings": Embeddings(),
}
