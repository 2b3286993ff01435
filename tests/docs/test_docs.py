"""The manual is run as a reader would run it: each page from the top, in an empty folder.

    python    is run
    console   each `$ milp-mech` line is run, and any lines under it must be its output
    sh        holds commands that are slow or need the reader's files; only their options are checked
    toml      is parsed, and saved if its first line is `# NAME.toml`
    text      must be the output of the `python` or `sh` block before it

A `formula` or a `diagram` is no output. Any other block, or an indented one, fails, so that none escapes.
"""

import re
import runpy
import shlex
import tomllib
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import click
import pytest

import milp_mech as mm
from milp_mech.cli import main
from tests.command import run
from tests.docs.manual import PAGES, ROOT, blocks, prose, shows

SCRIPTS = sorted(ROOT.glob("models/*.py"))


def name_of(path):
    return path.relative_to(ROOT).as_posix()


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def check_output(shown, printed):
    assert shows(shown, printed), f"the page shows\n{shown}\nbut the output is\n{printed}"


def output_of(arguments):
    arguments, _, target = arguments.partition(" > ")
    done = run(*shlex.split(arguments, comments=True))
    assert done.exit_code == 0, f"{arguments}\n{done.stderr}"
    if not target:
        return done.stdout
    Path(target.split()[0]).write_text(done.stdout, encoding="utf-8")
    return ""


def run_console(body):
    before, *transcripts = re.split(r"(?m)^\$ milp-mech ", body.replace("\\\n", " "))
    assert not before, f"no command gives\n{before}"
    for transcript in transcripts:
        arguments, _, shown = transcript.partition("\n")
        printed = output_of(arguments)
        if shown:
            check_output(shown, printed)


def shell_commands(body):
    """The arguments of each call of the program."""
    body = body.replace("\\\n", " ")
    for line in body.splitlines():
        assert re.match(r"(\.venv/bin/)?(milp-mech|python3?|pip|pytest) ", line), f"not a command: {line}"
    return re.findall(r"milp-mech (.*)", body)


def check_options(arguments):
    command, words = main, shlex.split(arguments, comments=True)
    while isinstance(command, click.Group):
        command = command.commands[words.pop(0)]
    assert {word for word in words if word.startswith("--")} <= flags(command), arguments


def run_page(text, name):
    names, previous, printed = {"__name__": "__main__"}, None, ""
    assert not re.search(r"```|~~~|<pre|\n\n( {4}|\t)", prose(text)), "fence each block, and name its kind"
    for block in blocks(text):
        match block.language:
            case "python":
                with redirect_stdout(StringIO()) as stream:
                    exec(compile("\n" * block.line + block.body, name, "exec"), names)
                printed = stream.getvalue()
            case "console":
                run_console(block.body)
            case "sh":
                for arguments in shell_commands(block.body):
                    check_options(arguments)
            case "toml":
                tomllib.loads(block.body)
                if file := re.match(r"# ([\w-]+\.toml)\n", block.body):
                    Path(file[1]).write_text(block.body, encoding="utf-8")
            case "text" if previous and previous.language == "python":
                check_output(block.body, printed)
            case "text" if previous and previous.language == "sh":
                check_output(block.body, "".join(map(output_of, shell_commands(previous.body))))
            case "formula" | "diagram":
                pass
            case _:
                raise AssertionError(f"nothing checks the block at line {block.line}")
        previous = block


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_examples_run_and_print_what_is_shown(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_page(read(page), page)


@pytest.mark.parametrize(
    "page",
    [
        "```python\nprint(1)\n```\n```text\n2\n```",
        "```python\nprint(1)\n```\n```text\n1\n```\n```text\n1\n```",
        "```console\n$ milp-mech examples\nnone\n```",
        "```console\nProved optimal\n```",
        "```sh\nmilp-mech examples\n```\n```text\nnone\n```",
        "```sh\nmilp-mech examples\nnone\n```",
        "```sh\nmilp-mech solve fico --quickly\n```",
        "```text\n1\n```",
        "```\n1\n```",
        "```json\n1\n```",
        "~~~text\n1\n~~~",
        "It prints:\n\n    1\n",
    ],
)
def test_wrong_or_unchecked_output_fails(page):
    with pytest.raises(AssertionError):
        run_page(page, "page")


@pytest.mark.parametrize(
    ("shown", "printed", "same"),
    [
        ("a\n...\nd", "a\nb\nc\nd", True),
        ("a\nd", "a\nb\nd", False),
        ("a", "a\nb", False),
        ("...\nb\n...\na", "a\nb", False),
        ("beats 0.8778282 (gap 1e-07)", "beats  0.8778285 (gap 3e-07)", True),
        ("0.01482", "0.01483", True),
        ("0.01482", "0.01484", False),
        ("0.6", "0.7", False),
        ("0.6", "-0.6", False),
        ("3,000 rows", "3,001 rows", False),
    ],
)
def test_only_omitted_lines_and_last_digits_may_differ(shown, printed, same):
    assert shows(shown, printed) is same


@pytest.mark.parametrize("script", SCRIPTS, ids=name_of)
def test_the_model_scripts_run(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(read(page)))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    return re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(read(page))))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_relative_links_resolve(page):
    broken = []
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_the_readme_lists_every_page():
    assert {name_of(page) for page in ROOT.glob("docs/**/*.md")} - set(links("README.md")) == set()


def test_the_catalogue_lists_every_model():
    files = {path.name for path in (ROOT / "models").glob("*.*")} - {"README.md"}
    assert files - set(links("models/README.md")) == set()


def commands(group):
    for name, command in group.commands.items():
        yield name, command
        if isinstance(command, click.Group):
            yield from commands(command)


def flags(command):
    return {flag for parameter in command.params for flag in parameter.opts if flag.startswith("--")}


def test_the_command_page_has_every_command_and_option():
    words = {word for name, command in commands(main) for word in (name, *flags(command))}
    assert words - set(re.findall(r"[\w-]+", read("docs/reference/commands.md"))) == set()


def test_the_python_page_has_every_public_name():
    assert set(mm.__all__) - set(re.findall(r"`(?:mm\.)?(\w+)", read("docs/reference/python.md"))) == set()


def documented_attributes(family):
    """The first column of the family's table. `.b` after `a.c` stands for `a.b`."""
    section = read("docs/reference/python.md").split(f"### The instance of {family}\n")[1].split("\n#")[0]
    paths = []
    for cell in re.findall(r"(?m)^\| (.*?) \|", section):
        for path in re.findall(r"`(.+?)`", cell):
            paths.append(paths[-1].rpartition(".")[0] + path if path.startswith(".") else path)
    return paths


@pytest.mark.parametrize(
    ("family", "name", "overrides", "prefix"),
    [
        ("a subsidy", "overshooting-pays", {"rule.threshold": "strategic"}, ""),
        ("a subsidy", "bonus", {}, "base."),
        ("a subsidy", "euclidean", {}, "base."),
        ("peer review", "conference", {}, ""),
        ("risk minimisation", "erm-loans", {}, ""),
    ],
)
def test_a_heuristic_receives_the_documented_attributes(family, name, overrides, prefix):
    received = []

    def look(instance):
        received.append(instance)
        raise mm.NotApplicable("it only looks")

    mm.compare(mm.load(name, overrides), {"look": look})
    paths = [prefix + path for path in documented_attributes(family)]
    assert paths
    values = {
        path: eval(f"instance.{path}", {"instance": received[0]}) for path in ["problem", "name", *paths]
    }
    assert not isinstance(values.get(f"{prefix}threshold"), str)
