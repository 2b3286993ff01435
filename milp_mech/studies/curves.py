"""Pictures of a sweep: curves over one key, maps over two, and the frontier between two figures."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from pandas import DataFrame
from pandas.api.types import is_numeric_dtype

from milp_mech.core.errors import InputError
from milp_mech.core.plotting import COLOURS, DASHES, GREY, plain_axes, shared_legend, short
from milp_mech.core.source import suggestion
from milp_mech.core.status import UNPROVED
from milp_mech.core.text import show
from milp_mech.studies.grid import label

if TYPE_CHECKING:
    from milp_mech.studies.sweeping import Sweep

# A second key with more values than this makes a map, and otherwise one curve a value.
_MOST_CURVES = 6
_MOST_MARKED = 30
_MOST_TICKS = 8


def draw(
    sweep: Sweep,
    figure: Figure,
    y: Sequence[str] | None = None,
    x: str | None = None,
    method: str | None = None,
) -> None:
    frame, keys = sweep.to_frame(seconds=True, details=True), list(sweep.grid)
    columns = list(y or (["objective"] if x else _usual_columns(sweep)))
    _check(frame, [*columns, *filter(None, [x])], method)
    frame = _with_positions(frame, sweep)
    if method is not None or len(keys) == 2 or x is not None:
        method = method or sweep.plan.lead
        frame = frame[frame["method"] == method]
    panels = _panels(figure, len(columns))
    is_map = len(keys) == 2 and len(sweep.grid[keys[1]]) > _MOST_CURVES and x is None
    for axes, column in zip(panels, columns, strict=True):
        if is_map:
            _draw_map(axes, sweep, frame, column)
        else:
            _draw_curves(axes, sweep, frame, x, column)
    subject = f"frontier over {keys[0]}" if x else f"sweep of {' and '.join(keys)}"
    figure.suptitle(short(f"{sweep.instance.name}{f' ({method})' * bool(method)}: {subject}", 100))
    shared_legend(figure, 3 if len(keys) == 2 else 5)


def _usual_columns(sweep: Sweep) -> list[str]:
    """The objective, the figure that a swept limit holds, and the first of the family's own."""
    limited = [f"{key.rpartition('.')[2]}_gap" for key in sweep.grid if key.startswith("design.max_gap.")]
    figures = dict.fromkeys(name for name in (*limited, *sweep.figures) if name in sweep.figures)
    return ["objective", *list(figures)[:3]]


def _check(frame: DataFrame, columns: Sequence[str], method: str | None) -> None:
    known = [name for name in frame.columns if is_numeric_dtype(frame[name])]
    if unknown := [name for name in columns if name not in known]:
        raise InputError(*(f"plot: {n!r} is not a column of numbers{suggestion(n, known)}" for n in unknown))
    if method is not None and method not in set(frame["method"]):
        raise InputError(f"plot: the method {method!r} is not one of {', '.join(frame['method'].unique())}")


def _is_scale(values: Sequence[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)


def _with_positions(frame: DataFrame, sweep: Sweep) -> DataFrame:
    """Add where each row lies along each key, in the columns 0 and 1: its value, or else its position."""
    placed = frame.copy()
    for axis, (key, values) in enumerate(sweep.grid.items()):
        numbers = {label(value): number for number, value in enumerate(values)}
        placed[axis] = frame[key] if _is_scale(values) else frame[key].map(numbers)
    return placed.sort_values(0, kind="stable")


def _panels(figure: Figure, count: int) -> list[Axes]:
    across = min(count, 2)
    down = math.ceil(count / across)
    figure.set_size_inches(8 + (across > 1), 4.5 if down == 1 else 1 + 2.7 * down)
    return [plain_axes(figure.add_subplot(down, across, number + 1)) for number in range(count)]


def _words(column: str) -> str:
    return column if "." in column else column.replace("_", " ")


def _shown(value: Any) -> str:
    return show(value) if isinstance(value, float) else str(label(value))


def _label_axis(axis: Any, key: str, values: Sequence[Any]) -> None:
    axis.set_label_text(short(key, 50))
    if not _is_scale(values):
        step = math.ceil(len(values) / _MOST_TICKS)
        axis.set_ticks(range(0, len(values), step), [short(_shown(value), 14) for value in values[::step]])
    elif all(isinstance(value, int) for value in values):
        axis.set_major_locator(MaxNLocator("auto", integer=True))


def _draw_curves(axes: Axes, sweep: Sweep, frame: DataFrame, x: str | None, column: str) -> None:
    (key, values), *others = sweep.grid.items()
    if others:
        curves = {f"{others[0][0]} = {_shown(own[others[0][0]].iloc[0])}": own for _, own in frame.groupby(1)}
    else:
        curves = dict(iter(frame.groupby("method", sort=False)))
    joined, across = _is_scale(values), 0 if x is None else x
    for number, (name, rows) in enumerate(curves.items()):
        if rows[column].notna().any():
            _draw_curve(axes, rows, across, column, short(name, 50), number, joined)
    if column == "objective" and x is None and not others:
        lead = frame.dropna(subset="baseline").drop_duplicates(0)
        style = {"linewidth": 1} if joined else {"linestyle": "", "marker": "_", "markersize": 20}
        axes.plot(lead[0], lead["baseline"], color=GREY, zorder=1, label="doing nothing", **style)
    axes.set_ylabel(short(_words(column), 45))
    if x is None:
        _label_axis(axes.xaxis, key, values)
    else:
        axes.set_xlabel(short(_words(x), 50))


def _draw_curve(axes: Axes, rows: DataFrame, x: Any, y: str, name: str, number: int, joined: bool) -> None:
    """A curve has a hole where there is no answer, and a mark where the answer is not what it seems."""
    colour, few = COLOURS[number % len(COLOURS)], len(rows) <= _MOST_MARKED
    axes.plot(
        rows[x],
        rows[y],
        color=colour,
        linestyle=DASHES[number % len(DASHES)] if joined else "",
        linewidth=2.2 if number == 0 else 1.5,
        marker="osD^vP"[number % 6] if few or not joined or rows[y].isna().any() else "",
        markersize=(4 if few else 2) if joined else max(10 - 2 * number, 4),
        label=name,
    )
    _mark_doubts(axes, rows[rows[y].notna()], x, y)


def _mark_doubts(axes: Axes, rows: DataFrame, x: Any, y: Any) -> None:
    doubts = (
        ("not proved optimal", rows["status"].isin(UNPROVED), "o", 9),
        ("breaks a limit", rows["violations"] != "", "x", 5),
    )
    for words, marked, marker, size in doubts:
        if marked.any():
            own = rows[marked]
            axes.plot(own[x], own[y], f"k{marker}", markersize=size, fillstyle="none", zorder=3, label=words)


def _draw_map(axes: Axes, sweep: Sweep, frame: DataFrame, column: str) -> None:
    cells = frame.assign(value=frame[column]).pivot(index=1, columns=0, values="value").astype(float)
    mesh = axes.pcolormesh(
        cells.columns, cells.index, np.ma.masked_invalid(cells.to_numpy()), shading="nearest", cmap="viridis"
    )
    axes.figure.colorbar(mesh, ax=axes)
    axes.set_title(short(_words(column), 45), loc="left")
    _mark_doubts(axes, frame[frame[column].notna()], 0, 1)
    for axis, (key, values) in zip((axes.xaxis, axes.yaxis), sweep.grid.items(), strict=True):
        _label_axis(axis, key, values)
