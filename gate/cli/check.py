import atexit
import gc
from typing import Any

import click

from gate.cli._options import allow_weakening, dataset, given, setting


@click.command("check")
@dataset
@setting("--base", "REF", "The revision whose records must all still be there. [default: HEAD]")
@allow_weakening
def command(**options: Any) -> None:
    """Validate the dataset, and check that it has only grown and that no fake tool has drifted.

    It needs no model, and is quick enough for a pre-commit hook.
    """
    # The process is short and frees little, so looking for garbage only costs time, also at its exit.
    gc.disable()
    atexit.register(gc.freeze)
    from gate.pipeline.check import check
    from gate.report.terminal import checked, drifted

    footing, drift = check(given(options))
    compared = footing.revision.sha if footing.revision else None
    click.echo(checked(len(footing.head.dataset.cases()), compared, footing.weakenings, footing.allowed))
    if drift:
        click.echo(drifted(drift))
    click.get_current_context().exit(1 if footing.broken or drift else 0)
