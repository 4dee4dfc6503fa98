import os

import click


@click.command("init")
@click.option("--agent", metavar="MODULE:NAME", help="The agent, if you know it.")
@click.option("--agent-cmd", metavar="CMD", help="The agent, as a shell command.")
@click.option("--model", metavar="NAME", help="The Ollama model to run it on.")
@click.option("--hosted", metavar="PROVIDER", multiple=True, help="Let it call this provider. Repeatable.")
@click.option("--action", metavar="OWNER/REPO@REF", help="Where the workflow finds this gate's action.")
def command(
    agent: str | None, agent_cmd: str | None, model: str | None, hosted: tuple[str, ...], action: str | None
) -> None:
    """Write a config, a dataset and a workflow for this repository.

    It looks for the agent, and runs it once as far as its first model call, which nobody answers. It keeps
    files that are already there.
    """
    from gate.onboarding.init import Wishes, init
    from gate.onboarding.survey import Found
    from gate.text import plain

    def agrees(question: str) -> bool:
        return os.isatty(0) and click.confirm(plain(question))

    named = Found("agent", agent) if agent else Found("agent_cmd", agent_cmd) if agent_cmd else None
    for line in init(Wishes(named, model, hosted, action, agrees)):
        click.echo(plain(line))
