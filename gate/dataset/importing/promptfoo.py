"""promptfoo configs and test files."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

from gate.dataset.importing import assertions
from gate.dataset.importing.conversion import (
    OVERHEAD,
    Choices,
    Conversion,
    Draft,
    Fields,
    Files,
    Note,
    Unfit,
    listed,
    record,
    spelt,
)
from gate.dataset.importing.documents import document
from gate.dataset.importing.references import contents, find, is_reference, render, resolved, used
from gate.dataset.importing.tables import Table, read_source, table
from gate.errors import BadInput
from gate.store.files import read_text
from gate.text import as_text, clip

MARKS = {"tests", "default_test", "prompts", "providers", "scenarios", "vars", "assert"}
_PROMPT_FILE = re.compile(r"file://.*|[\w./*-]+\.\w+(:[\w.]+)?")
_MAX_COMBINATIONS = 10_000
_OPTIONS = "prefix suffix transform postprocess disable_var_expansion disable_default_asserts run_serially"
# The agent, and how promptfoo runs and reports, are no part of a test.
_CONFIG = "tests default_test prompts providers targets description output_path sharing env tags metadata"


@dataclass
class Suite:
    file: str
    files: Files
    choices: Choices
    conversion: Conversion
    default: Fields = field(default_factory=dict)
    prompts: list[Any] = field(default_factory=list)
    included: set[str] = field(default_factory=set)

    def read(self, value: Any) -> None:
        if isinstance(value, dict) and not record(value).keys() & {"vars", "assert"}:
            config = record(value)
            self.default = record(resolved(config.get("default_test"), self.file, self.files))
            self.prompts = listed(config.get("prompts"))
            for key in config:
                if key not in _CONFIG.split() and not key.startswith(("evaluate_options", "$")):
                    self.conversion.notes.append(Note("dropped", self.file, "", f"{key}: it is not imported"))
            value = config.get("tests") or ([{}] if self.default else [])
        self._tests(value, self.file, ())

    def _tests(self, value: Any, file: str, within: tuple[str, ...]) -> None:
        if isinstance(value, Table):
            for place in value.rows:
                self._test(value, file, place)
            return
        for number, test in enumerate(listed(value), 1):
            if not isinstance(test, str):
                self._test(test, file, f"test {number}")
                continue
            try:
                for name in find(test, file, self.files):
                    if name in (*within, file):
                        raise Unfit(f"{name} includes itself")
                    # A second time gives the same cases, and files that include others twice would never end.
                    if name in self.included:
                        continue
                    self.included.add(name)
                    parse = table if name.lower().endswith((".csv", ".tsv")) else document
                    self._tests(parse(read_source(name), name), name, (*within, file))
            except (Unfit, BadInput) as error:
                self.conversion.notes.append(Note("dropped", file, "", f"tests: {error}"))

    def _test(self, raw: Any, file: str, place: str) -> None:
        try:
            test = _row(raw.cells(place)) if isinstance(raw, Table) else record(raw)
            options = record(self.default.get("options")) | record(test.get("options"))
            combinations = self._combinations(test, options)
        except (Unfit, BadInput) as error:
            with self.conversion.draft(file, place):
                raise Unfit(str(error)) from None
            return
        inherited = [] if options.get("disable_default_asserts") else listed(self.default.get("assert"))
        asserts = [*inherited, *listed(test.get("assert"))]
        size, asserted = len(as_text(asserts)) + OVERHEAD * len(asserts), used(asserts)
        for variables in combinations:
            self.conversion.spend(size + len(as_text(variables)))
            with self.conversion.draft(file, place) as draft:
                fields = self.default | test
                draft.description = test.get("description")
                draft.unread(fields, "vars assert options description metadata threshold")
                draft.unread(options, _OPTIONS)
                for assertion in self._flat(asserts, fields.get("threshold"), draft):
                    self._assertion(assertion, variables, options, draft)
                if draft.checks:
                    draft.input = self._input(variables, asserted, options, draft)
                else:
                    raise Unfit("it has no check that can be carried over")

    def _combinations(self, test: Fields, options: Fields) -> list[Fields]:
        variables: Fields = {}
        for given in (*listed(self.default.get("vars")), *listed(test.get("vars"))):
            for part in contents(given, self.file, self.files) if isinstance(given, str) else [given]:
                if not isinstance(part, dict):
                    raise Unfit("vars must be an object")
                variables |= part
        choices = []
        for value in variables.values():
            spread = isinstance(value, list) and value and isinstance(value[0], str)
            items = value if spread and not options.get("disable_var_expansion") else [value]
            choices.append([each for item in items for each in self._values(item)])
        if math.prod(map(len, choices)) > _MAX_COMBINATIONS:
            raise Unfit(f"its vars give more than {_MAX_COMBINATIONS:,} combinations")
        return [dict(zip(variables, values, strict=True)) for values in product(*choices)]

    def _values(self, value: Any) -> list[Any]:
        return contents(value, self.file, self.files) if is_reference(value) else [value]

    def _flat(self, asserts: list[Any], threshold: Any, draft: Draft) -> Iterator[Fields]:
        if threshold not in (None, 1):
            draft.note("changed", "threshold: there is no weighted score, so every check must now pass")
        for assertion in map(record, asserts):
            if assertion.get("type") != "assert-set":
                yield assertion
            elif assertion.get("threshold") in (None, 1) and assertion.get("weight") != 0:
                yield from self._flat(listed(assertion.get("assert")), None, draft)
            else:
                draft.note("dropped", "assert-set: only some of its assertions need pass")

    def _assertion(self, assertion: Fields, variables: Fields, options: Fields, draft: Draft) -> None:
        kind, value = str(assertion.get("type", clip(as_text(assertion), 60))), assertion.get("value")
        try:
            if kind.removeprefix("not-") in assertions.CODE:
                raise Unfit(f"{clip(as_text(value), 60)} is code for promptfoo; write it as a python check")
            if assertion.get("transform") or options.get("transform") or options.get("postprocess"):
                raise Unfit("it tests the output of a transform, which the gate does not run")
            if assertion.get("weight") == 0:
                raise Unfit("with weight 0 it cannot fail")
            value = self._filled(resolved(value, self.file, self.files), variables, "trajectory:" in kind)
            check = assertions.check(kind, value, assertion.get("threshold"))
        except (Unfit, BadInput) as error:
            draft.note("dropped", f"{kind}: {error}")
            return
        draft.checks.append(check)
        draft.unread(assertion, "type value metric weight threshold")
        if check["scorer"] == "judge":
            draft.note("changed", f"{kind}: the gate's judge decides it, as yes or no")

    def _input(self, variables: Fields, asserted: set[str], options: Fields, draft: Draft) -> Any:
        variables = {
            key: self._filled(v, variables) if used(v) & variables.keys() else v
            for key, v in variables.items()
        }
        if not self.choices.inputs and (template := self._template()) is not None:
            input = render(template, variables)
        else:
            input = self._chosen(variables, asserted, draft)
            if self.prompts:
                draft.note(
                    "changed", "prompts: the input is the vars alone, so your agent must hold the prompt"
                )
        if options.get("prefix") or options.get("suffix"):
            return f"{options.get('prefix') or ''}{as_text(input)}{options.get('suffix') or ''}"
        return input

    def _filled(self, value: Any, variables: Fields, in_objects: bool = False) -> Any:
        if isinstance(value, list):
            return [self._filled(item, variables, in_objects) for item in value]
        if isinstance(value, dict) and in_objects:
            return {key: self._filled(item, variables, True) for key, item in value.items()}
        filled = render(value, variables) if isinstance(value, str) else value
        self.conversion.spend(len(as_text(filled)))
        return filled

    def _template(self) -> str | None:
        """The prompt, if there is only one and it is plain text."""
        if len(self.prompts) != 1:
            return None
        prompt = self.prompts[0]
        if isinstance(prompt, dict):
            prompt = prompt.get("raw") or prompt.get("id")
        if isinstance(prompt, str) and _PROMPT_FILE.fullmatch(prompt):
            if not prompt.endswith((".txt", ".md", ".j2")):
                return None
            prompt = resolved("file://" + prompt.removeprefix("file://"), self.file, self.files)
        several = not isinstance(prompt, str) or re.search(r"\A\s*\[\s*\{|(?m:^---\s*$)", prompt)
        return None if several else str(prompt)

    @cached_property
    def _prompted(self) -> set[str]:
        """The vars that the prompts name. A prompt that is code names none that can be seen."""
        names: set[str] = set()
        for prompt in self.prompts:
            text = prompt.get("raw") or prompt.get("id") or prompt if isinstance(prompt, dict) else prompt
            if isinstance(text, str) and _PROMPT_FILE.fullmatch(text):
                try:
                    files = find("file://" + text.removeprefix("file://"), self.file, self.files)
                    text = "".join(read_text(Path(name)) for name in files)
                except (Unfit, BadInput):
                    return set()
            names |= used(text)
        return names

    def _chosen(self, variables: Fields, asserted: set[str], draft: Draft) -> Any:
        """Sending every var could hand the agent the right answer, so several need a choice."""
        wanted = set(map(spelt, self.choices.inputs))
        names = [name for name in variables if spelt(name) in wanted]
        if not wanted:
            # What the prompts hold is what the model was given.
            wanted = self._prompted & variables.keys()
            names = [name for name in variables if name in wanted or not (wanted or name in asserted)]
            names = names or list(variables)
        if len(names) != (len(wanted) or 1):
            raise Unfit(f"name the input with --input; the vars are: {', '.join(variables) or 'none'}")
        for name in sorted(variables.keys() - {*names, *asserted}):
            draft.note("dropped", f"the var {name}: it is not part of the input")
        return variables[names[0]] if len(names) == 1 else {name: variables[name] for name in names}


def _row(cells: dict[str, str]) -> Fields:
    test: Fields = {"vars": {}, "assert": [], "options": {}}
    for name, cell in cells.items():
        key = name.lower().removeprefix("__")
        if not name.startswith("__"):
            test["vars"][name] = cell
        elif not cell.strip() or key.startswith(("metadata", "metric")):
            continue
        elif key.startswith("expected"):
            test["assert"].append(assertions.from_cell(cell.strip()))
        else:
            (test["options"] if key in ("prefix", "suffix") else test)[key] = cell
    return test
