import hashlib
import json
import os
import subprocess
import sys

import pytest

from gate.errors import BadInput, Outage
from gate.ollama.address import Server
from gate.ollama.models import find_model, ready_model
from gate.verdict.results import Model
from tests.fakes.ollama import FakeOllama, Handler, Raw


def lines(*events):
    return Raw(200, "".join(json.dumps(event) + "\n" for event in events))


class StoreHandler(Handler):
    def do_HEAD(self):
        self.respond(Raw(200 if self.path.rpartition("/")[2] in self.server.blobs else 404, ""))

    def do_DELETE(self):
        self.do_POST()

    def do_POST(self):
        if not self.path.startswith("/api/blobs/"):
            return super().do_POST()
        data = self.rfile.read(int(self.headers["Content-Length"]))
        digest = f"sha256:{hashlib.sha256(data).hexdigest()}"
        self.server.blobs[digest] = data
        return self.respond(Raw(201 if self.path.endswith(digest) else 400, ""))

    def do_GET(self):
        """Also plays Hugging Face's file listing."""
        if not self.path.startswith("/api/models/"):
            return super().do_GET()
        names = self.server.repositories.get("/".join(self.path.split("/")[3:5]))
        if names is None:
            self.send_response(404)
            self.send_header("X-Error-Code", "RepoNotFound")
            self.send_header("Content-Length", "0")
            return self.end_headers()
        return self.respond([{"type": "file", "path": name, "size": 1, "oid": "0"} for name in names])


class Store(FakeOllama):
    """Adds the routes that manage models."""

    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = StoreHandler
        self.server = Server(url=self.url, version="0.24.0")
        self.blobs, self.made, self.repositories = {}, {}, {}
        self.pulls, self.creates, self.registry = [], [], set()
        self.routes = {f"/api/{name}": getattr(self, name) for name in ("pull", "create", "show", "delete")}

    @staticmethod
    def key(body):
        return body["model"] if ":" in body["model"] else body["model"] + ":latest"

    def add(self, body):
        self.made[self.key(body)] = body
        self.models[self.key(body)] = hashlib.sha256(json.dumps(body).encode()).hexdigest()
        return lines({"status": "working", "digest": "a", "total": 9, "completed": 4}, {"status": "success"})

    def pull(self, body):
        self.pulls.append(body["model"])
        if body["model"] not in self.registry:
            return lines({"error": "pull model manifest: file does not exist"})
        return self.add(body)

    def create(self, body):
        self.creates.append(body)
        assert all(digest in self.blobs for digest in body.get("files", {}).values())
        return self.add(body)

    def show(self, body):
        notes = self.made.get(self.key(body), {}).get("license", [])
        return {"capabilities": self.capabilities, "license": "\n".join(notes)}

    def delete(self, body):
        del self.models[self.key(body)]
        return {}


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / "models"))
    with Store() as server:
        yield server


@pytest.fixture
def ready(store, tmp_path):
    return lambda spec: ready_model(store.server, spec, tmp_path / "home", tmp_path)


@pytest.fixture
def other_gate(store, tmp_path):
    """Readies a model in a process of its own, which then waits for its stdin to close."""
    script = """
import pathlib, sys
from gate.ollama.address import Server
from gate.ollama.models import ready_model
server, root = Server(url=sys.argv[1], version=""), pathlib.Path.cwd()
model = ready_model(server, sys.argv[2], root / "home", root)
print("ready", model.name, {"huggingface_hub"} & set(sys.modules))
sys.stdin.read()
"""
    env = os.environ | {"HF_ENDPOINT": store.url, "HF_HOME": str(tmp_path / "hf"), "HF_TOKEN": ""}
    return lambda spec: subprocess.Popen(
        [sys.executable, "-uc", script, store.url, spec],
        cwd=tmp_path,
        env=env,
        text=True,
        stdin=-1,
        stdout=-1,
        stderr=subprocess.STDOUT,
    )


@pytest.mark.parametrize("name", ["fake", "Fake:latest", "registry.ollama.ai/library/fake"])
def test_a_present_model_is_not_pulled(store, ready, name):
    assert ready(name) == Model(
        name=name, digest=store.models["fake:latest"], capabilities=store.capabilities
    )
    assert store.pulls == store.requests == []


def test_a_present_repository_needs_no_hub_and_no_heavy_import(store, other_gate):
    store.models["hf.co/Org/Repo:latest"] = "d"
    assert other_gate("hf.co/Org/Repo").communicate()[0] == "ready hf.co/Org/Repo set()\n"


def test_a_server_that_lists_nothing_is_taken_on_trust(store):
    assert find_model(store.server, "absent") is None
    assert find_model(Server(url=store.url + "/bare", version="unknown"), "any") == Model(name="any")


