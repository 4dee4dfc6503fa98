"""The `gate` command. Each subcommand is a file, and imports its work only when it runs."""

import importlib
import pkgutil
import signal
import sys
from typing import Any

import click

from gate.errors import GateError, Outage
from gate.github.shield import shield_token


class Gate(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        if name not in self.list_commands(context):
            return None
        command: click.Command = importlib.import_module(f"gate.cli.{name}").command
        return command

    def resolve_command(self, context: click.Context, args: list[str]) -> Any:
        known = self.list_commands(context)
        if args[0] not in known and not context.resilient_parsing:
            from difflib import get_close_matches

            for name in get_close_matches(args[0], known, n=1):
                context.fail(f"No such command {args[0]!r}. Did you mean {name!r}?")
        return super().resolve_command(context, args)

    def invoke(self, context: click.Context) -> Any:
        """Exit 1 means a regression, so nothing else may end that way, as Python and click would have it."""
        # A job that is cancelled, or a container that is stopped, ends as Ctrl-C does.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, lambda *_: signal.raise_signal(signal.SIGINT))
        try:
            shield_token()
            return super().invoke(context)
        except (click.UsageError, click.exceptions.Exit):
            raise
        except (Exception, KeyboardInterrupt) as error:
            try:
                from gate.console import say
            except Exception as broken:
                click.echo(f"The gate's own install is broken. Install it again. {broken!r}", err=True)
                sys.exit(Outage.exit_code)
            failure = GateError.of(KeyboardInterrupt() if isinstance(error, click.Abort) else error)
            say(str(failure))
            sys.exit(failure.exit_code)


@click.group(cls=Gate, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="agent-regression-gate")
def main() -> None:
    """Replay an LLM agent's regression dataset, and block the change that breaks it.

    Start with `gate init` in your agent's repository, or with `gate demo` anywhere.

    \b
    Exit codes:
      0  pass
      1  a regression, a failing case or a weakened dataset
      2  bad settings or input
      3  undecided: an outage, no time left, or a fault in the gate
    """
