"""The look that all plots share. Figures avoid pyplot, so they work in threads and without a screen."""

import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from milp_mech.core.errors import InputError
from milp_mech.core.files import replacing
from milp_mech.core.types import Axes, Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000", "#F0E442")
# Lines differ in their dashes too, for print and for curves that coincide.
DASHES = ("-", "--", "-.", ":")
GREY = "0.45"


def new_figure() -> Figure:
    from matplotlib.figure import Figure

    return Figure(figsize=(8, 4.5), dpi=120, layout="constrained")


def literal(text: str) -> str:
    """A user's text as a label: no mathtext, and no leading underscore to hide it from a legend."""
    escaped = text.replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def short(text: str, width: int = 40) -> str:
    """A user's text as a label that leaves room for the plot."""
    return literal(text if len(text) <= width else f"{text[: width - 3]}...")


def plain_axes(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def shared_legend(figure: Figure, columns: int = 4, title: str | None = None) -> None:
    """One legend below all panels, with each label once."""
    entries: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries |= dict(zip(labels, handles, strict=True))
    if entries:
        labels = [textwrap.fill(label, 60) for label in entries]
        figure.legend(
            entries.values(), labels, loc="outside lower center", ncols=columns, frameon=False, title=title
        )


def save_figure(figure: Figure, path: Path | str | None, inputs: Iterable[Path] = ()) -> Figure:
    if path is not None:
        if Path(path).suffix.lower()[1:] not in figure.canvas.get_supported_filetypes():
            raise InputError(
                f"{path}: a plot must end in .png, .svg, .pdf or another of matplotlib's formats"
            )
        with replacing(path, inputs) as draft:
            figure.savefig(draft)
    return figure
