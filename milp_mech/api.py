"""The functions that users call, for every family."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from milp_mech.core.comparison import OPTIMAL, Comparison, Entry, best_known, check_methods, run_heuristics
from milp_mech.core.errors import InputError, NotApplicable
from milp_mech.core.family import Heuristic
from milp_mech.core.files import replacing
from milp_mech.core.instance import Instance, Loadable, source_of
from milp_mech.core.result import Result
from milp_mech.core.saved import result_in
from milp_mech.core.settings import DEFAULT_TIME_LIMIT, Clock, Settings
from milp_mech.core.source import Problem, Source, read_document
from milp_mech.core.types import ConcreteModel
from milp_mech.families import family_of
from milp_mech.search.attached import attach, attached

Progress = Callable[[float | None, float | None], None]
Extension = Callable[[ConcreteModel], object]

_GRACE_SECONDS = 0.5
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


class _Origin(NamedTuple):
    instance: Instance  # of a model, as the user gave it


def load(instance: Loadable, overrides: Mapping[str, Any] | None = None) -> Instance:
    """Read and check a path, a bundled name or a dict. `overrides` sets dotted keys first."""
    if isinstance(instance, Instance) and not overrides:
        return instance
    source = source_of(instance).with_overrides(overrides or {})
    return family_of(source.problem).load(source)


def random_instance(problem: str, seed: int, **options: Any) -> Instance:
    """A generated instance. The same arguments give the same instance."""
    family = family_of(Problem.named(problem))
    return family.load(Source(family.random_spec(problem, seed, **options), f"{problem}-{seed}"))


def solve(
    instance: Loadable,
    *,
    gap: float | None = None,
    time_limit: float = DEFAULT_TIME_LIMIT,
    formulation: str | None = None,
    extend: Extension | None = None,
    progress: Progress = Settings.progress,
) -> Result:
    """The optimum, with its bound. `extend` adds rows to each Pyomo model that is solved."""
    settings = Settings(gap, formulation, extend, progress, Clock.lasting(time_limit))
    loaded = load(instance)
    family = family_of(loaded.problem)
    with settings.clock.catching_interrupts():
        return replace(Result.of(family, family.solve(loaded, settings)), extended=extend is not None)


def compare(
    instance: Loadable,
    methods: Mapping[str, Heuristic] | None = None,
    *,
    gap: float | None = None,
    time_limit: float = DEFAULT_TIME_LIMIT,
    formulation: str | None = None,
    progress: Progress = Settings.progress,
) -> Comparison:
    """The optimum beside the built-in heuristics and `methods`, which map an instance to a solution."""
    check_methods(methods)
    settings = Settings(gap, formulation, None, progress, Clock.lasting(time_limit))
    loaded = load(instance)
    family = family_of(loaded.problem)
    with settings.clock.catching_interrupts():
        start = time.perf_counter()
        sooner = replace(settings, clock=settings.clock.share(1 - family.appendix_share(loaded)))
        optimum = Result.of(family, family.solve(loaded, sooner))
        seconds = time.perf_counter() - start
        everyone = {**family.heuristics(loaded), **(methods or {})}
        # The optimum's instance has its rule fixed, so every method faces the same one.
        rivals, skipped = run_heuristics(family, optimum.instance, _interruptible(everyone, settings.clock))
        optimum = best_known(optimum, {name: entry.result for name, entry in rivals.items()})
        entries = {OPTIMAL: Entry(optimum, seconds), **rivals}
        results = {name: entry.result for name, entry in entries.items()}
        return Comparison(entries, skipped, family.appendix(loaded, results, settings))


def _interruptible(methods: Mapping[str, Heuristic], clock: Clock) -> dict[str, Heuristic]:
    """After Ctrl-C, quick heuristics still run, and the rest are skipped."""
    grace = Clock.lasting(_GRACE_SECONDS)

    def run(method: Heuristic, instance: Instance) -> Any:
        if clock.interrupted and grace.expired:
            raise NotApplicable("the run was interrupted before it began")
        return method(instance)

    return {name: partial(run, method) for name, method in methods.items()}


def evaluate(instance: Loadable, solution: Any) -> Result:
    """Score a solution without a solver: a Result, a result file, its JSON, or the family's own object."""
    loaded = load(instance)
    family = family_of(loaded.problem)
    if isinstance(solution, str | Path):
        path = Path(solution)
        if path.suffix.lower() not in _TABLE_SUFFIXES:
            solution = read_document(path)
        elif family.evaluates_tables:
            solution = path
        else:
            raise InputError(f"{path}: a table does not hold the whole solution; save the result as .json")
    if isinstance(solution, Result | Comparison):
        solution = (solution if isinstance(solution, Result) else solution.optimum).as_solution()
    if isinstance(solution, Mapping):
        solution = result_in(solution, loaded.problem)
    return Result.of(family, family.evaluate(loaded, solution))


def build_model(instance: Loadable, formulation: str | None = None) -> ConcreteModel:
    """A self-contained Pyomo MILP. Add rows to it, then pass it to `solve_model` or to any solver."""
    loaded = load(instance)
    settings = Settings(formulation=formulation, clock=Clock.lasting(DEFAULT_TIME_LIMIT))
    model = family_of(loaded.problem).build_model(loaded, settings)
    attach(model, _Origin(loaded))
    return model


def solve_model(
    model: ConcreteModel, *, gap: float | None = None, time_limit: float = DEFAULT_TIME_LIMIT
) -> Result:
    """Solve a model from `build_model` with HiGHS, and re-score its solution."""
    try:
        instance = attached(model, _Origin).instance
    except KeyError:
        raise InputError("model: must come from build_model") from None
    settings, family = Settings(gap, clock=Clock.lasting(time_limit)), family_of(instance.problem)
    with settings.clock.catching_interrupts():
        return replace(Result.of(family, family.solve_model(instance, model, settings)), extended=True)


def export(instance: Loadable, path: Path | str, formulation: str | None = None) -> None:
    """Write the model of `build_model` as an .lp or .mps file."""
    if Path(path).suffix not in (".lp", ".mps"):
        raise InputError(f"{path}: a model file must end in .lp or .mps")
    loaded = load(instance)
    with replacing(path, loaded.inputs) as draft:
        import pyomo.environ  # noqa: F401  (registers the writers)

        build_model(loaded, formulation).write(str(draft), io_options={"symbolic_solver_labels": True})
