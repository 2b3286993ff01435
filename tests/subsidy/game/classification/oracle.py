"""The classification game, one agent at a time, with scipy's solvers and none of the package's logic."""

import numpy as np
from scipy.optimize import linprog

SLACK = 1e-10


def linear_response(instance, group, offer, distance):
    """(cost, quality gain, subsidy) of the most improving best response, or None for an agent who stays."""
    rates, costs = offer.rates(instance), group.costs
    score, quality = instance.score_effects, instance.quality_effects
    regimes = [(costs, 0 * rates, [-score], [-distance])]
    if rates.any():
        rows, limits = [-score, -rates, rates], [-distance, -offer.floor, min(offer.ceiling, 1e6)]
        regimes.append((costs - rates, rates, rows, limits))
    solved = [
        (linprog(price, rows, limits), price, paid, rows, limits) for price, paid, rows, limits in regimes
    ]
    least = min((first.fun for first, *_ in solved if first.status == 0), default=np.inf)
    if least > instance.reward + SLACK:
        return None
    found = []
    for first, price, paid, rows, limits in solved:
        if first.status == 0 and first.fun <= least + SLACK:
            # A small weight on the subsidy breaks the ties that quality leaves.
            units = linprog(1e-5 * paid - quality, [*rows, price], [*limits, first.fun + SLACK]).x
            amount = rates @ units
            qualifies = offer.floor - 1e-7 <= amount <= offer.ceiling + 1e-7
            found.append((least, quality @ units, amount * qualifies))
    return max(found, key=lambda response: response[1] - 1e-5 * response[2])


def squared_response(instance, group, offer, distance):
    """The same for squared costs without ties, by a dense search over mixes of two actions.

    Along one direction the cost and the subsidy both grow with the square of the length, so the best length
    is the least that reaches the threshold, or the floor.
    """
    rates, costs, count = offer.rates(instance), group.costs, len(group.costs)
    best = (np.inf, 0.0, 0.0)
    for i in range(count):
        for j in range(i + 1):
            low, high = 0.0, 1.0
            for _ in range(4):
                mix = np.linspace(low, high, 801)
                direction = np.outer(mix, np.eye(count)[i]) + np.outer(1 - mix, np.eye(count)[j])
                gross, net = (direction @ costs) ** 2, (direction @ (costs - rates)) ** 2
                with np.errstate(all="ignore"):
                    plain = distance / (direction @ instance.score_effects)
                    length = np.fmax(plain, np.sqrt(offer.floor / (gross - net)))
                    amount = (gross - net) * length**2
                    aided = np.where(amount <= offer.ceiling * (1 + 1e-12), net * length**2, np.inf)
                    aided, unaided = np.nan_to_num(aided, nan=np.inf), gross * plain**2
                k, m = aided.argmin(), unaided.argmin()
                gain = direction @ instance.quality_effects
                if np.isfinite(unaided[m]):
                    best = min(best, (unaided[m], gain[m] * plain[m], 0.0))
                if aided[k] < best[0]:
                    best = (aided[k], gain[k] * length[k], amount[k])
                low, high = mix[max(k - 1, 0)], mix[min(k + 1, 800)]
    return best if best[0] <= instance.reward else None


def label(curve, quality):
    return np.interp(quality + 1e-8, curve.x, curve.y)


def figures(instance, group, offer, score, quality, mass):
    """The group's figures, for agents with these scores, qualities and weights."""
    respond = linear_response if instance.cost_power == 1 else squared_response
    distances = instance.threshold - score
    answers = [(0.0, 0.0, 0.0) if d <= 1e-12 else respond(instance, group, offer, d) for d in distances]
    accepted = np.array([answer is not None for answer in answers])
    cost, gain, paid = np.array([answer or (0.0, 0.0, 0.0) for answer in answers]).T
    before, after = label(group.likelihood, quality), label(group.likelihood, quality + gain)
    pay, mass = instance.payoffs, mass / mass.sum()
    payoff = np.where(
        accepted,
        after * pay.true_positive + (1 - after) * pay.false_positive,
        after * pay.false_negative + (1 - after) * pay.true_negative,
    )
    return {
        "payoff": mass @ payoff,
        "subsidy": mass @ paid,
        "quality_gain": mass @ (after - before),
        "take_up": mass @ (paid > 1e-7),
        "welfare": mass @ (instance.reward * accepted - cost),
        "positive_rate": mass @ accepted,
        "true_positive_rate": mass @ (after * accepted) / (mass @ after),
    }
