import json

import pytest


def trace(id, input, *calls, answer="Done.", good=None, **more):
    """A line of a trace log. A call is (name, args, result)."""
    steps = [
        {"kind": "tool", "name": name, "args": args, "result": result, "error": result.startswith("Error")}
        for name, args, result in calls
    ]
    feedback = {} if good is None else {"feedback": {"good": good}}
    return {"id": id, "input": input, "answer": answer, "steps": steps, **feedback, **more}


@pytest.fixture
def log(project):
    def write(*traces):
        project.write("traces.jsonl", "".join(json.dumps(each) + "\n" for each in traces))

    write.trace = trace
    return write
