"""One person's best response, from the instance as written and by methods that the game does not use."""

from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

MOST_UNITS = 50.0  # no reward buys as many
EXACT = {"mip_rel_gap": 0, "mip_abs_gap": 0, "mip_feasibility_tolerance": 1e-9, "presolve": False}
DECISIONS = "true_positive", "false_positive", "true_negative", "false_negative"


@dataclass
class Person:
    mass: float
    score: float
    quality: float
    reward: float
    payoffs: np.ndarray
    cost: np.ndarray
    fixed: np.ndarray
    limit: np.ndarray
    whole: np.ndarray
    gain: np.ndarray
    rows: np.ndarray  # rows @ units <= room. The first is the threshold's
    room: np.ndarray
    power: int
    pays_cap: bool
    curve: dict

    def label(self, gain=0.0):
        return np.interp(self.quality + gain + 1e-11, self.curve["x"], self.curve["y"])

    def payoff(self, accepted, gain=0.0):
        positive, negative = self.payoffs[[0, 1] if accepted else [3, 2]]
        return negative + (positive - negative) * self.label(gain)


def persons(spec, name):
    group, names, actions = spec["groups"][name], spec["attributes"], spec["actions"].values()
    table = group["population"]["file"]
    table = table[table["group"] == group["population"]["where"]["group"]]
    weights, theta = (
        np.array([each[k] for k in names]) for each in (spec["rule"]["weights"], spec["quality"])
    )
    ranges = {} if spec["ranges"] == "none" else spec["ranges"]
    spread = [group.get("reward", spec["agents"]["reward"]), *(group["costs"][k] for k in spec["actions"])]
    draws = [
        list(zip(x["values"], x["weights"], strict=True))
        if isinstance(x, dict) and "values" in x
        else [(x, 1)]
        for x in spread
    ]
    for row, drawn in product(table.to_dict("records"), product(*draws)):

        def own(values, row=row):
            return np.array(
                [row[x["column"]] * x.get("scale", 1) if isinstance(x, dict) else x for x in values], float
            )

        x, prices = own({"column": k} for k in names), own(value for value, _ in drawn)
        effects = np.array([own(action["effect"].get(k, 0) for k in names) for action in actions]).T
        rows = [(-weights @ effects, weights @ x - spec["rule"]["threshold"])]
        for k, ends in ((names.index(k), ends) for k, ends in ranges.items()):
            rows += [(-effects[k], x[k] - ends["min"])] if "min" in ends else []
            rows += [(effects[k], ends["max"] - x[k])] if "max" in ends else []
        yield Person(
            mass=np.prod([weight for _, weight in drawn]) / len(table),
            score=weights @ x,
            quality=theta @ x,
            reward=prices[0],
            payoffs=own(group.get("payoffs", spec["payoffs"]).get(k, 0) for k in DECISIONS),
            cost=prices[1:],
            fixed=own(action.get("fixed_cost", 0) for action in actions),
            limit=own(action.get("limit", MOST_UNITS) for action in actions),
            whole=np.array([action.get("whole", False) for action in actions]),
            gain=theta @ effects * [action["kind"] == "improvement" for action in actions],
            rows=np.array([row for row, _ in rows]),
            room=np.array([room for _, room in rows]),
            power=spec["agents"]["cost_power"],
            pays_cap=spec["design"].get("terms", {}).get("over_cap") == "cap",
            curve=group["likelihood"],
        )


def terms(spec, offer):
    discount = np.array([offer["discount"].get(name, 0.0) for name in spec["actions"]])
    return discount, offer.get("floor", 0.0), np.inf if offer.get("cap") is None else offer["cap"]


