"""Small instances that are played by person, drawn from a seed, with a switch for each key."""

from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

WEIGHTS = {"arrears": -0.5, "savings": 0.5, "trained": 1.0, "time": 0.0}
THRESHOLD = 1.0
CURVES = (
    {"x": [-2, 0, 1, 3], "y": [0.05, 0.3, 0.85, 1.0]},
    {"x": [-2, 0.5, 0.5, 3], "y": [0.1, 0.3, 0.8, 0.95]},
    {"x": [-2, -0.5, 0.5, 1.5, 3], "y": [0.1, 0.6, 0.4, 0.95, 0.8]},
)


@dataclass(frozen=True)
class Switches:
    """With none set, the instance is one of the paper's game."""

    people: int = 12  # in each group
    groups: int = 1
    improvements: int = 1  # up to 3, besides `rest`, and `course` where it is whole
    power: int = 1
    ties: str = "most-improving"
    aware: float = 1.0
    # Columns
    costs: bool = False
    reward: bool = False
    payoffs: bool = False
    effects: bool = False
    spreads: bool = False  # of the cost of `study`, and of the reward unless it is a column
    group_values: bool = False  # the last group has its own reward and payoffs
    limits: bool = False
    ranges: bool = False  # `study` and `cheat` share one, as do `pay_off` and `course`
    relief: bool = False  # ranges too: `study` takes time, and `rest` gives it back
    idle: bool = False  # `rest` improves, and adds nothing to the score
    fixed: bool = False
    whole: bool = False
    ineligible: bool = False  # the last of several groups
    pays_cap: bool = False
    round: bool = False  # so that exact ties are common


def by_person_spec(seed, design=None, **switches):
    """The options are the fields of `Switches`."""
    return _Draw(np.random.default_rng(seed), Switches(**switches)).spec(design or {})


def mixed_switches(seed, **given):
    """Those that are not given are drawn. One at least makes the instance go by person."""
    rng = np.random.default_rng([seed, 1])
    drawn = {field.name: bool(rng.random() < 0.45) for field in fields(Switches) if field.type is bool}
    drawn["costs"] |= not (drawn["limits"] or drawn["fixed"] or drawn["whole"])
    drawn["ties"] = str(rng.choice(["recommended", "most-improving"]))
    drawn["aware"] = float(rng.choice([1, 1, 0.75]))
    counts = {"groups": [1, 1, 2], "improvements": [1, 2, 3], "power": [1, 1, 2]}
    return drawn | {name: int(rng.choice(among)) for name, among in counts.items()} | given


def mixed_spec(seed, design=None, **given):
    return by_person_spec(seed, design, **mixed_switches(seed, **given))


def density_spec(seed, **switches):
    """One attribute with a density. It knows `spreads`, `limits`, `ranges`, `fixed`, `whole` and `power`."""
    return _Draw(np.random.default_rng(seed), Switches(**switches)).density()


def drawn_offer(seed, spec):
    """Discounts of up to 1.5, which is below every cost, and at times a floor or a cap. Most are round."""
    rng = np.random.default_rng([seed, 2])
    draw = _Draw(rng, Switches(round=rng.random() < 0.6))
    names = [name for name, action in spec["actions"].items() if action["kind"] == "improvement"]
    discount = {name: draw.number(0.5, 1.5) for name in names if name == "study" or rng.random() < 0.7}
    power = spec["agents"]["cost_power"]
    floor = draw.number(0.5, 2) ** power * (rng.random() < 0.5)
    cap = floor + draw.number(0 if floor else 0.5, 2) ** power if rng.random() < 0.6 else None
    return {"discount": discount, "floor": floor, "cap": cap}


