"""Chat templates that let an imported model call tools. Ollama 0.24 cannot use the model's own Jinja one."""

import json
from pathlib import Path
from typing import Any

# SmolLM2 was trained to make calls but not to read results. Given a bare result, it repeats the call;
# invited to make another, it apologises or drops details from its answer.
_AFTER_RESULTS = "Answer my question in one plain sentence, with every detail of this result."

_SMOLLM2 = """\
{{- if or .System .Tools }}<|im_start|>system
{{ .System }}
{{- if .Tools }}

You have access to the following tools:
<tools>[{{ range $i, $tool := .Tools }}{{ if $i }}, {{ end }}{{ $tool }}{{ end }}]</tools>

To call a tool, reply in this format and with no other text:
<tool_call>[{"name": "tool_name", "arguments": {"argument": "value"}}]</tool_call>
{{- end }}<|im_end|>
{{ end }}
{{- $results := false }}
{{- range .Messages }}
{{- if and $results (ne .Role "tool") }}AFTER_RESULTS<|im_end|>
{{ $results = false }}
{{- end }}
{{- if eq .Role "user" }}<|im_start|>user
{{ .Content }}<|im_end|>
{{ else if eq .Role "assistant" }}<|im_start|>assistant
{{ if .ToolCalls }}<tool_call>[{{ range $i, $call := .ToolCalls }}{{ if $i }}, {{ end -}}
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}{{ end }}]</tool_call>
{{- else }}{{ .Content }}{{ end }}<|im_end|>
{{ else if eq .Role "tool" }}{{ if not $results }}<|im_start|>user
{{ $results = true }}{{ end }}{{ or .ToolName "The tool" }} returned: {{ .Content }}
{{ end }}
{{- end }}
{{- if $results }}AFTER_RESULTS<|im_end|>
{{ end }}<|im_start|>assistant
""".replace("AFTER_RESULTS", _AFTER_RESULTS)

# The tool format that Qwen 2.5, Hermes and most other ChatML models are trained on.
_CHATML = """\
{{- if or .System .Tools }}<|im_start|>system
{{ .System }}
{{- if .Tools }}

These functions are available to you:
<tools>
{{- range .Tools }}
{{ . }}
{{- end }}
</tools>

To call one, write its name and arguments as a JSON object in <tool_call></tool_call> tags:
<tool_call>
{"name": <function-name>, "arguments": <args-json-object>}
</tool_call>
{{- end }}<|im_end|>
{{ end }}
{{- range .Messages }}
{{- if eq .Role "user" }}<|im_start|>user
{{ .Content }}<|im_end|>
{{ else if eq .Role "assistant" }}<|im_start|>assistant
{{ .Content }}{{ if .ToolCalls }}{{ range .ToolCalls }}<tool_call>
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
</tool_call>{{ end }}{{ end }}<|im_end|>
{{ else if eq .Role "tool" }}<|im_start|>user
<tool_response>
{{ .Content }}
</tool_response><|im_end|>
{{ end }}
{{- end }}<|im_start|>assistant
"""

# Ollama 0.24's default penalty on repeats pushes a model away from the ids that it has to copy.
_PARAMETERS = {"stop": ["<|im_end|>", "<|im_start|>"], "repeat_penalty": 1.0}

# A change to any of these makes earlier imports stale.
RECIPES = (_SMOLLM2, _CHATML, _PARAMETERS)

# A GGUF file holds its chat template as plain text, after a vocabulary of a few megabytes.
_HEADER_BYTES = 16 << 20


def template_fields(model: Path) -> dict[str, Any]:
    """Fields for Ollama's create request. Empty for other families, which Ollama matches itself."""
    own = _own_template(model)
    if b"<|im_start|>" not in own or b"<|im_end|>" not in own or b"<|im_sep|>" in own:
        return {}
    template = _SMOLLM2 if b"named SmolLM, trained" in own else _CHATML
    return {"template": template, "parameters": _PARAMETERS}


def _own_template(model: Path) -> bytes:
    if model.is_file():
        with model.open("rb") as file:
            _, _, value = file.read(_HEADER_BYTES).partition(b"tokenizer.chat_template\x08\0\0\0")
        return value[8 : 8 + int.from_bytes(value[:8], "little")]
    if (separate := model / "chat_template.jinja").is_file():
        return separate.read_bytes()
    try:
        return str(json.loads((model / "tokenizer_config.json").read_bytes())["chat_template"]).encode()
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        # Ollama reads the same file, and says what is wrong with it.
        return b""
