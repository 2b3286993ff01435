"""Peer review: the partition against the textbook model, and the chair's commands from small to huge."""

import json
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyomo.core as pyo

import milp_mech as mm
from benchmarks.harness import DATA, Measurement, Run, call, command
from milp_mech.core.settings import Clock
from milp_mech.review.data import Items, holders_of
from milp_mech.review.reading.generate import generate_ownership, generate_scores
from milp_mech.search import highs

ICLR = DATA / "iclr"
TEXTBOOK_SECONDS = 45


def run() -> Iterator[Measurement]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if ICLR.is_dir():
            yield from _against_textbook()
            yield from _iclr_commands(folder)
        yield _crowded_paper(folder)
        yield _huge_conference(folder)
    yield _tangled()


def textbook(candidates: Sequence[Items], papers: int) -> highs.SolverAnswer:
    """Assign items to candidates, and give each candidate one size, for w(l) = l^2."""
    holders, blocks = holders_of(candidates), range(len(candidates))
    sizes = [range(1, len(items) + 1) for items in candidates]
    model = pyo.ConcreteModel()
    model.assign = pyo.Var([(c, i) for c in blocks for i in candidates[c]], domain=pyo.Binary)
    model.has_size = pyo.Var([(c, size) for c in blocks for size in sizes[c]], domain=pyo.Binary)
    model.once = pyo.Constraint(list(holders), rule=lambda m, i: sum(m.assign[c, i] for c in holders[i]) == 1)
    model.one_size = pyo.Constraint(blocks, rule=lambda m, c: sum(m.has_size[c, s] for s in sizes[c]) <= 1)
    model.fill = pyo.Constraint(
        blocks,
        rule=lambda m, c: (
            sum(m.assign[c, i] for i in candidates[c]) == sum(s * m.has_size[c, s] for s in sizes[c])
        ),
    )
    wellness = papers - len(holders) + sum(size**2 * chosen for (_, size), chosen in model.has_size.items())
    model.objective = pyo.Objective(expr=wellness, sense=pyo.maximize)
    return highs.solve(model, Clock.lasting(TEXTBOOK_SECONDS), gap=0.5)


def _against_textbook() -> Iterator[Measurement]:
    for year in ("2021", "2022", "2023"):
        instance = mm.load({"problem": "partition", "ownership": {"file": ICLR / year / "ownership.csv"}})
        ours, result = call(lambda instance=instance: mm.solve(instance), repeats=5)
        theirs, answer = call(lambda i=instance: textbook(i.candidates, len(i.ownership.items)))
        finished = answer.status == "optimal"
        right = result.status == "optimal" and (not finished or answer.objective == result.objective)
        yield Measurement(
            f"ICLR {year}: against the textbook model, from the same candidates",
            f"{ours:.3f} s against {'' if finished else 'over '}{theirs:.1f} s: {theirs / ours:.0f} times",
            "50 times",
            right and theirs >= 50 * ours,
        )


def _iclr_commands(folder: Path) -> Iterator[Measurement]:
    for year, min_owners, seconds in (("2021", 1, 2), ("2023", 1, 2), ("2023", 2, 2), ("pooled", 1, 4)):
        instance = _saved(folder, {"file": str(ICLR / year / "ownership.csv")}, min_owners)
        solved = command("solve", instance, "--json", repeats=3)
        name = f"solve ICLR {year}, min_owners = {min_owners}"
        yield solved.against(name, seconds, right=solved.json["status"] == "optimal")


def _crowded_paper(folder: Path) -> Measurement:
    items = defaultdict(list)
    for item, owner in generate_ownership(5000, 0):
        items[item].append(owner)
    authors = list(dict.fromkeys(owner for owners in items.values() for owner in owners))
    items["crowded"] = authors[:500]
    solved = command("solve", _saved(folder, {"items": items}, 3), "--json")
    name = "solve 5,000 papers and one with 500 authors, min_owners = 3"
    return solved.against(name, 2, right=solved.json["status"] == "optimal")


def _huge_conference(folder: Path) -> Measurement:
    """Three in ten authors rank all their papers, whether or not they were asked."""
    rng = np.random.default_rng(0)
    ownership = pd.DataFrame(generate_ownership(100_000, 0), columns=["item", "owner"])
    scores = pd.DataFrame({"item": ownership["item"].unique(), "score": generate_scores(100_000, rng)})
    owners = ownership["owner"].unique()
    rankings = ownership[ownership["owner"].isin(owners[rng.random(len(owners)) < 0.3])]
    rankings = rankings.assign(rank=rng.integers(1, 30, len(rankings)))
    files = {name: folder / f"{name}.csv" for name in ("ownership", "scores", "rankings", "adjusted")}
    for name, frame in (("ownership", ownership), ("scores", scores), ("rankings", rankings)):
        frame.to_csv(files[name], index=False)
    blocks = folder / "blocks.json"
    compared = command("compare", _saved(folder, {"file": str(files["ownership"])}), "--output", blocks)
    calibrated = command(
        "calibrate",
        blocks,
        "--scores",
        files["scores"],
        "--rankings",
        files["rankings"],
        "--incomplete",
        "pool",
        "--output",
        files["adjusted"],
    )
    status = json.loads(blocks.read_text())["methods"]["optimal"]["status"]
    both = Run(compared.seconds + calibrated.seconds, max(compared.megabytes, calibrated.megabytes), "")
    right = len(pd.read_csv(files["adjusted"])) == len(scores)
    return both.against(f"100,000 papers: compare ({status}), then calibrate", 30, right=right)


def _tangled() -> Measurement:
    """With no labs and no private papers, the reductions have nothing to work on."""
    authors = np.random.default_rng(0).integers(3000, size=(3000, 4))
    items = {f"p{paper}": [f"a{owner}" for owner in owners] for paper, owners in enumerate(authors)}
    comparison = mm.compare({"problem": "partition", "ownership": {"items": items}}, time_limit=5)
    best, greedy = comparison.optimum, comparison["greedy"]
    measured = f"{best.objective / best.bound:.1%} of the bound; greedy {greedy.objective / best.bound:.1%}"
    return Measurement("3,000 papers with authors drawn uniformly, stopped at 5 s", measured)


def _saved(folder: Path, ownership: Mapping[str, object], min_owners: int = 1) -> Path:
    path = folder / "instance.json"
    path.write_text(json.dumps({"problem": "partition", "min_owners": min_owners, "ownership": ownership}))
    return path
