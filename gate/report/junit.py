"""junit.xml: a test for each case, and one for each other reason that the gate is not green."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from gate.report import words
from gate.text import clip, visible
from gate.verdict.results import Result

_TAGS = {
    "regressed": "failure",
    "failing": "failure",
    "undecided": "error",
    "known": "skipped",
    "waived": "skipped",
}


def junit(result: Result) -> str:
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=visible(result.name))

    def test(group: str, name: str, tag: str | None, message: str, lines: list[str]) -> None:
        element = SubElement(suite, "testcase", classname=visible(result.name + group), name=visible(name))
        if tag or lines:
            attributes = {"message": visible(clip(message, 500))} if tag else {}
            SubElement(element, tag or "system-out", attributes).text = visible("\n".join(lines))

    for case in result.cases:
        message = case.example.reason if case.example else case.why or case.status
        lines = [] if case.status in words.GREEN else words.explanation(case)
        test("", case.id, _TAGS.get(case.status), message, lines)
    if breaches := [weakening.text for weakening in words.breaches(result)]:
        test(".run", "the dataset only grows", "failure", breaches[0], breaches)
    if result.drift:
        test(".run", "the fake tools match the real ones", "failure", result.drift[0], result.drift)
    if result.error:
        test(".run", "the run finishes", "error", result.error, [result.error])

    counts = {"tests": ".", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for key, tag in counts.items():
        suite.set(key, str(len(suite.findall(f"testcase/{tag}"))))
    suite.set("time", f"{result.cost.seconds:.3f}")
    root.attrib = {key: value for key, value in suite.attrib.items() if key != "skipped"}
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'
