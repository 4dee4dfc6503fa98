from typing import Any

import click

from gate.cli._options import dataset, judge_url, labels, model_server, read_settings


@click.command("calibrate")
@click.option(
    "--judge-model",
    "judges",
    metavar="NAME",
    multiple=True,
    envvar="GATE_JUDGE_MODEL",
    help="A judge to measure. Repeat it to compare several.",
)
@judge_url
@labels
@dataset
@model_server
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each judge and rubric.")
def command(judges: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Measure judges against people's labels.

    For each judge and rubric: the confusion matrix, agreement and kappa, on labels that tuned nothing.
    """
    from gate.report.judges import calibrated
    from gate.scoring.judge.calibrate import calibrate_judges

    findings = calibrate_judges(judges, read_settings(options))
    click.echo(
        "\n".join(found.model_dump_json() for found, _ in findings) if as_json else calibrated(findings)
    )
