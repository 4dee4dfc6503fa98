"""Other projects' own files: each imports, or says what it lacks."""

from collections import Counter
from pathlib import Path

import pytest

from gate.dataset.importing.command import convert
from gate.dataset.importing.conversion import Choices, Files
from gate.errors import BadInput

DATA = Path(__file__).parents[2] / ".." / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.exists(), reason="the public data is absent")
LACKS = {
    "dataset.csv": "--input",
    "end_to_end_dataset.csv": "eval_end_to_end.py",
    "retrieval_dataset.csv": "eval_retrieval.py",
    "promptfooconfig_end_to_end.yaml": "eval_end_to_end.py",
    "promptfooconfig_retrieval.yaml": "eval_retrieval.py",
    "classification": "transform",
    "summarization": "tests.yaml is missing",
}


@pytest.mark.parametrize(
    ("pattern", "counts"),
    [
        ("formats-adk-python/**/*.*", {"files": 11, "criteria": 7, "tests": 11, "cases": 11}),
        ("traces-kagent-jaeger/eval*", {"files": 3, "tests": 3, "cases": 3}),
        ("formats-deepeval/**/*.*", {"files": 6, "tests": 69, "cases": 68}),
        ("formats-promptfoo-cookbooks/**/*.*", {"files": 8, "tests": 543, "cases": 5}),
    ],
)
def test_every_file_imports_or_says_what_it_lacks(pattern, counts):
    found = Counter()
    for path in DATA.glob(pattern):
        if path.name == "test_config.json":
            with pytest.raises(BadInput, match="criteria and no cases"):
                convert(str(path), Files(path), Choices())
            found["criteria"] += 1
            continue
        conversion = convert(str(path), Files(path), Choices())
        found.update(files=1, tests=conversion.tests, cases=len(conversion.cases))
        assert conversion.tests == len(conversion.cases) + sum(
            note.kind == "skipped" for note in conversion.notes
        )
        if not conversion.cases:
            lack = LACKS.get(path.name) or LACKS[path.parents[1].name]
            assert any(lack in note.reason for note in conversion.notes)
    assert found == counts


def test_the_classification_rows_import_once_the_input_is_named():
    path = DATA / "formats-promptfoo-cookbooks/classification/evaluation/dataset.csv"
    cases = convert(str(path), Files(path), Choices(inputs=["text"])).cases
    assert len(cases) == 68
    assert (cases[0].checks[0].value, cases[0].checks[0].case_sensitive) == ("Billing Inquiries", True)
