"""Results for the reports' tests: plausible ones, and ones that a fork could upload."""

from typing import get_args

from hypothesis import strategies as st

from gate.verdict.results import (
    CaseResult,
    Cause,
    Change,
    Cost,
    Doubt,
    Example,
    Model,
    Place,
    Result,
    Search,
    Shard,
    Shift,
    Status,
    Suite,
    Usage,
    Verdict,
    Weakening,
)

CHANGE = Change(what="the system prompt", diff=["- Use the tools.", "+ Be brief."])


def passing(id):
    counts = {"passed": 3, "trials": 3, "base_passed": 3, "base_trials": 3}
    return CaseResult(id=id, status="passing", interval=(0.44, 1), base_interval=(0.44, 1), **counts)


def red(id, status="regressed", line=1, **example):
    fields = {
        "trial": 1,
        "category": "wrong_tool",
        "reason": f"{id} went wrong",
        "passing_path": ["look_up(id=1)"],
        "changes": [CHANGE],
        "replay": f"gate run --case {id} --trial 1",
    }
    update = {"status": status, "passed": 0, "interval": (0, 0.56), "failures": {"path": 3}, "line": line}
    return passing(id).model_copy(update={**update, "example": Example(**fields | example)})


# Any text that holds this word came from the result.
TAINT = "TAINT"
_PIECES = [
    *"`|\\\n\r\t *_~$<>[]()!#&\0\x1b\x85\u2028\u202e\uffff",
    *["```", "`" * 90, "`" * 300, "~~~", "\n\n", "\\|", "    ", "]]>", "%0A", "::error::", "##[error]"],
    *["@team", "#1", "https://example.com", "www.example.com", "a@example.com", "[a](b)", "![a](b)"],
    *["</details>", "</sub>", "<!--", "<img src=x>", "</script>", "[^1]", "&lt;", TAINT],
]
texts = st.lists(st.sampled_from([*_PIECES, *[TAINT] * 10]) | st.characters(codec="utf-8"), max_size=6).map(
    "".join
)
_ints = st.integers() | st.just(10**400)


def _few(items):
    return st.lists(items, max_size=2)


def results(text=texts):
    maybe, floats = st.none() | text, st.floats()
    shift, interval = st.builds(Shift, base=floats, head=floats), st.tuples(floats, floats)
    example = st.builds(
        Example,
        trial=_ints,
        category=text,
        reason=text,
        path=_few(text),
        passing_path=_few(text),
        changes=_few(st.builds(Change, what=text, diff=_few(text))),
        replay=maybe,
    )
    counts, places = st.tuples(_ints, _ints), {"file": text, "line": st.integers(1, 99)}
    cause = st.builds(Cause, **places, last_line=_ints, diff=_few(text), without=counts, with_it=counts)
    search = st.builds(Search, causes=_few(cause), stopped=maybe, ruled_out=_few(text), suspects=_few(text))
    usage = st.builds(Usage, tokens=floats, path=_few(text))
    case = st.builds(
        CaseResult,
        id=text,
        status=st.sampled_from(get_args(Status)),
        passed=_ints,
        trials=_ints,
        interval=interval,
        base_passed=_ints,
        base_trials=_ints,
        base_interval=interval,
        line=st.none() | st.integers(1, 99),
        failures=st.dictionaries(st.just("path"), _ints),
        why=maybe,
        doubt=st.none() | st.builds(Doubt, step=text, chance=floats, base_chance=floats, rival=text),
        example=st.none() | example,
        culprits=_few(st.builds(Place, **places)),
        search=st.none() | search,
        usage=usage,
        base_usage=usage,
        moved=_few(st.sampled_from(["path", "tokens"])),
    )
    suite = st.builds(
        Suite,
        runs=_ints,
        pass_hat_k=_few(floats),
        pairs=_ints,
        tokens=shift,
        blind_above=floats,
        blind_above_in_calls=floats,
    )
    return st.builds(
        Result,
        verdict=st.sampled_from(get_args(Verdict)),
        cases=st.lists(case, max_size=4),
        error=maybe,
        notes=_few(text),
        drift=_few(text),
        weakenings=_few(st.builds(Weakening, text=text, case=maybe, breaks=st.booleans())),
        suite=suite,
        name=text,
        dataset=maybe,
        commit=maybe,
        run_url=maybe,
        base=maybe,
        ollama=maybe,
        shard=st.none()
        | st.builds(Shard, index=_ints, of=_ints, cases=st.just([]), plan=text, error_budget=floats),
        models=_few(st.builds(Model, name=text, digest=maybe)),
        cost=st.builds(Cost, seconds=floats, trials=_ints, cached_calls=_ints, saved_seconds=floats),
    )
