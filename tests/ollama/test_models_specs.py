from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from gate.errors import BadInput
from gate.ollama.modelfile import modelfile_fields
from gate.ollama.sources import parse_spec

NOWHERE = Path("/nonexistent")


@given(st.text("aB1/:=.-_ ", max_size=20) | st.text())
def test_a_spec_is_refused_or_gives_a_name_that_stands_for_itself(spec):
    try:
        name = parse_spec(spec, NOWHERE).name
    except BadInput as error:
        assert "model" in str(error)
    else:
        assert parse_spec(f"{name}=other", NOWHERE).name == name


@given(text=st.text('ab #"\n{}é').filter(lambda text: '"""' not in text))
def test_quoted_text_in_a_modelfile_comes_back_unchanged(tmp_path_factory, text):
    folder = tmp_path_factory.mktemp("model")
    (folder / "Modelfile").write_text(f'SYSTEM """{text}"""\nPARAMETER seed 1\n', encoding="utf-8")
    assert modelfile_fields(folder) == {"system": text, "parameters": {"seed": 1}}
