"""Ollama's answers as its source words them, in releases that the tests cannot run."""

import hashlib
import json
import sys

import pytest

from gate.errors import BadInput
from gate.ollama.address import Server
from gate.ollama.blobs import discard_blobs
from gate.ollama.convert import importable
from gate.ollama.install import OLLAMA_VERSION
from gate.ollama.models import find_model, ready_model
from gate.ollama.weights import Weights
from gate.proxy.cache import Answer
from gate.proxy.faults import Fault, Runaway, is_too_long, read_answer
from gate.trace.dialects import DIALECTS
from tests.fakes.ollama import Raw
from tests.ollama.test_models import Store, StoreHandler

# Stores what it is asked to create as the pinned release does, with the request for weights.
CONVERTER = """
import hashlib, json, os, pathlib, sys
sys.path[:0] = {path!r}
from tests.ollama.test_models import Store

class Converter(Store):
    def server_bind(self):
        self.server_address = ("127.0.0.1", int(os.environ["OLLAMA_HOST"].split(":")[1]))
        super().server_bind()

    def create(self, body):
        data = f"GGUF {{body.get('quantize')}}".encode()
        digest = hashlib.sha256(data).hexdigest()
        layer = {{"mediaType": "application/vnd.ollama.image.model", "digest": "sha256:" + digest}}
        manifest = f"manifests/registry.ollama.ai/library/{{body['model']}}/latest"
        files = {{"blobs/sha256-" + digest: data, manifest: json.dumps({{"layers": [layer]}}).encode()}}
        for name, content in files.items():
            file = pathlib.Path(os.environ["OLLAMA_MODELS"], name)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        return super().create(body)

Converter().serve_forever()
"""


def read(status, body, path="/api/chat"):
    return read_answer(Answer(status, "application/json", json.dumps(body).encode(), 0), DIALECTS[path])


@pytest.mark.parametrize("status", [200, 500])
@pytest.mark.parametrize(
    "error",
    [
        "llama-server chat error: map[code:500 message:The model produced output that does not match "
        "the expected peg-native format type:server_error]",
        "llama-server chat error: map[code:500 message:Failed to parse input at pos 13: x]",
        'llama-server returned invalid tool call arguments for "f": unexpected end of JSON input',
        "failed to parse JSON: unexpected end of JSON input",
        "unexpected end of JSON input",
        "invalid character '}' after object key",
        "empty function name",
        "incomplete GLM tool call: EOF",
        "failed to parse Laguna JSON tool call: EOF",
        "tool 'made_up' not found",
    ],
)
def test_what_the_model_wrote_badly_goes_to_the_agent(status, error):
    assert read(status, {"error": error}) == error


@pytest.mark.parametrize("sender", ["llama-server", "llm prediction"])
def test_a_garbled_runner_is_not_blamed_on_the_model(sender):
    with pytest.raises(Fault):
        read(500, {"error": f"error unmarshalling {sender} response: invalid character 'x'"})


@pytest.mark.parametrize(
    "error",
    [
        '{"error":{"message":"request (70 tokens) exceeds the available context size (64 tokens)"}}',
        "the prompt is longer than the context length currently available to the model",
        "input length (70 tokens) exceeds the model's maximum context length (64 tokens)",
    ],
)
def test_each_engines_overflow_is_known(error):
    assert is_too_long(read(400, {"error": error}))


@pytest.mark.parametrize("status", [200, 500])
def test_a_reported_loop_is_the_models_failure(status):
    with pytest.raises(Runaway, match="same token"):
        read(status, {"error": "prediction aborted, token repeat limit reached"})


@pytest.mark.parametrize("path", ["/api/chat", "/v1/chat/completions"])
@pytest.mark.parametrize(
    ("tail", "kind"),
    [("!" * 31, Runaway), (" no" * 31, Runaway), ("\n" * 31, Runaway), (" no" * 9, Fault), ("", Fault)],
)
def test_a_reply_with_no_end_is_a_loop_only_if_it_ends_in_one(path, tail, kind):
    message = {"role": "assistant", "content": "-" * 40 + " Well," + tail}
    with pytest.raises(kind):
        read(200, {"message": message, "done": False, "choices": [{"message": message}]}, path)


