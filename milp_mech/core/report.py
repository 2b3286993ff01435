"""One self-contained page: the answer in words and tables, its pictures, and how to run it again."""

import io
import json
import os
import re
import shlex
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from pathlib import Path, PurePath
from typing import Any

from milp_mech.core.instance import Instance
from milp_mech.core.memo import Memo, Recommendation, Section
from milp_mech.core.plotting import new_figure
from milp_mech.core.privacy import is_personal_solution, without_people
from milp_mech.core.provenance import (
    LEFT_OUT,
    Recipe,
    as_toml,
    file_digest,
    paths_hidden,
    strings_in,
    versions,
)
from milp_mech.core.source import BUNDLE, bundled, parts_of
from milp_mech.core.text import Block, TextTable, as_html
from milp_mech.core.types import Figure

_SOLUTION = "solution.json"
_CONTENTS = {
    False: "This page leaves out people's names, papers and rows. It shows figures for groups and ranges of "
    "scores, and the names of groups, columns and files.",
    True: "This page may hold personal data: names, and any rows that are written in the instance.",
}
# The page may load nothing and run nothing.
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = Path(__file__).with_suffix(".css")


def plain_body(title: str, blocks: Sequence[Block], figures: Sequence[Figure], recipe: Recipe) -> str:
    pictures = "\n".join(_picture(figure, title) for figure in figures)
    # A long table comes after the pictures; a recommendation comes before them.
    lengthy = any(isinstance(block, TextTable) and len(block.rows) > 20 for block in blocks[:2])
    words = _without_folders(as_html(blocks), recipe)
    return pictures + words if lengthy else words + pictures


def memo_body(memo: Memo, figures: Sequence[Figure] | None, recipe: Recipe) -> str:
    """The user's `figures` take the place of the memo's own."""

    def section(part: Section) -> str:
        html = f"<h2>{escape(part.heading)}</h2>\n{_without_folders(as_html(part.blocks), recipe)}"
        if part.draw is not None and figures is None:
            figure = new_figure()
            part.draw(figure)
            html += _picture(figure, part.heading)
        return f"<section>{html}</section>"

    lead = _without_folders(_recommendation(memo.recommendation), recipe)
    given = [_picture(figure, memo.title) for figure in figures or ()]
    return "\n".join([lead, *map(section, memo.sections), *given, section(memo.method)])


def _recommendation(advice: Recommendation) -> str:
    warnings = "".join(f'<p class="warning">{escape(warning)}</p>' for warning in advice.warnings)
    return f"""<section class="recommendation {advice.tone}">
<h2>{escape(advice.label)}</h2>
<p class="sentence">{escape(advice.sentence)}</p>
{warnings}{as_html(advice.details)}
</section>"""


