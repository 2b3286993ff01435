"""Pictures of a sweep: curves over one key, maps over two, and the frontier between two figures."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from pandas import DataFrame
from pandas.api.types import is_numeric_dtype

from milp_mech.core.errors import InputError, suggestion
from milp_mech.core.plotting import COLOURS, DASHES, GREY, plain_axes, shared_legend, short
from milp_mech.core.settings import UNPROVED
from milp_mech.core.text import show
from milp_mech.studies.grid import Grid, label

# A second key with more values than this makes a map, and otherwise one curve a value.
_MOST_CURVES = 6
_MOST_MARKED = 30
_MOST_TICKS = 8

Column = str | int


def draw(
    figure: Figure,
    name: str,
    frame: DataFrame,
    grid: Grid,
    columns: Sequence[str],
    x: str | None,
    method: str | None,
) -> None:
    """One panel for each of the `columns` of a sweep's table, for one method or for all."""
    _check(frame, [*columns, x] if x else columns, method)
    frame, keys = _with_positions(frame, grid), list(grid)
    if method:
        frame = frame[frame["method"] == method]
        name += f" ({method})"
    across = min(len(columns), 2)
    down = math.ceil(len(columns) / across)
    figure.set_size_inches(8 + (across > 1), 4.5 if down == 1 else 1 + 2.7 * down)
    panels = [plain_axes(figure.add_subplot(down, across, number + 1)) for number in range(len(columns))]
    is_map = len(keys) == 2 and len(grid[keys[1]]) > _MOST_CURVES and x is None
    for axes, column in zip(panels, columns, strict=True):
        if is_map:
            _draw_map(axes, grid, frame, column)
        else:
            _draw_curves(axes, grid, frame, x, column)
    subject = f"frontier over {keys[0]}" if x else f"sweep of {' and '.join(keys)}"
    figure.suptitle(short(f"{name}: {subject}", 100))
    shared_legend(figure, 3 if len(keys) == 2 else 5)


def _check(frame: DataFrame, columns: Sequence[str], method: str | None) -> None:
    known = [name for name in frame.columns if is_numeric_dtype(frame[name])]
    if unknown := [name for name in columns if name not in known]:
        raise InputError(*(f"plot: {n!r} is not a column of numbers{suggestion(n, known)}" for n in unknown))
    if method is not None and method not in set(frame["method"]):
        raise InputError(f"plot: the method {method!r} is not one of {', '.join(frame['method'].unique())}")


def _is_scale(values: Sequence[object]) -> bool:
    return all(type(value) in (int, float) for value in values)


def _with_positions(frame: DataFrame, grid: Grid) -> DataFrame:
    """Add where each row lies along each key, in the columns 0 and 1: its value, or else its position."""
    placed = frame.copy()
    for axis, (key, values) in enumerate(grid.items()):
        numbers = {label(value): number for number, value in enumerate(values)}
        placed[axis] = frame[key] if _is_scale(values) else frame[key].map(numbers)
    return placed.sort_values(0, kind="stable")


def _words(column: str) -> str:
    return column if "." in column else column.replace("_", " ")


def _shown(value: object) -> str:
    return show(value) if isinstance(value, float) else str(label(value))


def _label_axis(axis: Axis, key: str, values: Sequence[object]) -> None:
    axis.set_label_text(short(key, 50))
    if not _is_scale(values):
        step = math.ceil(len(values) / _MOST_TICKS)
        axis.set_ticks(range(0, len(values), step), [short(_shown(value), 14) for value in values[::step]])
    elif all(isinstance(value, int) for value in values):
        axis.set_major_locator(MaxNLocator("auto", integer=True))


def _draw_curves(axes: Axes, grid: Grid, frame: DataFrame, x: str | None, column: str) -> None:
    (key, values), *others = grid.items()
    if others:
        second = others[0][0]
        curves = {f"{second} = {_shown(rows[second].iloc[0])}": rows for _, rows in frame.groupby(1)}
    else:
        curves = dict(iter(frame.groupby("method", sort=False)))
    joined, across = _is_scale(values), 0 if x is None else x
    for number, (name, rows) in enumerate(curves.items()):
        if rows[column].notna().any():
            draw_curve(axes, rows, across, column, short(name, 50), number, joined)
    if column == "objective" and x is None and not others:
        lead = frame.dropna(subset="baseline").drop_duplicates(0)
        style = {"linewidth": 1} if joined else {"linestyle": "", "marker": "_", "markersize": 20}
        axes.plot(lead[0], lead["baseline"], color=GREY, zorder=1, label="doing nothing", **style)
    axes.set_ylabel(short(_words(column), 45))
    if x is None:
        _label_axis(axes.xaxis, key, values)
    else:
        axes.set_xlabel(short(_words(x), 50))


def draw_curve(axes: Axes, rows: DataFrame, x: Column, y: str, name: str, number: int, joined: bool) -> None:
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


def _mark_doubts(axes: Axes, rows: DataFrame, x: Column, y: Column) -> None:
    doubts = (
        ("not proved optimal", rows["status"].isin(UNPROVED), "o", 9),
        ("breaks a limit", rows["violations"] != "", "x", 5),
    )
    for words, marked, marker, size in doubts:
        if marked.any():
            places = rows[x][marked], rows[y][marked]
            axes.plot(*places, f"k{marker}", markersize=size, fillstyle="none", zorder=3, label=words)


def _draw_map(axes: Axes, grid: Grid, frame: DataFrame, column: str) -> None:
    cells = frame.assign(value=frame[column]).pivot(index=1, columns=0, values="value").astype(float)
    heights = np.ma.masked_invalid(cells.to_numpy())
    mesh = axes.pcolormesh(cells.columns, cells.index, heights, shading="nearest", cmap="viridis")
    axes.figure.colorbar(mesh, ax=axes)
    axes.set_title(short(_words(column), 45), loc="left")
    _mark_doubts(axes, frame[frame[column].notna()], 0, 1)
    for axis, (key, values) in zip((axes.xaxis, axes.yaxis), grid.items(), strict=True):
        _label_axis(axis, key, values)