def test_a_missing_model_is_pulled_once(store, ready):
    store.registry.add("qwen3:4b")
    assert ready("qwen3:4b").digest == ready("qwen3:4b").digest == store.models["qwen3:4b"]
    assert store.pulls == ["qwen3:4b"]


@pytest.mark.parametrize(
    ("reply", "kind", "words"),
    [
        (lines({"error": "pull model manifest: file does not exist"}), BadInput, "Check the model's name"),
        (lines({"status": "pulling"}, {"error": "connection reset"}), Outage, "connection reset"),
        (lines({"status": "pulling", "total": 9, "completed": 4}), Outage, "before it was done"),
        (Raw(200, '{"status": "succ'), Outage, "before it was done"),
        (Raw(502, "<html>"), Outage, "HTTP 502"),
        (lines({"status": "success"}), Outage, "does not list"),
    ],
)
def test_a_pull_that_fails_is_never_taken_for_success(store, ready, reply, kind, words):
    store.routes["/api/pull"] = lambda body: reply
    with pytest.raises(kind, match=words):
        ready("qwen3:4b")


def test_a_second_name_follows_its_model(store, ready):
    assert ready("mine=fake").name == ready("mine=fake").name == "mine"
    assert [body["from"] for body in store.creates] == ["fake"]
    store.models["fake:latest"] = "newer"
    ready("mine=fake")
    assert len(store.creates) == 2


def test_the_users_own_model_is_never_overwritten(store, ready, tmp_path):
    (tmp_path / "fake.gguf").write_bytes(b"GGUF 1")
    with pytest.raises(BadInput, match="will not overwrite"):
        ready("fake.gguf")
    assert store.creates == []
    assert "fake:latest" in store.models


@pytest.mark.parametrize("spec", ["hf.co/Org/Repo:Q8_0", "Org/Repo:Q8_0", "mine=https://hf.co/Org/Repo:Q8_0"])
def test_a_gguf_repository_is_pulled_by_ollama(store, other_gate, spec):
    store.repositories["Org/Repo"] = ["repo-Q8_0.gguf"]
    store.registry.add("hf.co/Org/Repo:Q8_0")
    assert f"ready {spec.partition('=')[0]} " in other_gate(spec).communicate()[0]
    assert store.pulls[-1] == "hf.co/Org/Repo:Q8_0"


def test_a_bare_name_in_ollamas_registry_comes_from_there(store, other_gate):
    store.registry.add("team/tuned")
    assert "ready team/tuned " in other_gate("team/tuned").communicate()[0]
    assert (store.pulls, store.creates) == (["team/tuned"], [])


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("Org/Typo", "BadInput: Ollama could not pull Org/Typo"),
        ("hf.co/Org/Typo", "BadInput: Hugging Face has no model Org/Typo"),
        ("hf.co/Org/Pickled", "BadInput: hf.co/Org/Pickled has no GGUF or safetensors"),
        ("hf.co/Org/Plain:Q2_K", "BadInput: Safetensors weights cannot be imported as q2_k"),
    ],
)
def test_an_unusable_repository_is_bad_input(store, other_gate, spec, words):
    store.repositories = {"Org/Pickled": ["pytorch_model.bin"], "Org/Plain": ["model.safetensors"]}
    assert words in other_gate(spec).communicate()[0]


def test_a_file_is_imported_again_only_when_its_content_changes(store, ready, tmp_path):
    path = tmp_path / "My Tune.gguf"
    path.write_bytes(b"GGUF 1")
    first = ready("My Tune.gguf")
    path.touch()
    assert ready("./My Tune.gguf") == first
    assert (first.name, len(store.creates)) == ("my-tune", 1)

    before = path.stat()
    path.write_bytes(b"GGUF 2")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert ready("My Tune.gguf").digest != first.digest
    assert store.blobs[store.creates[-1]["files"]["model.gguf"]] == b"GGUF 2"


@pytest.mark.skipif(sys.platform != "linux", reason="counts bytes read as Linux does")
def test_an_untouched_file_is_not_read_again(ready, tmp_path):
    import psutil

    with (tmp_path / "big.gguf").open("wb") as file:
        file.write(b"GGUF")
        file.truncate(40 << 20)
    ready("big.gguf")
    before = psutil.Process().io_counters().read_chars
    ready("big.gguf")
    assert psutil.Process().io_counters().read_chars - before < 20 << 20


def test_a_model_in_use_is_not_replaced_under_another_gate(store, other_gate, tmp_path):
    (tmp_path / "a.gguf").write_bytes(b"GGUF a")
    (tmp_path / "b.gguf").write_bytes(b"GGUF b")
    with other_gate("mine=a.gguf") as first:
        assert any(line.startswith("ready") for line in first.stdout)
        assert other_gate("mine=a.gguf").communicate()[0].startswith("ready")
        second = other_gate("mine=b.gguf")
        assert second.stdout.readline().startswith("Waiting")
        assert len(store.creates) == 1
    assert "ready" in second.communicate()[0]
    assert len(store.creates) == 2


