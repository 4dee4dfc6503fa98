"""Public traces with known answers."""

import json

import pytest

from gate.trace.files import read_traces, trace_lines
from tests.scoring.test_public_data import DATA, writes_check

pytestmark = pytest.mark.skipif(not DATA.exists(), reason="the public data is not here")
TAU = DATA / "tau-bench-airline/gpt-4o-airline.json"


def test_every_file_loads_and_reads_back_the_same(read):
    files = [file for file in DATA.glob("traces-*/*.json") if not file.name.startswith("eval")]
    assert len(files) >= 20
    for file in files:
        assert read("\n".join(trace_lines([file])).encode()) == list(read_traces([file])) != []


@pytest.mark.parametrize(
    ("file", "names"),
    [
        ("traces-kagent-jaeger/helm.json", ["helm_list_releases"]),
        ("traces-kagent-jaeger/tempo_export_with_batches.json", ["helm_list_releases"]),
        ("traces-kagent-jaeger/k8s.json", []),
        ("traces-otlp-openinference/quo_tav_agent.json", ["tavily_search", "tavily_extract"]),
        ("traces-otlp-openinference/rag_earnings_agent.json", []),
        # No tool span, but the replies ask for these.
        (
            "traces-otlp-openinference/smol_deep_research_agent.json",
            ["search_agent", "web_search", "final_answer", "final_answer"],
        ),
    ],
)
def test_known_tool_calls(file, names):
    [trace] = read_traces([DATA / file])
    assert ([call.name for call in trace.tool_calls], trace.blind) == (names, None)


def test_helm_passes_and_k8s_fails(project):
    check = json.dumps({"scorer": "tool_calls", "calls": [{"name": "helm_list_releases"}]})
    files = [str(DATA / f"traces-kagent-jaeger/{name}.json") for name in ("helm", "k8s")]
    assert [project.gate("score", file, "--check", check).code for file in files] == [0, 1]


def test_the_failed_runs_of_tau_bench_fit_a_page(project):
    assert sum(trace.feedback.good is False for trace in read_traces([TAU])) == 116
    cases = {}
    for run in json.loads(TAU.read_text()):
        task = run["info"]["task"]
        check = writes_check(task)
        cases[run["task_id"]] = {"id": run["task_id"], "input": task["instruction"], "checks": [check]}
    project.dataset(*cases.values())
    plain = project.gate("triage", str(TAU)).stdout
    checked = project.gate("triage", str(TAU), "--dataset", "regression-dataset.jsonl").stdout
    assert plain.startswith("116 of 200 traces flagged, in 12 clusters.")
    assert "12 x Error: payment amount does not add up, total price is #, but paid #" in plain
    assert checked.startswith("117 of 200 traces flagged, in 12 clusters.")
    assert "1. update_reservation_flights: wrong arguments (18 traces)" in checked
    assert '"delayed"' in checked.split("did not call send_certificate")[1].split("\n\n")[0]
    assert all(page.count("\n") < 110 for page in (plain, checked))
