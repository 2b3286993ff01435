"""CSV files in which text stays text."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from milp_mech.core.files import CSV, write_text
from milp_mech.core.types import DataFrame

# A spreadsheet that expects another separator ignores our quotation marks, so a cell may start after any.
_CELL_START = r"(?<![^;|\t\r\n])"
# It runs a cell that starts like this, unless an apostrophe comes first. Text that already starts with
# apostrophes gets one more, so that reading can always take one off.
_FORMULA = r"""(?=['"\s]*[=+\-@])"""
_UNESCAPED, _ESCAPED = re.compile(_CELL_START + _FORMULA), re.compile(f"{_CELL_START}'{_FORMULA}")


def write_csv(
    frame: DataFrame, path: Path | str, inputs: Iterable[Path] = (), *, marked: bool = False
) -> None:
    """Write a table whole. A named index is kept.

    If `marked`, text beyond ASCII gets the byte-order mark without which spreadsheets garble it.
    """
    flat = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True).rename(columns=escape)
    for position, kind in enumerate(flat.dtypes):
        if kind.kind not in "biuf":
            flat.isetitem(position, flat.iloc[:, position].astype(object).map(escape))
    # With this ending, text that holds either character is quoted, and so cannot start a row of its own.
    text = flat.to_csv(index=False, lineterminator="\r\n")
    mark = "\ufeff" if marked and not text.isascii() else ""
    write_text(path, mark + text, inputs, CSV)


def escape(value: Any) -> Any:
    return _UNESCAPED.sub("'", value) if isinstance(value, str) else value


def unescape(text: str) -> str:
    return _ESCAPED.sub("", text)
