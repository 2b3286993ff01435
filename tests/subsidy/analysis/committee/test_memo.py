"""The page for a committee says what the game does, in the instance's words."""

import re
from dataclasses import replace

import pytest

import milp_mech as mm
from milp_mech.core.settings import Status
from tests.builders.people import people
from tests.builders.subsidy import COST, LINEAR, four_types, on_rows, spec
from tests.pages import Page

LEAFLET = mm.Offer({"pay_off": 60.0, "course": 50.0}, cap=400.0)
MONEY = {
    "true_positive": 4,
    "false_positive": -4,
    "true_negative": 0,
    "currency": "EUR",
    "applicants": 10_000,
}
EFFECTS, RISK = "With and without the offer", "If the estimates are wrong"
JARGON = re.compile(r"\b(LS|CS|AS-\w+|dp|eo|bb|ir|surplus of|take.up|max_\w+|quality_gain|ranges\.\w+)\b")


def page_of(answer, **options):
    return Page(answer.to_html(figures=[], **options))


def lead(page):
    """Its tone, and all its words."""
    label, body = next(iter(page.sections.items()))
    return re.search(r'class="recommendation (\w+)"', page.html)[1], f"{label} | {body.text}"


def numbers(cells):
    found = re.findall(r"-?\d[\d,]*\.?\d*", " ".join(cells))
    return [float(number.replace(",", "")) for number in found]


def uniform(offer, **sections):
    """Scores are uniform and are the chance of a good outcome. Unaided, those from 0.35 to 0.6 cheat."""
    return mm.evaluate(spec(likelihood=LINEAR, payoffs=MONEY, **sections), offer)


@pytest.fixture(scope="module")
def lender():
    result = mm.evaluate("lender", LEAFLET)
    return result.people(), page_of(result)


def test_the_figures_are_a_count_of_the_people(lender):
    table, page = lender
    rows = {name: numbers(cells) for name, cells in page.sections[EFFECTS].rows.items()}
    counts = {
        "Profit, after paying for any offer": (table.baseline_payoff, table.payoff - table.paid),
        "Approvals": (table.baseline_accepted, table.accepted),
        "Bad outcomes": (
            table.baseline_accepted * (1 - table.baseline_good_outcome),
            table.accepted * (1 - table.good_outcome),
        ),
        "People paid": (0 * table.paid, table.paid > 0),
        "Paid out": (0 * table.paid, table.paid),
    }
    for name, (before, after) in counts.items():
        assert rows[name][:2] == pytest.approx([before.sum(), after.sum()], abs=0.5), name
        assert rows[name][2] == pytest.approx(after.sum() - before.sum(), abs=1), name
    assert rows["Cost for each person paid"] == pytest.approx([table.paid[table.paid > 0].mean()], abs=0.005)
    gain = (table.payoff - table.paid - table.baseline_payoff).sum()
    assert f"up to 400 USD a person: it adds {gain:,.0f} USD to profit." in lead(page)[1]


def test_each_group_is_a_count_of_its_people(lender):
    table, page = lender
    for name, own in table.groupby("group"):
        size, before, after, paid, spent, _, kept = numbers(page.sections["Who gains, by group"].rows[name])
        approved = [100 * own.baseline_accepted.mean(), 100 * own.accepted.mean()]
        assert [before, after] == pytest.approx(approved, abs=0.05)
        counted = (
            len(own),
            (own.paid > 0).sum(),
            own.paid.sum(),
            (own.payoff - own.paid - own.baseline_payoff).sum(),
        )
        assert (size, paid, spent, kept) == pytest.approx(counted, abs=0.5)


def test_the_decision_comes_first_and_the_proof_last(lender):
    _, page = lender
    rest = [EFFECTS, RISK, "Who gains, by group", "Assumptions", "What people do", "Proof and method"]
    assert list(page.sections)[1:] == rest
    assert page.html.index("Proof and method") < page.html.index("milp-mech evaluate")
    tone, words = lead(page)
    assert tone == "caution" and "If costs are 1% off, it can break the budget" in words


def test_the_figures_of_a_density_are_its_integrals():
    # At 2.5 off, study costs 3.5, so all within 2/7 of the threshold study and reach a chance of 0.6.
    rows = page_of(uniform(mm.Offer({"study": 2.5}))).sections[EFFECTS].rows
    reach = 2 / 7
    expected = {
        "Approvals": [0.65, 0.4 + reach],
        "Bad outcomes": [0.65**2 / 2, 0.4**2 / 2 + 0.4 * reach],
        "People paid": [0, reach],
        "Paid out": [0, 2.5 * reach**2 / 2],
    }
    for name, shares in expected.items():
        assert numbers(rows[name])[:2] == pytest.approx([10_000 * share for share in shares], abs=0.5)
    assert rows["Paid out"][1].endswith(" EUR")


@pytest.fixture(scope="module")
def fragile():
    return mm.solve("fico-money")


def test_the_sentence_says_when_a_small_error_undoes_the_gain(fragile):
    page, loss = page_of(fragile), -30_000 * fragile.sensitivity[0]["surplus"]
    tone, words = lead(page)
    assert tone == "caution" and f"to profit, but if costs are 1% off it can lose {loss:,.0f} USD." in words
    gain, _, basis = page.sections[RISK].rows["up to 1% off"]
    assert (gain, basis) == (f"{-loss:,.0f} USD", "sampled") and "--uncertainty" in words