def test_a_folder_is_quantised_and_gets_a_template_for_tools(store, ready, tmp_path):
    folder = tmp_path / "runs" / "lr=0.1"
    folder.mkdir(parents=True)
    for name in ("model.safetensors", "config.json", "optimizer.pt"):
        (folder / name).write_text("{}")
    (folder / "tokenizer_config.json").write_text('{"chat_template": "<|im_start|>user <|im_end|>"}')
    assert ready("runs/lr=0.1").name == "lr-0.1"
    converted, quantised = store.creates
    assert set(converted["files"]) == {"model.safetensors", "config.json", "tokenizer_config.json"}
    assert (quantised["from"], quantised["quantize"]) == (converted["model"], "q8_0")
    assert ".ToolCalls" in quantised["template"]
    assert set(store.models) == {"fake:latest", "lr-0.1:latest"}


@pytest.mark.parametrize(("own", "ours"), [(b"<|im_start|>user<|im_end|>", True), (b"[INST]", False)])
def test_only_a_chatml_file_gets_our_template(store, ready, tmp_path, own, ours):
    entry = b"tokenizer.chat_template\x08\0\0\0" + len(own).to_bytes(8, "little") + own
    (tmp_path / "m.gguf").write_bytes(b"GGUF" + entry + b"<|im_start|> <|im_end|>")
    ready("m.gguf")
    assert ("template" in store.creates[0]) == ours


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff\n", "\r\n")])
def test_a_modelfile_is_applied_and_a_change_to_it_counts(store, ready, tmp_path, start, newline):
    (tmp_path / "m.gguf").write_bytes(b"GGUF")
    ready("m.gguf")
    text = (
        '# Ours\nFROM ./m.gguf\n\nTEMPLATE """{{ .Prompt }}\n# "kept"\n"""\nsystem Be brief. \n'
        'PARAMETER stop "a b"\nPARAMETER stop <c>\n  PARAMETER temperature .5\nMESSAGE user Hi'
    )
    (tmp_path / "Modelfile").write_text(start + text, newline=newline, encoding="utf-8")
    ready("m.gguf")
    assert {key: store.creates[1][key] for key in ("template", "system", "parameters", "messages")} == {
        "template": '{{ .Prompt }}\n# "kept"\n',
        "system": "Be brief.",
        "parameters": {"stop": ["a b", "<c>"], "temperature": 0.5},
        "messages": [{"role": "user", "content": "Hi"}],
    }


def test_another_models_modelfile_is_ignored(store, ready, tmp_path):
    for name in ("m.gguf", "other.gguf"):
        (tmp_path / name).write_bytes(b"GGUF")
    (tmp_path / "Modelfile").write_text("FROM other.gguf\nSYSTEM Shout.")
    ready("m.gguf")
    assert "system" not in store.creates[0]


@pytest.mark.parametrize(
    ("spec", "files", "words"),
    [
        ("./absent", {}, "no model at"),
        ("two words", {}, "does not name a model"),
        ("mine=", {}, "does not name a model"),
        ("", {}, "does not name a model"),
        ("./", {}, "needs model"),
        ("m.gguf", {"m.gguf": "<html>"}, "not a GGUF file"),
        ("m.gguf", {"m.gguf": "version https://git-lfs.github.com/spec/v1"}, "git lfs pull"),
        ("m.gguf", {"m.gguf": "GGUF", "Modelfile": "FROM m.gguf\nADAPTER ./lora"}, "Modelfile:2"),
        ("m.gguf", {"m.gguf": "GGUF", "Modelfile": 'SYSTEM """open'}, "Modelfile:1"),
        ("m.gguf", {"m.gguf": "GGUF", "Modelfile": "PARAMETER top_p 0,5"}, "needs a number"),
    ],
)
def test_bad_specs_and_files_name_the_cause(ready, tmp_path, spec, files, words):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(BadInput, match=words):
        ready(spec)


@pytest.mark.parametrize(("folder", "kept"), [("home/models", {"used"}), ("theirs", {"used", "stray"})])
def test_an_import_clears_up_but_spares_what_is_not_ours(ready, tmp_path, monkeypatch, folder, kept):
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path / folder))
    blobs, manifest = tmp_path / folder / "blobs", tmp_path / folder / "manifests/host/library/m/latest"
    blobs.mkdir(parents=True)
    manifest.parent.mkdir(parents=True)
    manifest.write_text('{"layers": [{"digest": "sha256:used"}]}')
    for name in ("used", "stray", hashlib.sha256(b"GGUF").hexdigest()):
        (blobs / f"sha256-{name}").touch()
    (tmp_path / "new.gguf").write_bytes(b"GGUF")
    ready("new.gguf")
    assert {path.name.removeprefix("sha256-") for path in blobs.iterdir()} == kept
