"""The APIs that the proxy can read, by the path that they are posted to."""

from gate.trace.dialects.anthropic import Messages
from gate.trace.dialects.base import Dialect, Unsampled
from gate.trace.dialects.gemini import GenerateContent
from gate.trace.dialects.native import Chat, Generate
from gate.trace.dialects.openai import ChatCompletions, Completions
from gate.trace.dialects.responses import Responses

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
    # Gemini's paths name the model, and end in these.
    ":generateContent": GenerateContent(),
    ":streamGenerateContent": GenerateContent(),
    ":embedContent": Unsampled("embedding"),
    ":batchEmbedContents": Unsampled("embeddings"),
}
