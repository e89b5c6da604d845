"""How `--help` is laid out: whole summaries, and expert options under their own heading."""

import sys
from functools import partial

import click


class ExpertOption(click.Option):
    """An option that most users never need."""


expert_option = partial(click.option, cls=ExpertOption)


class Command(click.Command):
    """The class of every cbir command. The first sentence of its docstring is its summary."""

    def get_short_help_str(self, limit: int = 0) -> str:
        # Where a summary does not fit, it is wrapped instead of cut off.
        return super().get_short_help_str(sys.maxsize)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        common, expert = [], []
        for param in self.get_params(ctx):
            if isinstance(param, click.Option) and (row := param.get_help_record(ctx)):
                if isinstance(param, ExpertOption):
                    expert.append(row)
                else:
                    common.append(row)
        for heading, rows in (("Options", common), ("Expert options", expert)):
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)


class Group(click.Group, Command):
    """A command with subcommands."""

    command_class = Command
