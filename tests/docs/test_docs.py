"""The manual is run as a reader would run it: each page from the top, in an empty folder.

A `python` block is run. A `toml` block whose first line is `# NAME.toml` is saved under that name. In a
`console` block, each line that starts with `milp-mech` or `$ milp-mech` is run. Slow ones go in `sh` blocks.
"""

import re
import runpy
import shlex
from pathlib import Path

import click
import pytest

import milp_mech as mm
from milp_mech.cli import main
from tests.command import run

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("models/*.md")])
SCRIPTS = sorted(ROOT.glob("models/*.py"))
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


def name_of(path):
    return path.relative_to(ROOT).as_posix()


def blocks(page):
    """Each block's language, first line number and text."""
    text = page.read_text(encoding="utf-8")
    for fence in FENCE.finditer(text):
        indent, language, body = fence.groups()
        yield language, text.count("\n", 0, fence.start()) + 1, re.sub(f"(?m)^{indent}", "", body)


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def run_commands(body):
    for line in re.findall(r"(?m)^(?:\$ )?milp-mech (.*)", body.replace("\\\n", " ")):
        command, _, target = line.partition(" > ")
        done = run(*shlex.split(command, comments=True))
        assert done.exit_code == 0, f"{line}\n{done.stderr}"
        if target:
            Path(target.split()[0]).write_text(done.stdout, encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for language, line, body in blocks(page):
        if language == "python":
            exec(compile("\n" * line + body, page, "exec"), names)
        elif language == "console":
            run_commands(body)
        elif language == "toml" and (file := re.match(r"# ([\w-]+\.toml)\n", body)):
            Path(file[1]).write_text(body, encoding="utf-8")


@pytest.mark.parametrize("script", SCRIPTS, ids=name_of)
def test_the_model_scripts_run(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_relative_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def commands(group):
    for name, command in group.commands.items():
        yield name, command
        if isinstance(command, click.Group):
            yield from commands(command)


def test_the_command_page_has_every_command_and_option():
    words = {name for name, _ in commands(main)}
    words |= {flag for _, own in commands(main) for p in own.params for flag in p.opts if flag[:2] == "--"}
    written = set(re.findall(r"[\w-]+", (ROOT / "docs/commands.md").read_text(encoding="utf-8")))
    assert words - written == set()


def test_the_python_page_has_every_public_name():
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    assert set(mm.__all__) - set(re.findall(r"`(?:mm\.)?(\w+)", page)) == set()


def test_the_catalogue_lists_every_model():
    index = (ROOT / "models/README.md").read_text(encoding="utf-8")
    files = {path.name for path in (ROOT / "models").glob("*.*")} - {"README.md"}
    assert files - set(re.findall(r"\]\(([^)]+)\)", index)) == set()