def page(title: str, body: str, recipe: Recipe, options: Sequence[str], show_people: bool) -> str:
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{escape(title)}</title>
<style>{_STYLE.read_text(encoding="utf-8")}</style>
</head>
<body>
<h1>{escape(title)}</h1>
{body}
<footer>
<h2>To run this again</h2>
{"".join(_rerun(recipe, options, show_people))}
{as_html([_CONTENTS[show_people]])}
</footer>
</body>
</html>
"""


def _picture(figure: Figure, title: str) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=160)
    headings = [figure.get_suptitle(), *(axes.get_title("left") or axes.get_title() for axes in figure.axes)]
    caption = "; ".join(filter(None, headings)).replace(r"\$", "$") or title
    source = f"data:image/png;base64,{b64encode(image.getvalue()).decode()}"
    return f'<img src="{source}" width="{round(110 * figure.get_figwidth())}" alt="Plot. {escape(caption)}">'


def _tables(recipe: Recipe) -> list[Path]:
    tables = [table for instance in recipe.instances for table in instance.tables]
    return list(dict.fromkeys([*tables, *recipe.tables]))


def _without_folders(html: str, recipe: Recipe) -> str:
    """Messages and the values of a sweep may hold the paths of files."""
    homes = {instance.source.folder for instance in recipe.instances}
    folders = {*homes, *(table.parent for table in _tables(recipe))}
    for key, values in recipe.mentioned.items():
        hidden = set(strings_in([paths_hidden(v, next(iter(homes)), _tables(recipe), key) for v in values]))
        written = {PurePath(text).parent for text in strings_in(values) if text not in hidden}
        folders |= {home / folder for home in (Path(), *homes) for folder in written}
    for folder in sorted((str(folder) for folder in folders if folder.name), key=len, reverse=True):
        html = re.sub(rf"(?<![\w<])(\./)?{re.escape(escape(folder + os.sep))}", "", html)
    return html


def _rerun(recipe: Recipe, options: Sequence[str], show_people: bool) -> Iterator[str]:
    specs = [_spec(instance, show_people) for instance in recipe.instances]
    words, files = ["milp-mech", recipe.command], {}
    for instance, name, spec in zip(recipe.instances, _file_names(recipe), specs, strict=True):
        if _goes_by_name(instance, spec, alone=len(specs) == 1):
            words.append(instance.name)
        else:
            words.append(name)
            files[name] = spec
    needs_overrides = recipe.solution is not None or not files
    if recipe.solution is not None:
        words += [*["--solution"] * (recipe.command == "sweep"), _SOLUTION]
        solution = paths_hidden(recipe.solution, Path(), ())
        if show_people or not is_personal_solution(solution, specs[0]):
            files[_SOLUTION] = solution
    if needs_overrides:
        words += _overrides(recipe.instances[0], specs[0])
    words += recipe.options
    words += [
        w for pair in zip(options[::2], options[1::2], strict=True) if pair[0] not in words for w in pair
    ]
    texts = {name: _as_json(data) for name, data in files.items()}
    yield as_html([_instructions(recipe, texts, words)])
    yield f'<pre id="command">{escape(shlex.join(words))}</pre>'
    yield from map(_attachment, texts, texts.values())
    if tables := _tables(recipe):
        digests = [[path.name, file_digest(path) if path.is_file() else "no longer there"] for path in tables]
        yield as_html([TextTable(["data file", "SHA-256"], digests)])
    yield as_html([f"Made with {', '.join(f'{name} {number}' for name, number in versions().items())}."])


def _attachment(name: str, text: str) -> str:
    target = f"data:application/json;base64,{b64encode(text.encode()).decode()}"
    link = f'<a download="{escape(name)}" href="{target}">save</a>'
    return f"<details><summary>{escape(name)} ({link})</summary><pre>{escape(text)}</pre></details>\n"


def _instructions(recipe: Recipe, files: Mapping[str, str], command: Sequence[str]) -> str:
    text = "Save the files below in one folder, and run the command there." if files else "Run this command."
    if any(files.keys() - {_SOLUTION} or table.parent != BUNDLE.resolve() for table in _tables(recipe)):
        text += " The data files are not part of this page: put them in the same folder."
    if recipe.solution is not None and _SOLUTION not in files:
        text += f" The solution tells of individuals, so it is left out: save the original as {_SOLUTION}."
    if any(LEFT_OUT in part for part in (*files.values(), *command)):
        text += ' First put the original data in place of each "left out": this page does not hold it.'
    if recipe.own_methods:
        text += f" The code of these methods is not part of this page: {', '.join(recipe.own_methods)}."
    return text


def _file_names(recipe: Recipe) -> Iterator[str]:
    uses = Counter([Path(_SOLUTION).stem])
    for instance in recipe.instances:
        stem = instance.name.lstrip("-")
        uses[stem] += 1
        yield f"{stem}.json" if uses[stem] == 1 else f"{stem} ({uses[stem]}).json"


def _spec(instance: Instance, show_people: bool) -> dict[str, Any]:
    """The instance as JSON data, with its overrides applied."""
    spec = paths_hidden(instance.source.spec, instance.source.folder, instance.tables)
    return spec if show_people else without_people(spec)


def _goes_by_name(instance: Instance, spec: Mapping[str, Any], *, alone: bool) -> bool:
    """The reader has the rows of a bundled instance, so its name serves if `--set` can give the changes."""
    original = bundled().get(instance.name)
    return (
        original is not None
        and original.resolve() == instance.source.path
        and (bool(instance.tables) or LEFT_OUT in _as_json(spec))
        and all(alone and _setting(spec, key) for key in instance.source.overridden)
    )


def _overrides(instance: Instance, spec: Mapping[str, Any]) -> list[str]:
    """A given solution is scored more leniently under changed keys, so the command must change them too."""
    keys = dict.fromkeys(instance.source.overridden)
    # Where a key cannot be given, its whole section serves, or else a key that changes nothing.
    settings = (
        _setting(spec, key) or _setting(spec, key.split(".")[0]) or _setting(spec, "problem") for key in keys
    )
    return [word for setting in dict.fromkeys(settings) for word in ("--set", setting)]


def _setting(node: Any, key: str) -> str:
    """KEY=VALUE, or nothing if the page does not hold the whole value."""
    for part in key.split("."):
        node = parts_of(node).get(part)
    return "" if node is None or LEFT_OUT in as_toml(node) else f"{key}={as_toml(node)}"


def _as_json(data: Any, indent: str = "") -> str:
    """Tables on lines of their own, and lists on one."""
    if not isinstance(data, Mapping) or not data:
        return json.dumps(data, ensure_ascii=False)
    inner = f"{indent}  "
    lines = (f"{inner}{_as_json(key)}: {_as_json(value, inner)}" for key, value in data.items())
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
