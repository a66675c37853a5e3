"""The manual's links lead somewhere, and its commands and flags exist."""

import re
from pathlib import Path

import click
import pytest
import typer

from fedphm_cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]

pytestmark = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_links_lead_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_commands_have_the_flags_that_they_are_given(page):
    root = typer.main.get_command(app)
    for line in re.findall(r"(?:^ *|bin/|-- )fedphm ([a-z][^#\n]*)", blocks_and_spans(page), re.M):
        command, words = root, line.split()
        while isinstance(command, click.Group) and words:
            command = command.commands[words.pop(0)]
        flags = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
        assert set(re.findall(r"--[a-z-]+", line)) <= flags, line


def blocks_and_spans(page):
    """The page's shell blocks and inline code, one to a line."""
    found = re.findall(r"```(\w*)\n(.*?)```|`([^`]+)`", page.read_text(), re.DOTALL)
    return "\n".join(block if kind == "sh" else span for kind, block, span in found)
