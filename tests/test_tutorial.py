"""The commands of docs/tutorial.md run in a shell, and print what the page says."""

import csv
import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

from tests.helpers import ROOT

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the tutorial is for a POSIX shell")

PAGE = (ROOT / "docs/tutorial.md").read_text()
STEPS = re.findall(r"```sh\n(.*?)```\n\n```text\n(.*?)```", PAGE, re.DOTALL)
SKIPPED_LINES = ["..."]


def follow(commands, folder):
    """Run the blocks of commands in one shell, and return what each printed."""
    shutil.copytree(ROOT / "data", folder / "data")
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-ec", "printf '\\0'\n".join(commands)],
        cwd=folder,
        env=os.environ | {"PATH": path, "PYTHONPATH": str(ROOT)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout.replace(str(folder.resolve()), "...").split("\0")


def words(text, number):
    """Split each line into words, and pass those with decimals through `number`."""

    def parsed(word):
        return number(word.replace(",", "")) if re.fullmatch(r"[\d,]+\.\d+", word) else word

    return [list(map(parsed, line.split())) for line in text.splitlines()]


def about(number):
    # Another JPEG encoder makes slightly different sample photos.
    return pytest.approx(float(number), rel=0.01, abs=0.1)


def check_output(printed, shown):
    printed, shown = words(printed, float), words(shown, about)
    if SKIPPED_LINES in shown:
        shown = [line for line in shown if line != SKIPPED_LINES]
        by_last_word = {line[-1]: line for line in printed if line}  # near ties may swap
        printed = [by_last_word.get(line[-1]) for line in shown]
    assert printed == shown


def subject(path):
    return Path(path).name.partition("-")[0]


def test_the_tutorial_prints_what_it_shows_and_ends_with_every_photo_labelled(tmp_path):
    assert len(STEPS) == PAGE.count("```") / 4, "a block is not a command with its output"
    printed = follow([commands for commands, _ in STEPS], tmp_path)
    for output, (_, shown) in zip(printed, STEPS, strict=True):
        check_output(output, shown)

    (saved,) = (out for out, step in zip(printed, STEPS, strict=True) if "--save" in step[0])
    predictions = re.findall(r"^(\w+) +[\d.]+ +[\d.]+ +(\S+)$", saved, re.MULTILINE)
    wrong = [{label, subject(path)} for label, path in predictions if label != subject(path)]
    assert (len(predictions), wrong) == (96, [{"grass", "gravel"}] * min(6, len(wrong)))

    with (tmp_path / "build/labelled.csv").open(encoding="utf-8-sig", newline="") as table:
        exported = {Path(row["path"]).name: row["value"] for row in csv.DictReader(table)}
    assert exported == {path.name: subject(path) for path in (tmp_path / "build/sample").iterdir()}


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_to_a_page_and_a_heading(page):
    for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
