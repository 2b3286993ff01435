"""Subsidy instances: `spec` writes a plain one, and `random_spec` draws an awkward one from a seed."""

from dataclasses import dataclass
from functools import partial

import numpy as np

import milp_mech as mm

UNIFORM = {"x": [0, 1], "cdf": [0, 1]}
LINEAR = {"x": [0, 1], "y": [0, 1]}
CONVEX = {"x": [0, 0.3, 0.6, 1], "y": [0.0, 0.1, 0.9, 1.0]}
# Two groups, of which the smaller pays a quarter more than costs of (5, 4).
DEARER = {"a": {"share": 4}, "b": {"costs": {"study": 6.25, "cheat": 5}}}
COST = "groups.all.costs.study"


def spec(threshold=0.6, costs=(6, 4), population=UNIFORM, likelihood=CONVEX, groups=None, **sections):
    """One attribute, which `study` improves and `cheat` games. Each of `groups` gives what it changes."""
    group = {"costs": dict(zip(("study", "cheat"), costs, strict=True)), "population": population}
    if likelihood is not None:
        group["likelihood"] = likelihood
    several = {name: {"share": 1, **group, **changes} for name, changes in (groups or {}).items()}
    return {
        "problem": "classification",
        "quality": [1.0],
        "rule": {"threshold": threshold},
        "actions": {"study": _action("study", [1.0]), "cheat": _action("cheat", [1.0])},
        "groups": several or {"all": group},
        **sections,
    }


def _action(name, effect):
    return {
        "kind": "gaming" if name.startswith("cheat") else "improvement",
        "effect": list(map(float, effect)),
    }


def simple(*args, **options):
    return mm.load(spec(*args, **options))


def with_groups(groups, **options):
    return simple(groups=groups, **options)


def regression(costs=(1.0, 0.5), budget=1.0, weights=1.0, agents=None, **options):
    """`spec` as a regression."""
    options |= {"rule": {"weights": [weights]}, "agents": {"budget": budget, **(agents or {})}}
    return spec(costs=costs, likelihood=None, problem="regression", **options)


def two_actions(**agents):
    """The setting of Theorem 4.4: the rule is right about quality, and gaming is cheaper than study."""
    return regression((0.8, 0.5), agents=agents, population={"points": [[0.2], [0.8]]}, noise_variance=0.1)


def four_types(names=("all",), **changes):
    """Groups that are all alike, and quick to solve."""
    population, curve = {"points": [0.3, 0.4, 0.45, 0.7]}, {"x": [0.3, 0.5], "y": [0.1, 0.9]}
    return spec(0.5, (5, 4), population, curve, dict.fromkeys(names, changes), attributes=["score"])


def on_rows(file):
    """For a table like `people`."""
    return four_types(population={"file": file}, likelihood={"fit": "repaid"})


def random_spec(seed, problem="classification", **options):
    """The options are the fields of `_Draw`, and any other is a key of `design`.

    Tests name seeds for what their instances hold, so a new option must draw nothing unless it is set.
    """
    fields = {name: options.pop(name) for name in _Draw.__annotations__ if name in options}
    draw = _Draw(np.random.default_rng(seed), **fields)
    sections = draw.classification() if problem == "classification" else draw.regression()
    return {"problem": problem, "design": options, **sections}


def random_instance(seed, problem="classification", **options):
    return mm.load(random_spec(seed, problem, **options))


tangled_spec = partial(random_spec, tangled=True, density=False, types=12, power=1, ties="recommended")


def _either(given, drawn):
    return drawn if given is None else given