def test_a_guarantee_is_called_proved_and_is_never_rounded_up():
    result = uniform(mm.Offer({"study": 2.5}), uncertainty={"costs": 0.02})
    page, worst = page_of(result), result.worst_case
    tone, words = lead(page)
    rows = page.sections[RISK].rows
    assert (
        tone == "go"
        and f"at least {rows['Gain in profit'][1][1:]} if each cost is up to 2% off (proved)" in words
    )
    assert 0 <= 10_000 * worst.surplus - numbers(rows["Gain in profit"])[1] < 1
    assert 0 <= numbers(rows["Paid out"])[1] - 10_000 * worst.subsidy < 1
    sampled = page_of(result.detailing({"worst_case": {**result.details["worst_case"], "proved": False}}))
    assert "(sampled)" in lead(sampled)[1] and "(proved)" not in sampled.text


@pytest.mark.parametrize(
    ("discount", "sections", "said"),
    [
        (5.5, {}, "Do not make this offer: it does not pay for itself."),
        (2.5, {"design": {"budget": 100}}, "It breaks the budget: the subsidy is 1,020"),
        (2.5, {"uncertainty": {"costs": 0.5}}, "It does not pay for itself, with the cost of"),
    ],
)
def test_an_offer_that_breaks_a_limit_is_refused(discount, sections, said):
    page = page_of(uniform(mm.Offer({"study": discount}), **sections))
    tone, words = lead(page)
    assert tone == "stop" and "Do not make this offer" in words and said in words
    assert not any(JARGON.search(section.text) for section in page.sections.values())


def test_what_is_not_proved_says_so_at_the_top(fragile):
    page = page_of(replace(fragile, status=Status.TIME_LIMIT, bound=fragile.objective + 2))
    assert "(not proved optimal) |" in lead(page)[1] and "by up to 60,000 USD" in lead(page)[1]
    assert "Proved optimal" not in page.text and "Proved optimal" in page_of(fragile).text


def test_no_offer_and_no_solution_differ():
    tone, words = lead(page_of(mm.solve(mm.load(four_types(), {"design.max_subsidy": 0}))))
    assert tone == "neutral" and "Make no offer: the limit on spending for each applicant is 0." in words
    limits = {"design.max_gap.dp": 0, "design.max_discount": 0.01, "groups.b.population.points": [0.0]}
    tone, words = lead(page_of(mm.solve(mm.load(four_types("ab"), limits))))
    assert tone == "stop" and words.startswith("Proved infeasible") and not JARGON.search(words)


def test_where_no_offer_is_safe_the_errors_are_the_reason():
    safe = {"uncertainty": {"costs": {"study": 0.01, "cheat": 0.01}, "reward": 0, "quality": 0}}
    idle = uniform(mm.Offer(), uncertainty={"costs": 0.1})
    found = {**idle.details["worst_case"], "largest_safe": safe, "best_at_estimates": idle.objective + 0.2}
    solved = replace(idle.detailing({"worst_case": found}), status=Status.OPTIMAL, bound=idle.objective)
    _, words = lead(page_of(solved))
    assert "Make no offer: no subsidy was found that is sure to gain if each cost is up to 10% off." in words
    assert "about 2,000 EUR" in words and "safe if each cost is up to 1% off" in words
    tone, words = lead(page_of(replace(solved, status=Status.TIME_LIMIT, bound=None)))
    assert tone == "caution" and words.startswith("No recommendation yet") and "Make no offer" not in words


def test_a_doubt_stands_in_the_recommendation():
    tone, words = lead(page_of(mm.solve(mm.load(four_types(), {"rule.threshold": 50}))))
    assert tone == "caution" and "Check the setting rule.threshold: 50 is far above every score" in words


@pytest.mark.parametrize(
    ("instance", "changes", "said"),
    [
        (four_types(), {}, "to net payoff"),
        (
            four_types("ab"),
            {"design.objective": "efficiency", "payoffs": MONEY},
            "people with a good outcome",
        ),
        ("regression", {"payoffs": {"currency": "EUR", "error_cost": 1}}, "it saves 4 EUR an applicant"),
    ],
)
def test_a_comparison_leads_with_the_same_page_in_honest_words(instance, changes, said):
    comparison = mm.compare(mm.load(instance, changes))
    page, alone = page_of(comparison), page_of(comparison.optimum)
    assert lead(page) == lead(alone) and said in lead(page)[1]
    assert len(page.sections["What simpler methods would do"].rows) == len(comparison.methods)
    words = " ".join(section.text for section in page.sections.values())
    assert "profit" not in words.lower() and not JARGON.search(words)


def test_a_holdout_says_at_the_top_what_the_other_rows_show():
    changes = {COST: 4.5, "payoffs": MONEY, "actions.cheat.limit": 1, "design.terms.discount.step": 1}
    holdout = mm.holdout(mm.load(on_rows(people()), changes), resamples=0)
    page, surplus = page_of(holdout), 10_000 * holdout.held_out["optimal"].outcome.surplus
    shown = re.search(r"no part in its design, it adds (\S+) EUR", lead(page)[1])[1]
    assert numbers([shown]) == pytest.approx([surplus], abs=0.5)
    assert page.sections["On held-out rows"].rows["Gain in profit"][1] == f"{shown} EUR"
    assert "Largest payment" not in page.text and "Largest payment" in page_of(holdout, show_people=True).text


def test_the_mean_payment_of_a_few_is_left_out():
    result = mm.evaluate(four_types(), mm.Offer({"study": 1.5}))
    for show, cell in ((False, "too few to show"), (True, "0.175")):
        assert (
            page_of(result, show_people=show).sections[EFFECTS].rows["Cost for each person paid"][1] == cell
        )


def test_a_currency_stays_text():
    result = mm.evaluate(four_types() | {"payoffs": {"currency": '"<b>$x^$'}}, mm.Offer({"study": 1.5}))
    page = Page(result.to_html())
    assert '1.5 "<b>$x^$ off each unit' in page.text and "b" not in dict(page.tags)
    assert result.plot("a.png").get_suptitle().count(r"\$x^\$") == 2
