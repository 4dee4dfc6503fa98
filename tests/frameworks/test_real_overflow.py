"""Real Ollama cuts what does not fit. The gate has to notice on every API."""

import json

import pytest

AGENT = """
import json, os, urllib.request

def run(job):
    words = {"fits": 5, "one long message": 400, "a long history": 400, "a long reply": 220}[job["size"]]
    messages = [{"role": "user", "content": "cat " * words + "\\n\\nExplain in detail how rain forms."}]
    if job["size"] == "a long history":
        messages += [{"role": "assistant", "content": "No."}, {"role": "user", "content": "Hello"}]
    most = 30 if job["size"] == "a long reply" else 3
    body = {
        "model": "tiny-context", "stream": job["stream"], "messages": messages, "input": messages,
        "temperature": 0, "options": {"num_predict": most, "temperature": 0},
        "max_tokens": most, "max_output_tokens": most, "stream_options": {"include_usage": True},
    }
    try:
        urllib.request.urlopen(os.environ["OLLAMA_HOST"] + job["path"], json.dumps(body).encode()).read()
    finally:
        return "ok"
"""


@pytest.mark.model
def test_only_what_fits_is_answered(project, own_ollama):
    project.env = own_ollama | {"OLLAMA_CONTEXT_LENGTH": "256"}
    project.write("agent.py", AGENT)
    jobs = [
        {"path": path, "stream": stream, "size": size}
        for path in ("/api/chat", "/v1/chat/completions", "/v1/responses", "/v1/messages")
        for stream in (False, True)
        for size in ("fits", "one long message", "a long history", "a long reply")
    ]
    check = {"scorer": "contains", "value": "ok"}
    project.dataset(*({"id": f"c{at}", "input": job, "checks": [check]} for at, job in enumerate(jobs)))
    model = "tiny-context=hf.co/HuggingFaceTB/SmolLM2-135M-Instruct"
    ran = project.run("--model", model, "--runs", 1, "--min-pass-rate", 1, "--no-cache")
    assert ran.code == 1, ran.output
    seen = {
        json.dumps(jobs[int(trial["case"][1:])]): (trial["trace"].get("error") or {}).get("category")
        for trial in ran.trials
    }
    assert seen == {json.dumps(job): None if job["size"] == "fits" else "context_overflow" for job in jobs}
    assert "tiny-context (256 tokens)" in ran.stdout