@dataclass
class _Draw:
    """What is left at None is drawn, except that regression then has linear costs and takes advice."""

    rng: np.random.Generator
    groups: int = 1
    improvements: int = 1
    power: int | None = None
    ties: str | None = None
    round_numbers: bool | None = None  # so that scores and returns often tie; False rules that out

    # The rest are for classification.
    attributes: int | None = None
    density: bool | None = None  # or else atoms
    types: int | None = None  # the number of atoms
    near: bool = False  # atoms lie near the threshold, and so does the curve's rise
    curve: str | None = None  # "rising", "wavy", "step" or "convex"
    steps: bool = False  # the curve jumps between two slopes
    gaming: str | None = None  # "present" or "cheapest"
    stakes: bool = False  # each kind of decision has its payoff
    tangled: bool = False  # see `tangled_actions`

    def classification(self):
        rng = self.rng
        effects, weights, quality, costs = self.tangled_actions() if self.tangled else self.axis_actions()
        threshold = round(rng.uniform(0.4, 0.9), 2) if self.tangled else float(rng.choice([0.4, 0.5, 0.6]))
        agents = {
            "cost_power": _either(self.power, int(rng.choice([1, 1, 2]))),
            "ties": _either(self.ties, str(rng.choice(["recommended", "most-improving"]))),
        }
        groups = {
            f"group{g}": {
                "share": 1 + g,
                "costs": costs(),
                "population": self.population(len(weights), threshold),
                "likelihood": self.likelihood(threshold),
            }
            for g in range(self.groups)
        }
        if self.tangled:
            agents["reward"] = float(rng.choice([1.0, 0.6, 2.0]))
        return {
            "quality": quality,
            "rule": {"weights": weights, "threshold": threshold},
            "agents": agents,
            "payoffs": self.payoffs() if self.stakes or (self.tangled and rng.random() < 0.5) else {},
            "actions": {name: _action(name, effect) for name, effect in effects.items()},
            "groups": groups,
        }

    def axis_actions(self):
        """Each action moves one attribute. Now and then gaming is missing, ties with study or loses to it.

        Gives the effects, the rule's weights, those of quality, and a function that draws a group's costs.
        """
        rng = self.rng
        attributes = _either(self.attributes, int(rng.choice([1, 1, 2])))
        axes = np.eye(attributes)
        studies = {f"study{j}": axes[j % attributes] for j in range(self.improvements)}
        if self.round_numbers is False:
            studies = {name: effect * rng.uniform(0.7, 1.3) for name, effect in studies.items()}
        effects = studies | ({"cheat": axes[0]} if rng.random() < 0.92 or self.gaming else {})

        def premium():
            if self.gaming == "cheapest":
                return rng.uniform(0.1, 2)
            premiums = [0, -0.5, 0.2, 0.5, 1, 2, 3 * rng.random()]
            return float(rng.choice(premiums, p=[0.06, 0.08, 0.2, 0.2, 0.2, 0.06, 0.2]))

        def costs():
            extra = {name: premium() for name in studies}
            base = float(rng.choice([4, 4, 3, 5])) / attributes
            return {name: base + extra.get(name, 0) / attributes for name in effects}

        same = costs() if rng.random() < 0.5 else None
        quality = [1.0] if attributes == 1 else [0.8, float(rng.choice([0.2, 0.5, -0.1]))]
        return effects, [1 / attributes] * attributes, quality, same.copy if same else costs

    def tangled_actions(self):
        """Up to three improvements and two ways to game, with tied returns, idle actions and harmful ones."""
        rng = self.rng
        weights = [1.0] if self.density else [0.6, 0.4, 0.0]
        quality = rng.choice([1.0, 0.7, -0.5] if self.density else [0.5, 0.3, 0.8, -0.3], len(weights))
        names = [f"study{j}" for j in range(rng.integers(1, 4))]
        names += [f"cheat{j}" for j in range(rng.integers(0, 3))]
        effects = rng.choice([0.5, 1.0, 1.5], (len(names), len(weights)))
        if not self.density and len(names) > 1 and rng.random() < 0.4:
            effects[0, :2] = 0  # adds nothing to the score

        def costs():
            drawn = rng.uniform(2, 8, len(names))
            if rng.random() < 0.3 and (effects[-2:] @ weights).all():
                drawn[-2:] = 3 * effects[-2:] @ weights
            return dict(zip(names, drawn.tolist(), strict=True))

        return dict(zip(names, effects, strict=True)), weights, quality.tolist(), costs

    def population(self, attributes, threshold):
        """A density may have empty stretches, and an atom at its lower end."""
        rng = self.rng
        if attributes == 1 and _either(self.density, rng.random() < 0.5):
            x = np.unique([0, *rng.random(rng.integers(3, 9)).round(2), 1])
            mass = rng.random(len(x)) * (rng.random(len(x)) < 0.85)
            mass[0] *= rng.random() < 0.4
            mass[-1] += 0.05
            return {"x": x.tolist(), "cdf": np.cumsum(mass).tolist()}
        points = rng.random((_either(self.types, rng.integers(2, 12)), attributes))
        points = threshold - 0.35 + 0.4 * points if self.near else points * (1 if self.tangled else 0.7)
        if _either(self.round_numbers, rng.random() < 0.5):
            points = np.round(points * 20) / 20
        return {"points": points.tolist(), "weights": (0.2 + rng.random(len(points))).tolist()}

    def likelihood(self, threshold):
        rng = self.rng
        kind = _either(self.curve, rng.choice(["rising", "rising", "wavy", "step"]))
        steps = self.steps or (self.tangled and kind == "step")
        if kind == "step" and not (steps or self.near):
            return {"curve": "step", "at": float(rng.choice([0.4, 0.5, 0.55]))}
        if kind == "convex":
            x = np.linspace(0, 1, 6)
            return {
                "x": (x * threshold * rng.uniform(1, 1.6)).tolist(),
                "y": (x ** rng.uniform(1, 5)).tolist(),
            }
        if self.near:
            x = threshold + np.sort(rng.uniform(-0.3, 0.2, 4))
            y = rng.random(4) if kind == "wavy" else np.array([0, 0.15, 0.9, 1])
        else:
            x = np.unique(rng.random(rng.integers(3, 7)).round(2)) * (1.5 if self.tangled else 1)
            y = rng.random(len(x))
        if steps:
            x[len(x) // 2] = x[len(x) // 2 - 1]
        return {"x": x.tolist(), "y": (y if kind == "wavy" else np.sort(y)).tolist()}

    def payoffs(self):
        decisions = ["true_positive", "false_positive", "true_negative", "false_negative"]
        return dict(zip(decisions, (self.rng.random(4) * [3, -3, 1, -1]).tolist(), strict=True))

    def regression(self):
        rng, power = self.rng, self.power or 1

        def draw(low, high, size):
            numbers = rng.uniform(low, high, size)
            return (np.ceil(2 * numbers) / 2 if self.round_numbers else numbers).tolist()

        names = [f"study{j}" for j in range(self.improvements)]
        if rng.random() < 0.9 or not names:
            names.append("cheat")
        agents = {"cost_power": power, "ties": self.ties or "recommended"}
        if power == 1 or rng.random() < 0.5:
            agents["budget"] = draw(0.3, 2, 1)[0]
        count = len(names)
        effects = np.eye(2)[rng.integers(2, size=count)] if self.round_numbers else draw(0, 1, (count, 2))
        return {
            "quality": draw(-0.2, 1.5, 2),
            "noise_variance": 0.1,
            "rule": {"weights": draw(0.3, 1.5, 2)},
            "agents": agents,
            "actions": {name: _action(name, effect) for name, effect in zip(names, effects, strict=True)},
            "groups": {
                f"group{g}": {
                    "share": rng.uniform(0.5, 2),
                    "costs": {name: draw(0.2, 0.9 if name == "cheat" else 1.4, 1)[0] for name in names},
                    "population": {"points": draw(0, 3, (4, 2))},
                }
                for g in range(self.groups)
            },
        }


def random_offer(rng, instance, group, ties=True):
    """Discounts on any improvements, some of them exactly the minimum effective one."""
    costs, score = group.costs, instance.score_effects
    rates = costs * rng.uniform(0.1, 0.8, len(costs)) * (rng.random(len(costs)) < 0.8)
    least = costs - score / (score / costs).max()
    tied = (rng.random(len(costs)) < 0.3 * ties) & (least > 1e-6) & (score > 0)
    floor, cap = np.sort(rng.uniform(0, 1, 2)) * instance.reward
    floor, cap = [(floor, cap), (0, cap), (floor, np.inf), (cap, cap)][rng.integers(4)]
    return mm.Offer.from_rates(instance, np.where(tied, least, rates) * instance.improves, floor, cap)