def test_a_name_with_several_manifests_depends_on_all_and_not_on_their_order(ollama):
    class Rows(list):
        def items(self):
            return [("fake:latest", digest) for digest in self]

    def digest(*rows):
        ollama.models = Rows(rows)
        return find_model(Server(url=ollama.url, version="0.40.0"), "fake").digest

    assert digest("a", "b") == digest("b", "a")
    assert len({digest("a", "b"), digest("c", "b"), digest("a", "c"), digest("a")}) == 4


def test_blobs_are_kept_in_a_store_with_newer_manifests(tmp_path, monkeypatch):
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "models"))
    for name in ("blobs", "manifests-v2"):
        (tmp_path / "models" / name).mkdir(parents=True)
    blob = tmp_path / "models/blobs/sha256-1"
    blob.touch()
    discard_blobs(["sha256:1"], tmp_path)
    assert blob.exists()


def test_a_server_that_cannot_convert_is_given_gguf(tmp_path, monkeypatch):
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "models"))
    home, folder = tmp_path / "home", tmp_path / "tuned"
    program = home / f"ollama-{OLLAMA_VERSION}/bin/ollama"
    program.parent.mkdir(parents=True)
    program.write_text(f"#!{sys.executable}\n{CONVERTER.format(path=sys.path)}")
    program.chmod(0o755)
    folder.mkdir()
    for name, text in {
        "model.safetensors": "w",
        "config.json": "{}",
        "Modelfile": "SYSTEM Be brief.",
    }.items():
        (folder / name).write_text(text)
    with Store() as store:
        for _ in range(2):
            ready_model(Server(url=store.url, version="0.34.1"), str(folder), home, tmp_path)
    [made] = store.creates
    assert made["files"] == {"model.gguf": f"sha256:{hashlib.sha256(b'GGUF q8_0').hexdigest()}"}
    assert (made["system"], made.get("quantize")) == ("Be brief.", None)
    assert not (home / "converting").exists()


def test_the_last_release_that_converts_is_left_to(tmp_path):
    weights = Weights({tmp_path / "model.safetensors": "sha256:1"}, {}, "q8_0")
    with importable(Server(url="", version="0.34.0"), weights, tmp_path) as given:
        assert given is weights


@pytest.fixture
def newer(tmp_path, monkeypatch):
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "models"))
    (tmp_path / "m.gguf").write_bytes(b"GGUF")
    with Store() as store:
        store.ready = lambda spec: ready_model(store.server, spec, tmp_path / "home", tmp_path)
        yield store


def test_a_modelfile_may_declare_capabilities(newer, tmp_path):
    (tmp_path / "Modelfile").write_text("CAPABILITY tools\nCAPABILITY thinking\n")
    newer.ready("m.gguf")
    assert newer.creates[0]["capabilities"] == ["tools", "thinking"]


def test_a_create_that_is_turned_down_is_no_outage(newer):
    newer.routes["/api/create"] = lambda body: Raw(400, '{"error": "typical_p is deprecated"}')
    with pytest.raises(BadInput, match="typical_p"):
        newer.ready("m.gguf")


def test_the_registry_has_two_names(newer):
    assert newer.ready("ollama.com/library/fake").digest == newer.models["fake:latest"]


def test_a_cloud_model_has_no_digest_to_cache_under_and_is_not_overwritten(newer):
    cloud = {"name": "fake:latest", "digest": "1" * 64, "remote_host": "https://models.invalid"}

    class Lists(StoreHandler):
        def do_GET(self):
            self.respond({"models": [cloud]})

    newer.RequestHandlerClass, newer.routes["/api/show"] = Lists, lambda body: cloud
    assert newer.ready("fake").digest is None
    with pytest.raises(BadInput, match="will not overwrite"):
        newer.ready("fake=m.gguf")
