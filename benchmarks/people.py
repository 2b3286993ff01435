"""The game by person: generated applicants with their own costs."""

import itertools
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import milp_mech as mm
from benchmarks.harness import Measurement, Run, call, command
from benchmarks.people_cases import STEPS, applicants, lending
from milp_mech.subsidy.game.limits import deepest_discounts
from milp_mech.subsidy.game.play import unaided

PEOPLE, SEED, SAMPLE = 30_000, 1, 40


def run() -> Iterator[Measurement]:
    command("solve", "lender")  # so that the kernel is compiled
    yield _proved(command("solve", "lender", "--json", repeats=3), "`solve lender`", 5)
    with tempfile.TemporaryDirectory() as scratch:
        rows = str(Path(scratch, "people.csv"))
        applicants(PEOPLE, SEED).to_csv(rows, index=False)

        def saved(name: str, data: dict[str, Any]) -> Path:
            (path := Path(scratch, f"{name}.json")).write_text(json.dumps(data))
            return path

        def solved(spec: dict[str, Any]) -> Run:
            return command("solve", saved("instance", spec), "--json")

        yield _proved(solved(lending(rows)), "30,000 people, one discount, free terms", 20)
        yield _proved(
            solved(lending(rows, groups=5, offers="uniform")), "the same, one offer for five groups", 30
        )
        yield _proved(solved(lending(rows, budget=400_000)), "the same, one group, a budget that binds", 60)
        on_steps = lending(rows, actions=5, terms=STEPS)
        yield _proved(
            search := solved(on_steps), "30,000 people, five actions, three discounts, on steps", 60
        )
        yield _against_scoring_all(mm.load(on_steps), search.seconds)

        applicants(1_000_000, SEED).to_csv(rows, index=False)
        for actions, discount in ((2, {"pay_off": 100}), (5, {"pay_off": 100, "save": 40, "course": 130})):
            offer = saved("offer", {"region0": {"discount": discount, "floor": 50, "cap": 500}})
            scored = command("evaluate", saved("instance", lending(rows, actions)), offer)
            yield scored.against(f"`evaluate` on a million people, {actions} actions", 10)


def _proved(run: Run, name: str, seconds: float) -> Measurement:
    return run.against(name, seconds, right=run.json["status"] == "optimal")


def _against_scoring_all(instance: Any, seconds: float) -> Measurement:
    """The game scores a random sample of the offers, on the loaded instance."""
    terms, deepest = (
        instance.design.terms,
        dict(zip(instance.action_names, deepest_discounts(instance)[0], strict=True)),
    )
    discounts = [np.arange(0, deepest[name], step) for name, step in terms.discount_steps.items()]
    floors, caps = (np.arange(steps.least, steps.most + 1, steps.step) for steps in (terms.floor, terms.cap))
    offers = [each for each in itertools.product(*discounts, floors, caps) if each[-2] <= each[-1]]
    play, drawn = unaided(instance), np.random.default_rng(SEED).choice(offers, SAMPLE).tolist()
    sample = [
        mm.Offer(dict(zip(terms.discount_steps, rates, strict=True)), floor, cap)
        for *rates, floor, cap in drawn
    ]
    everything = call(lambda: [play.under((offer,)) for offer in sample])[0] / SAMPLE * len(offers)
    measured = f"{everything / seconds:.0f} times as fast as {everything:,.0f} s"
    return Measurement(
        f"the same, against scoring all {len(offers):,} offers",
        measured,
        "20 times",
        everything >= 20 * seconds,
    )
