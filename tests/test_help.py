"""What `--help` shows, for every command that there is."""

import os
import re
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

from cbir.cli import cli
from cbir.cli.help import Command, ExpertOption
from tests.helpers import command


def subcommands(group):
    return {name: group.get_command(None, name) for name in group.list_commands(None)}


def walk(group, prefix=""):
    for name, found in subcommands(group).items():
        yield prefix + name, found
        if isinstance(found, click.Group):
            yield from walk(found, f"{prefix}{name} ")


COMMANDS = dict(walk(cli))
GROUPS = {"": cli} | {name: c for name, c in COMMANDS.items() if isinstance(c, click.Group)}


def help_of(name, columns=80):
    # click leaves a margin of two columns in a real terminal.
    arguments = [*name.split(), "--help"]
    shown = CliRunner().invoke(cli, arguments, prog_name="cbir", terminal_width=columns - 2)
    assert shown.exit_code == 0, shown.output
    return shown.output


def sections(text):
    """Return the commands or options that are listed under each heading."""
    found = re.findall(r"^(\w.*):\n((?:  .*\n)+)", text, re.MULTILINE)
    return {heading: re.findall(r"^  ([\w-]+)", body, re.MULTILINE) for heading, body in found}


def summary(found):
    return re.split(r"(?<=\.)\s", found.help)[0]


def test_each_command_is_listed_once_under_its_job():
    jobs = sections(help_of(""))
    del jobs["Options"]
    assert [name for names in jobs.values() for name in names] == list(subcommands(cli))
    assert jobs["Clear out duplicates"][0] == "duplicates"


@pytest.mark.parametrize("group", GROUPS)
def test_each_summary_fits_one_line_of_80_columns(group):
    lines = [line.split(maxsplit=1) for line in help_of(group).splitlines()]
    for name, found in subcommands(GROUPS[group]).items():
        assert [name, summary(found)] in lines


@pytest.mark.parametrize("group", GROUPS)
def test_a_narrow_terminal_wraps_summaries_and_cuts_none(group):
    text = " ".join(help_of(group, columns=52).split())
    for name, found in subcommands(GROUPS[group]).items():
        assert f"{name} {summary(found)}" in text


@pytest.mark.parametrize("name", COMMANDS)
def test_each_option_is_explained_under_its_heading_within_80_columns(name):
    assert isinstance(COMMANDS[name], Command), "declare it with cls=Command"
    text = help_of(name)
    assert max(map(len, text.splitlines())) <= 80
    for option in COMMANDS[name].params:
        if isinstance(option, click.Option):
            assert option.help, option.name
            assert not option.help.startswith("Default"), f"say what {option.name} is for"
            headings = [h for h, listed in sections(text).items() if option.opts[0] in listed]
            assert headings == ["Expert options" if isinstance(option, ExpertOption) else "Options"]


def test_help_imports_no_heavy_library():
    asking = [sys.executable, "-X", "importtime", "-m", "cbir", "--help"]
    log = subprocess.run(asking, capture_output=True, text=True, check=True).stderr
    imported = {line.split()[-1] for line in log.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "PIL", "sqlalchemy", "rich"}


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("dup", "duplicates"), ("annotate acc", "accept"), ("label --ker", "--kernel")],
)
def test_the_shell_completes_commands_subcommands_and_expert_options(typed, offered):
    asking = {
        "_CBIR_COMPLETE": "bash_complete",
        "COMP_WORDS": f"cbir {typed}",
        "COMP_CWORD": str(len(typed.split())),
    }
    answer = subprocess.check_output(command(), env=os.environ | asking, text=True)
    assert answer.split() == [f"plain,{offered}"]
