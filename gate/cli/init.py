import click


@click.command("init")
@click.option("--agent", metavar="MODULE:FUNCTION", help="The agent, if the guess is wrong.")
@click.option("--agent-cmd", metavar="CMD", help="The agent, as a shell command.")
@click.option("--model", metavar="NAME", help="The model that the agent asks for.")
@click.option("--action", metavar="OWNER/REPO@REF", help="Where the workflow finds this gate's action.")
def command(agent: str | None, agent_cmd: str | None, model: str | None, action: str | None) -> None:
    """Write a config, a dataset and a workflow for this repository.

    It looks for the agent without running any code, and keeps files that are already there.
    """
    from gate.onboarding.init import init
    from gate.onboarding.survey import Found
    from gate.text import plain

    named = (
        Found("agent", agent, None) if agent else Found("agent_cmd", agent_cmd, None) if agent_cmd else None
    )
    for line in init(named, model, action):
        click.echo(plain(line))
