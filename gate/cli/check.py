import atexit
import gc
from typing import Any

import click

from gate.cli._options import accept_cases, allow_weakening, dataset, read_settings, setting


@click.command("check")
@dataset
@setting("--base", "REF", "The revision whose records must all still be there. [default: HEAD]")
@accept_cases
@allow_weakening
def command(**options: Any) -> None:
    """Validate the dataset, and check that it has only grown and that no fake tool has drifted.

    It needs no model, and is quick enough for a pre-commit hook.
    """
    # The process is short and frees little, so looking for garbage only costs time, also at its exit.
    gc.disable()
    atexit.register(gc.freeze)
    from gate.report.terminal import checked, drifted
    from gate.run.check import check

    plan, drift = check(read_settings(options))
    compared = plan.revision.sha if plan.revision else None
    click.echo(checked(len(plan.head.dataset.cases()), compared, list(plan.weakenings), plan.approved))
    if drift:
        click.echo(drifted(drift))
    click.get_current_context().exit(1 if plan.broken or drift else 0)
