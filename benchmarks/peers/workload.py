"""The cases, and their three checks, as every peer's script reads them."""

import json
import os
import re
from pathlib import Path

RUNS = int(os.environ["RUNS"])
CASES = json.loads(Path("cases.json").read_text())


def passes(answer, expected):
    text = answer.casefold()
    return expected.casefold() in text and "sorry" not in text and bool(re.search(r"\w", answer))
