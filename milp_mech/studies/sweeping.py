"""Sweeps: the optimum and the heuristics, or one fixed solution, as one or two keys of an instance vary."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from milp_mech import api
from milp_mech.core.answer import Answer
from milp_mech.core.comparison import OPTIMAL, share_and_loss
from milp_mech.core.errors import InputError
from milp_mech.core.instance import Instance
from milp_mech.core.plotting import new_figure, save_figure
from milp_mech.core.privacy import rows_key, with_public_notes, without_people
from milp_mech.core.provenance import LEFT_OUT, Recipe, as_toml, paths_hidden
from milp_mech.core.result import Result
from milp_mech.core.settings import DEFAULT_TIME_LIMIT
from milp_mech.core.source import key_paths, read_document
from milp_mech.core.text import Block, Cell, TextTable
from milp_mech.core.types import Figure
from milp_mech.studies import runner
from milp_mech.studies.grid import Grid, Label, combinations, label, read_grid
from milp_mech.studies.point import NOT_APPLICABLE, StudyPlan
from milp_mech.studies.study import Study

# A sweep is refused if none of this many points, spread over it, can be read.
_TRIED = 20
_SHOWN_POINTS = 400


def sweep(
    instance: api.Loadable,
    vary: Mapping[str, object],
    methods: runner.Methods = None,
    *,
    solution: object = None,
    gap: float | None = None,
    time_limit: float = DEFAULT_TIME_LIMIT,
    formulation: str | None = None,
    seconds: bool = False,
    details: bool = False,
    checkpoint: Path | str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: runner.Progress | None = None,
) -> "Sweep":
    """Solve at each value of one or two dotted keys, on all cores. The time limit is for each point.

    `vary` maps a key to its values, or to "START:STOP:COUNT". With a `solution`, that is scored instead, and
    the optimum joins it only if `methods` are given. Points are saved to `checkpoint`, and found there again.
    """
    grid, loaded = read_grid(vary), api.load(instance)
    inputs = input_files(loaded, grid, solution)
    if isinstance(solution, str | Path):
        solution = read_document(Path(solution))
    elif isinstance(solution, Result):
        solution = solution.as_solution()
    elif isinstance(solution, Answer):
        solution = solution.to_dict()
    changes = combinations(grid)
    first, *second = (key_paths(loaded.source.spec, key) for key in grid)
    if second and any(a[: len(b)] == b for a in first for b in second[0]):
        raise InputError(f"vary: {' is overwritten by '.join(grid)}")
    plan = StudyPlan(solution=solution, gap=gap, time_limit=time_limit, formulation=formulation)
    plan = runner.with_methods(plan, methods, _samples(loaded, changes, solution, every=methods is not None))
    run = runner.run(plan, [loaded], changes, inputs, checkpoint, jobs, scheduler, progress)
    return Sweep(run, seconds, details, loaded, grid)


def input_files(instance: Instance, vary: Mapping[str, object], solution: object) -> tuple[Path, ...]:
    """The files that a sweep reads."""
    given = [Path(solution)] if isinstance(solution, str | Path) else []
    return (*instance.inputs, *runner.files_named(instance, read_grid(vary)), *given)


def _samples(instance: Instance, changes: runner.Changes, solution: object, *, every: bool) -> list[Instance]:
    """Points that can be read, so that a misspelt key is one error and not a table of failures."""
    found, errors = [], []
    for number in sorted({step * (len(changes) - 1) // (_TRIED - 1) for step in range(_TRIED)}):
        try:
            sample = api.load(instance, changes[number])
            if solution is not None:
                api.evaluate(sample, solution)
        except InputError as error:
            errors.append(error)
            continue
        found.append(sample)
        if not every:
            break
    if not found:
        raise errors[0]
    return found


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(Study):
    instance: Instance
    grid: Grid

    @property
    def title(self) -> str:
        return f"{self.instance.name}: sweep of {' and '.join(self.grid)}"

    @cached_property
    def places(self) -> list[dict[str, Label]]:
        return combinations({key: list(map(label, values)) for key, values in self.grid.items()})

    def anonymous(self) -> Self:
        """Values that are personal data give way to their positions."""
        grid: Grid = {}
        for key, values in self.grid.items():
            path = key_paths(self.instance.source.spec, key)[0]
            data = [paths_hidden(value, Path(), ()) for value in values]
            if any(without_people(value, path) != value for value in data):
                values = [f"{LEFT_OUT}value {number})" for number in range(1, len(values) + 1)]
            rows = rows_key(path)
            names_one = rows not in (None, ".".join(path))  # such as ownership.items.PAPER
            grid[f"{rows}.{LEFT_OUT}key {len(grid) + 1})" if names_one else key] = values
        return replace(super().anonymous(), grid=grid, instance=with_public_notes(self.instance))

    def plot(
        self,
        path: Path | str | None = None,
        *,
        y: str | Sequence[str] | None = None,
        x: str | None = None,
        method: str | None = None,
    ) -> Figure:
        """One panel for each column in `y`. With a column as `x`, the frontier between the two.

        With no options, a sweep of one `uncertainty` key draws the guarantee against the error.
        """
        figure = new_figure()
        self.draw(figure, [y] if isinstance(y, str) else y, x, method)
        return save_figure(figure, path, self.inputs)

    def draw(
        self, figure: Figure, y: Sequence[str] | None = None, x: str | None = None, method: str | None = None
    ) -> None:
        from milp_mech.studies import guarantee_curve
        from milp_mech.studies.curves import draw

        frame = self.to_frame(seconds=True, details=True)
        if not (y or x or method) and guarantee_curve.suits(self.grid, frame):
            guarantee_curve.draw(figure, self.instance, frame, next(iter(self.grid)))
            return
        if method is None and (len(self.grid) == 2 or x is not None):
            method = self.run.plan.lead
        columns = list(y or (["objective"] if x else self._usual_columns()))
        draw(figure, self.instance.name, frame, self.grid, columns, x, method)

    def _usual_columns(self) -> list[str]:
        """The objective, the figure that a swept limit holds, and the first of the family's figures."""
        limited = [f"{key.rpartition('.')[2]}_gap" for key in self.grid if key.startswith("design.max_gap.")]
        figures = dict.fromkeys(name for name in (*limited, *self.figures) if name in self.figures)
        return ["objective", *list(figures)[:3]]

    def text_blocks(self) -> list[Block]:
        """One line a point: the figures of the leading method, and the shares of the others."""
        lead, figures = self.run.plan.lead, ["objective", *self.figures]
        ran = (row["method"] for rows in self.run.rows for row in rows if row["status"] != NOT_APPLICABLE)
        rivals = [method for method in dict.fromkeys(ran) if method != OPTIMAL and self.run.plan.solves]
        lines: list[list[Cell]] = []
        for place, rows in zip(self.places[:_SHOWN_POINTS], self.run.rows, strict=False):
            by_method = {row["method"]: row for row in rows}
            row = by_method[lead]
            status = "breaks a limit" if row.get("violations") and lead != OPTIMAL else row["status"]
            shares = (share_and_loss(by_method.get(method, {})) for method in rivals)
            lines.append([*map(_exactly, place.values()), status, *map(row.get, figures), *shares])
        header = [*self.grid, "status", *(name.replace("_", " ") for name in figures), *rivals]
        opening = f"The figures are those of the {'optimum' if lead == OPTIMAL else 'given solution'}."
        if rivals:
            opening += " Under each method is its share of the optimum."
        if len(self.places) > _SHOWN_POINTS:
            opening += f" These are the first {_SHOWN_POINTS} points; the CSV has all {len(self.places):,}."
        notes = [f"Note: {note}" for note in self.instance.notes]
        return [opening, TextTable(header, lines), "\n".join([self.account("points"), *notes])]

    def recipe(self) -> Recipe:
        tables = tuple(self.run.points[0].tables)
        words = []
        for key, values in self.grid.items():
            listed = as_toml([paths_hidden(v, self.instance.source.folder, tables, key) for v in values])
            words += ["--vary", f"{key}={listed}"]
        return Recipe(
            "sweep",
            (self.instance,),
            (*words, *self.options()),
            solution=self.run.plan.solution,
            tables=tables,
            mentioned=self.grid,
            own_methods=tuple(self.run.plan.own),
        )


def _exactly(value: Label) -> Cell:
    """Neighbouring values of a key may agree in their first digits."""
    return f"{value:.8g}" if isinstance(value, float) else str(value)
