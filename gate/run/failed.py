"""`gate run --failed`: the cases to run again."""

from gate.dataset.file import check_selection, load_dataset
from gate.dataset.settings import Settings
from gate.errors import BadInput
from gate.scoring.stored import read_result
from gate.store.runs import RESULT
from gate.verdict.results import RED
from gate.verdict.weakening import Terms


def failed_last_time(settings: Settings) -> list[str]:
    """Among those that the settings select. A case that supersedes one of them takes its place."""
    last = read_result(settings.out).cases if (settings.out / RESULT).exists() else []
    if not last:
        raise BadInput(f"--failed needs a finished run in {settings.out}. Run the gate without it first.")
    failed = {case.id for case in last if case.status in (*RED, "known", "undecided")}
    terms = Terms(settings, load_dataset(settings.dataset))
    check_selection(terms.dataset.cases(), settings.case, settings.tag)
    cases = terms.dataset.cases().values()
    return [case.id for case in cases if failed & {case.id, case.supersedes} and terms.selects(case)]
