import json
import re

import pytest
from pydantic.alias_generators import to_camel, to_pascal

from gate.errors import BadInput
from tests.files.samples import FILES, lines, read

OUR_KEYS = "id input checks scorer whole_words min_pass_rate max_turns max_steps input_schema tool verdict"
OUR_KEYS += " description messages role content expected_output waive until"


def keys_in(style):
    pattern = rf"\b({'|'.join(OUR_KEYS.split())})\b(?=\":| =)"
    return lambda text: re.sub(pattern, lambda found: style(found[0]), text)


SAVED = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "blank lines": lambda text: f"\n{text}\n \n",
    "no last newline": str.rstrip,
    "camel": keys_in(to_camel),
    "pascal": keys_in(to_pascal),
    "kebab": keys_in(lambda key: key.replace("_", "-")),
    "numeric ids": lambda text: text.replace('"7"', "7"),
    "camel scorers": lambda text: re.sub(r'(?<="scorer": ")\w+', lambda found: to_camel(found[0]), text),
}


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize("name", FILES)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, name, how):
    (folder := tmp_path / "my файлы").mkdir()
    clean = FILES[name][0]
    assert read(folder, name, SAVED[how](clean)) == read(folder, name, clean)


def refusal(folder, name, text):
    with pytest.raises(BadInput) as raised:
        read(folder, name, text)
    return str(raised.value).replace(f"{folder}/", "")


@pytest.mark.parametrize("name", [name for name in FILES if name != "system.txt"])
def test_a_conflict_marker_is_named_with_its_line(tmp_path, name):
    first, _, rest = FILES[name][0].partition("\n")
    said = refusal(tmp_path, name, f"{first}\n<<<<<<< HEAD\n{rest}=======\n>>>>>>> main\n")
    assert re.match(rf"{name}(:|, row )2: a merge conflict marker", said)


@pytest.mark.parametrize(
    ("name", "old", "new", "said"),
    [
        (
            "gate.toml",
            "max_turns",
            "max_trns",
            "7: builtin: unknown key 'max_trns' (did you mean 'max_turns'?)",
        ),
        (
            "gate.toml",
            "min_pass_rate",
            "minPasRate",
            "2: unknown key 'minPasRate' (did you mean 'min_pass_rate'",
        ),
        ("gate.toml", 'name = "g"', 'nme = "g"', "13: tools[1]: unknown key 'nme'"),
        ("gate.toml", "min_pass_rate", "model", "2: the key 'model' is given twice"),
        ("gate.toml", "0.5", "5", "2: min_pass_rate: Input should be less"),
        ("gate.toml", "0.5", "nan", "2: a number is too large, or nan"),
        ("gate.toml", 'case = ["7"]', 'base = "x"', "3: base cannot be set here"),
        ("gate.toml", 'case = ["7"]', 'out = "\\u0000"', "3: out: must not hold a NUL"),
        ("gate.toml", '"m"', "m", "1: not valid TOML: Invalid value; text goes in straight quotes"),
        ("gate.toml", '"ok"\n', '"o', "17: not valid TOML: Unterminated"),
        ("gate.toml", "model = ", "model =\xa0", "1: not valid TOML: the line has a no-break space"),
        ("dataset.jsonl", "2030-01-31", "31/01/2030", "3: until: write the date as year-month-day"),
        (
            "traces.jsonl",
            '"messages"',
            '"answer": "a", "inpt"',
            "1: inpt: unknown key (did you mean 'input'?)",
        ),
        (
            "traces.jsonl",
            '"assistant"',
            '"asistant"',
            "1: unknown role 'asistant' (did you mean 'assistant'?)",
        ),
        ("tools.json", '"description"', '"name"', "4: the key 'name' is given twice"),
        ("tools.json", "input_schema", "paramters", " tool 1: unknown key 'paramters' (did you mean"),
        ("fakes.jsonl", '"error"', '"eror"', "2: unknown key 'eror' (did you mean 'error'?)"),
        ("labels.jsonl", '"fail"', '"fail", "verdict": "pass"', "2: the key 'verdict' is given twice"),
        ("checks.jsonl", "max_steps", "max_step", "6: checks[0].budget: unknown key 'max_step'"),
        ("checks.jsonl", "2.5}", "2.", "6: it ends before its JSON does"),
        ("goldens.jsonl", '"b"', '"b", "input": "c"', "2: the key 'input' is given twice"),
        ("dataset.jsonl", '"hi"', "9" * 400, "2: the number 9999"),
        ("dataset.jsonl", '"hi"', '"\\ud83d"', "2: a \\u escape is half of a surrogate pair"),
        ("dataset.jsonl", '"no_tool_calls"', '"json_schema", "schema": "\\u0000"', "2: turns[0].checks[0]"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named_with_file_line_and_cause(tmp_path, name, old, new, said):
    assert refusal(tmp_path, name, FILES[name][0].replace(old, new)).startswith(f"{name}:{said}")


@pytest.mark.parametrize("name", ["dataset.jsonl", "fakes.jsonl", "labels.jsonl"])
def test_an_array_in_place_of_lines_is_named(tmp_path, name):
    array = [json.loads(line) for line in FILES[name][0].strip().split("\n")]
    assert refusal(tmp_path, name, lines(array)).startswith(f"{name}:1: this is a JSON array")


@pytest.mark.parametrize(
    "text",
    [
        'agent_url = "http://me:hunter2/x@host"',
        'agent_url = "http://me:hunter2@host"',
        'api_key = "hunter2"',
        "[service]\nheaders = {a = hunter2}",
        '[service]\nheaders = {a = "hunter2", a = "hunter2"}',
        '[service]\nheaders = "hunter2"',
    ],
)
def test_a_secret_in_the_settings_is_never_echoed(tmp_path, text):
    assert "hunter2" not in refusal(tmp_path, "gate.toml", text)


def test_settings_may_end_their_lines_with_a_carriage_return(tmp_path):
    assert read(tmp_path, "gate.toml", "runs = 5\rjobs = 2\r")[0]["jobs"] == 2


def test_a_date_in_the_settings_is_text(tmp_path):
    [settings] = read(tmp_path, "gate.toml", '[[fakes]]\ntool = "f"\nresult = 2030-01-31')
    assert settings["fakes"][0]["result"] == "2030-01-31"
