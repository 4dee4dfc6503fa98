"""HTTP headers whose values come from the environment, and stay out of everything that is stored."""

import re
from collections.abc import Mapping

from gate.errors import BadInput

VARIABLE = "GATE_AGENT_HEADERS"
_REFERENCE = re.compile(r"\$\{(\w+)\}|\$(\w+)")
_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
# Anything shorter is no key, and hiding it would garble answers.
_SHORTEST_SECRET = 8
_SENSITIVE = re.compile("auth|key|token|secret|cookie|pass|sig|cred", re.IGNORECASE)


class Headers:
    def __init__(self, templates: Mapping[str, str], env: Mapping[str, str], lines: str = "") -> None:
        """`templates` name variables as ${NAME}. `lines` holds whole headers, one a line."""
        self.values: dict[str, str] = {}
        self._secrets: set[str] = set()
        for name, template in templates.items():
            self._add(name, _REFERENCE.sub(lambda found: self._look_up(found[1] or found[2], env), template))
        for line in filter(str.strip, lines.splitlines()):
            name, colon, value = line.partition(":")
            if not colon or not _NAME.fullmatch(name.strip()):
                raise BadInput(f"{VARIABLE} takes one header a line, such as 'Authorization: Bearer KEY'.")
            self._add(name.strip(), value.strip())

    def hide(self, text: str) -> str:
        """A server may quote the request that it refuses."""
        for secret in sorted(self._secrets, key=len, reverse=True):
            if len(secret) >= _SHORTEST_SECRET:
                text = text.replace(secret, "[hidden]")
        return text

    def _look_up(self, variable: str, env: Mapping[str, str]) -> str:
        if not (value := env.get(variable, "").strip()):
            raise BadInput(f"A header in gate.toml needs the variable {variable}, which is not set.")
        self._secrets.add(value)
        return value

    def _add(self, name: str, value: str) -> None:
        if not _NAME.fullmatch(name) or not (value.isascii() and value.isprintable()):
            raise BadInput(f"The header {name!r} holds a line break or another character that HTTP forbids.")
        self.values[name] = value
        if _SENSITIVE.search(name):
            self._secrets.add(value.rpartition(" ")[2])
