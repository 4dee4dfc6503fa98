"""The Responses API keeps earlier replies on the server. A replayed one has expired, and Ollama keeps none.

So the proxy remembers each trial's responses itself, and spells out what a request only refers to.
"""

import json
import re

from gate.proxy.cache import Answer
from gate.trace.dialects.base import Body, said_by
from gate.trace.dialects.responses import whole_response
from gate.trace.fields import objects

_ONE = re.compile(r"/v1/responses/([^/]+)(/cancel)?")


class Responses:
    def __init__(self) -> None:
        # Each response by its id, with the conversation that it ends.
        self._responses: dict[str, tuple[Body, list[Body]]] = {}
        self._items: dict[str, Body] = {}
        # The ids of responses and items that the server may not know.
        self._unknown: set[str] = set()

    def spelt_out(self, body: Body) -> Body:
        """The request with all that the model sees in it. A background call is waited for like any other."""
        body = {key: value for key, value in body.items() if key != "background"}
        if (earlier := self._responses.get(str(body.get("previous_response_id")))) is not None:
            del body["previous_response_id"]
            body["input"] = [*earlier[1], *_input(body)]
        if isinstance(given := body.get("input"), list) and objects(given) == given:
            body["input"] = [self._items.get(str(i.get("id")), i) if _is_reference(i) else i for i in given]
        return body

    def for_server(self, body: Body, has_memory: bool) -> Body:
        """As the agent wrote it, where the server knows all that it names."""
        named = {str(body.get("previous_response_id")), *(str(item.get("id")) for item in _input(body))}
        if has_memory and self._unknown.isdisjoint(named):
            return {key: value for key, value in body.items() if key != "background"}
        whole = self.spelt_out(body)
        if not (has_memory and isinstance(whole.get("input"), list)):
            return whole
        # Thinking that only the server has is lost with it, and an item with an id would ask for it.
        kept = (i for i in _input(whole) if i.get("type") != "reasoning" or i.get("encrypted_content"))
        return whole | {"input": [_anonymous(item) for item in kept]}

    def remember(self, whole: Body, answer: Answer, on_server: bool) -> None:
        response = whole_response(answer.body)
        output = objects(response.get("output"))
        self._responses[str(response.get("id"))] = response, [*_input(whole), *output]
        self._items |= {str(item["id"]): item for item in output if item.get("id")}
        if not on_server:
            self._unknown |= {str(each["id"]) for each in (response, *output) if each.get("id")}

    def recall(self, method: str, path: str) -> Answer | None:
        """The answer to a request about one of these responses, such as a poll."""
        if not (found := _ONE.fullmatch(path)) or found[1] not in self._responses:
            return None
        if method == "DELETE" and found[1] not in self._unknown:
            return None
        deleted = {"id": found[1], "object": "response", "deleted": True}
        reply = deleted if method == "DELETE" else self._responses[found[1]][0]
        return Answer(200, "application/json", json.dumps(reply).encode(), 0)


def _input(body: Body) -> list[Body]:
    given = body.get("input")
    return objects(given) if isinstance(given, list) else said_by("user", given)


def _is_reference(item: Body) -> bool:
    return item.get("type") == "item_reference" or item.keys() == {"id"}


def _anonymous(item: Body) -> Body:
    needs_id = item.get("type") not in ("message", "function_call", "custom_tool_call")
    return item if needs_id else {key: value for key, value in item.items() if key != "id"}
