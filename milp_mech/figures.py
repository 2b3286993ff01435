"""The look that all plots share. Figures avoid pyplot, so they work in threads and without a screen."""

from collections.abc import Iterable
from pathlib import Path

from matplotlib.figure import Figure

from milp_mech.files import replacing

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000", "#F0E442")


def new_figure() -> Figure:
    return Figure(figsize=(8, 4.5), dpi=120, layout="constrained")


def literal(text: str) -> str:
    """A user's text as a label: no mathtext, and no leading underscore to hide it from a legend."""
    escaped = text.replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def save_figure(figure: Figure, path: Path | str | None, inputs: Iterable[Path] = ()) -> Figure:
    if path is not None:
        with replacing(path, inputs) as draft:
            figure.savefig(draft)
    return figure