def by_milp(person, discount, floor, cap):
    """The cost, gain and payment under linear costs, or None."""
    count = len(discount)
    none = np.zeros(count)  # the variables are the units, and whether any are bought
    amount, gain = np.r_[discount, none], np.r_[person.gain, none]
    shared = [
        LinearConstraint(np.c_[person.rows, 0 * person.rows], ub=person.room),
        LinearConstraint(np.c_[np.eye(count), -np.diag(person.limit)], ub=0),
    ]
    # Each rule of payment: the range of amounts, the share of the amount that is paid, and a lump sum.
    rules = [(0, np.inf, 0, 0), (floor, cap, 1, 0)]
    rules += [(cap, np.inf, 0, cap)] if person.pays_cap and cap < np.inf else []
    live = [
        (
            [*shared, LinearConstraint(amount, low, high)],
            [(np.r_[person.cost, person.fixed] - share * amount, -lump), (-gain, 0), (share * amount, lump)],
        )
        for low, high, share, lump in rules
    ]
    kinds = {"integrality": np.r_[person.whole, none + 1], "bounds": Bounds(0, np.r_[person.limit, none + 1])}
    found = []
    for stage, slack in enumerate((1e-8, 1e-7, 0)):
        solved = [milp(aims[stage][0], constraints=rows, options=dict(EXACT), **kinds) for rows, aims in live]
        values = [
            x.fun + aims[stage][1] if x.success else np.inf for x, (_, aims) in zip(solved, live, strict=True)
        ]
        found.append(min(values))
        if found[0] > person.reward + 1e-7:
            return None
        live = [
            ([*rows, LinearConstraint(aims[stage][0], ub=value - aims[stage][1] + slack)], aims)
            for (rows, aims), value in zip(live, values, strict=True)
            if value <= found[-1] + 1e-5
        ]
    return found[0], -found[1], found[2]


def priced(person, units, discount, floor, cap):
    """The cost, gain and payment of bundles, which have one row each."""
    full = (units @ person.cost) ** person.power
    amount = full - (units @ (person.cost - discount)) ** person.power
    paid = np.where(amount > cap + 1e-10, cap if person.pays_cap else 0, amount * (amount >= floor - 1e-10))
    return full - paid + (units > 1e-11) @ person.fixed, units @ person.gain, paid * (paid > 1e-10)


def bundles(person, discount, floor, cap):
    """All corners, and all places between two of them where the amount is the floor or the cap."""
    free, eye = np.flatnonzero(~person.whole), np.eye(len(discount))
    rows = np.vstack([person.rows, -eye[free], eye[free]])
    room = np.r_[person.room, 0 * free, person.limit[free]]
    tight = np.array(list(combinations(range(len(rows)), len(free))))
    tight = tight[np.abs(np.linalg.det(rows[:, free][tight])) > 1e-9]
    found = []
    for levels in product(*(range(int(most) + 1) for most in person.limit[person.whole])):
        corners = np.zeros((len(tight), len(discount)))
        corners[:, person.whole] = levels
        left = (room - rows @ corners[0])[tight]
        corners[:, free] = np.linalg.solve(rows[:, free][tight], left[..., None])[..., 0]
        corners = corners[(corners @ rows.T <= room + 1e-11).all(axis=1)]
        corners = corners[np.unique(corners.round(9), axis=0, return_index=True)[1]]
        first, second = (corners[k] for k in np.triu_indices(len(corners), 1))
        mixes = np.array([first, (first + second) / 2, second])
        at = (mixes @ person.cost) ** person.power - (mixes @ (person.cost - discount)) ** person.power
        a, b = 2 * (at[0] + at[2] - 2 * at[1]) * (person.power - 1), 4 * at[1] - 3 * at[0] - at[2]
        found.append(corners)
        for level, sign in product({floor, cap} - {0, np.inf}, (1, -1)):
            with np.errstate(all="ignore"):
                t = 2 * (level - at[0]) / (b + sign * np.sqrt(b**2 - 4 * a * (at[0] - level)))
            inside = (t > 0) & (t < 1)
            found.append(first[inside] + t[inside, None] * (second - first)[inside])
    return np.vstack(found)


def cheapest(person, *offer):
    """The bundles that tie for the least cost, if that is at most the reward."""
    units = bundles(person, *offer)
    cost = priced(person, units, *offer)[0]
    return units[cost <= cost.min(initial=person.reward) + 1e-9]


def by_corners(person, *offer):
    """As `by_milp`, for either power."""
    cost, gain, paid = priced(person, cheapest(person, *offer), *offer)
    return (cost.min(), gain.max(), paid[gain >= gain.max() - 1e-9].min()) if len(cost) else None