class _Draw:
    def __init__(self, rng, switches):
        self.rng, self.on, self.columns = rng, switches, {}

    def number(self, low, high, size=None):
        if self.on.round:
            return self.rng.integers(2 * low, 2 * high + 1, size) / 2
        return self.rng.uniform(low, high, size)

    def column(self, name, low, high):
        self.columns[name] = self.number(low, high, self.on.people * self.on.groups)
        return {"column": name}

    def value(self, name, low, high, by_column):
        return self.column(name, low, high) if by_column else float(self.number(low, high))

    def spread(self, low, high, power=1):
        return {"values": (self.number(low, high, 2) ** power).tolist(), "weights": [0.25, 0.75]}

    def reward(self):
        if self.on.reward:
            column = self.column("need", 3, 7)
            self.columns["need"] **= self.on.power
            return column
        return self.spread(3, 7, self.on.power) if self.on.spreads else self.number(3, 7) ** self.on.power

    def payoffs(self):
        scale = 5.0 ** (self.on.power - 1)
        if not self.on.payoffs:
            return {"true_positive": 8 * scale, "false_positive": -12 * scale, "true_negative": 0}
        return {
            "true_positive": self.column("profit", 4, 12) | {"scale": scale},
            "false_positive": self.column("loss", 6, 18) | {"scale": -scale},
            "true_negative": scale,
            "false_negative": {"column": "profit", "scale": -0.25 * scale},
        }

    def actions(self):
        on, rng = self.on, self.rng
        effects = {
            "study": {"savings": self.value("talent", 0.5, 1.5, True) if on.effects else 1.0},
            "cheat": {"savings": 1.0},
            "pay_off": {"arrears": -1.0},
            "course": {"trained": 1.0, "arrears": -0.5 * on.ranges},
            "rest": {"time": 1.0},
        }
        effects["study"]["time"] = -1.0 * on.relief
        used = {"pay_off": on.improvements > 1, "course": on.improvements > 2 or on.whole}
        used["rest"] = on.idle or on.relief
        actions = {}
        for name in (name for name in effects if used.get(name, True)):
            action = {"kind": "gaming" if name == "cheat" else "improvement", "effect": effects[name]}
            if on.limits and (name == "cheat" or rng.random() < 0.6):
                by_column = rng.random() < 0.5
                action["limit"] = self.value(f"most_{name}", 0 if by_column else 0.5, 2, by_column)
            if on.fixed and (name == "study" or rng.random() < 0.5):
                action["fixed_cost"] = self.value(f"start_{name}", 0.5, 1.5, rng.random() < 0.5)
            if on.whole and (name == "course" or (name != "study" and rng.random() < 0.2)):
                action |= {"whole": True, "limit": int(rng.integers(1, 4))}
            actions[name] = action
        return actions

    def costs(self, names):
        spans = {name: {"cheat": (2, 3), "course": (3, 7)}.get(name, (2, 4)) for name in names}
        costs = {name: self.value(f"cost_{name}", *spans[name], self.on.costs) for name in names}
        return costs | ({"study": self.spread(2, 4)} if self.on.spreads else {})

    def density(self):
        on, names = self.on, ["study", "cheat", *["course"] * self.on.whole]
        kinds = {"study": "improvement", "cheat": "gaming", "course": "improvement"}
        actions = {name: {"kind": kinds[name], "effect": {"savings": 0.5}} for name in names}
        actions["cheat"] |= {"limit": self.number(0.5, 1.5)} if on.limits else {}
        actions["study"] |= {"fixed_cost": self.number(0.5, 1)} if on.fixed else {}
        if on.whole:
            actions["course"] |= {"whole": True, "limit": 2, "effect": {"savings": 0.75}}
        population = {"x": [-1, 0, 0.5, 2], "cdf": np.cumsum(self.rng.random(4) + 0.1).tolist()}
        group = {"costs": self.costs(names), "population": population}
        return {
            "problem": "classification",
            "attributes": ["savings"],
            "quality": {"savings": 0.75},
            "rule": {"weights": {"savings": 1.0}, "threshold": THRESHOLD},
            "agents": {"reward": self.reward(), "cost_power": on.power, "ties": on.ties},
            "payoffs": self.payoffs(),
            "ranges": {"savings": {"max": 2}} if on.ranges else "none",
            "actions": actions,
            "groups": {"group0": group | {"likelihood": CURVES[self.rng.integers(len(CURVES))]}},
        }

    def spec(self, design):
        on, rng = self.on, self.rng
        for name, top in {"arrears": 2, "savings": 3, "time": 1}.items():
            self.column(name, 0, top)
        self.columns["trained"] = 1.0 * (rng.random(on.people * on.groups) < 0.2)
        actions, curve = self.actions(), CURVES[rng.integers(len(CURVES))]
        groups = {f"group{g}": {"costs": self.costs(actions), "likelihood": curve} for g in range(on.groups)}
        last = groups[f"group{on.groups - 1}"]
        if on.group_values:
            payoffs = {"true_positive": 10, "false_positive": -9, "true_negative": 1, "false_negative": -1}
            last |= {"reward": float(self.number(3, 7) ** on.power), "payoffs": payoffs}
        if on.ineligible and on.groups > 1:
            last["eligible"] = False
        agents = {"reward": self.reward(), "cost_power": on.power, "ties": on.ties}
        ranges = {"arrears": {"min": 0}, "trained": {"max": 2}, "time": {"min": 0}}
        ranges |= {"savings": {"max": 3}} if on.ranges else {}
        spec = {
            "problem": "classification",
            "attributes": list(WEIGHTS),
            "quality": {"arrears": -0.5, "savings": float(self.number(0.5, 1)), "trained": 1.0, "time": 0.25},
            "rule": {"weights": WEIGHTS, "threshold": THRESHOLD},
            "agents": agents | ({"aware": on.aware} if on.aware < 1 else {}),
            "payoffs": self.payoffs(),
            "ranges": ranges if on.ranges or on.relief else "none",
            "actions": actions,
            "groups": groups,
            "design": design
            | ({"terms": {"over_cap": "cap", **design.get("terms", {})}} if on.pays_cap else {}),
        }
        rows = pd.DataFrame(self.columns | {"group": np.repeat(np.arange(on.groups), on.people)})
        for g, group in enumerate(groups.values()):
            group["population"] = {"file": rows, "where": {"group": g}}
        return spec
