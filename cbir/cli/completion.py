"""`cbir completion`."""

import click
from click.shell_completion import get_completion_class

from cbir.cli.help import Command


@click.command(cls=Command)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print a shell script that completes commands and options.

    \b
    Examples:
      eval "$(cbir completion bash)"     # in ~/.bashrc; zsh likewise
      cbir completion fish | source
    """
    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(ctx.find_root().command, {}, "cbir", "_CBIR_COMPLETE").source())
