"""Chat templates that let an imported model call tools. Ollama 0.24 cannot use the model's own Jinja one."""

import json
from pathlib import Path
from typing import Any

_FOLDER = Path(__file__).parent / "chat_templates"
# SmolLM2 was trained to make calls but not to read results. Given a bare result, it repeats the call;
# invited to make another, it apologises or drops details. So its template asks for one plain sentence.
_SMOLLM2 = (_FOLDER / "smollm2.gotmpl").read_text()
# The tool format that Qwen 2.5, Hermes and most other ChatML models are trained on.
_CHATML = (_FOLDER / "chatml.gotmpl").read_text()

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
