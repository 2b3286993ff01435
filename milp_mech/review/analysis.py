"""A partition for people: words, tables and a picture."""

from collections import Counter
from collections.abc import Mapping

from milp_mech.core.comparison import OPTIMAL
from milp_mech.core.family import Appendix
from milp_mech.core.plotting import COLOURS, literal
from milp_mech.core.settings import Settings
from milp_mech.core.text import Block, TextTable, show
from milp_mech.core.types import Figure
from milp_mech.review.data import PartitionInstance
from milp_mech.review.game import PartitionResult
from milp_mech.review.wording import counted, listed, more

SHOWN_BLOCKS = 10
HEADLINE = ("blocks", "papers_in_blocks", "largest_block", "owners_to_ask")


def describe(result: PartitionResult) -> list[Block]:
    if "outcome" not in result.details:
        return ["No partition was found."]
    instance, outcome = result.instance, result.details["outcome"]
    opening = (
        f"Wellness {show(result.objective, 7)} with w(l) = {instance.wellness.name}, against "
        f"{show(result.reference, 7)} with every paper alone. {outcome['papers_in_blocks']:,} of "
        f"{counted(outcome['papers'], 'paper')} are in {counted(outcome['blocks'], 'block')} of two or more, "
        f"with {counted(outcome['owners_to_ask'], 'owner')} to ask (min_owners = {instance.min_owners})."
    )
    shown = result.details["blocks"][:SHOWN_BLOCKS]
    if result.shows_people:
        table = TextTable(
            ("block", "size", "ask", "about"),
            [(b["block"], len(b["items"]), listed(b["owners"]), listed(b["items"])) for b in shown],
        )
    else:
        rows = [(b["block"], len(b["items"]), len(b["owners"])) for b in shown]
        table = TextTable(("block", "size", "owners to ask"), rows)
    rest = more(outcome["blocks"] - SHOWN_BLOCKS, "block", "blocks.csv")
    return [opening, table, *rest] if shown else [opening]


def headline(result: PartitionResult) -> Mapping[str, float | None]:
    return {key: result.details.get("outcome", {}).get(key) for key in HEADLINE}


def appendix(
    instance: PartitionInstance, results: Mapping[str, PartitionResult], settings: Settings
) -> Appendix:
    """The theorem speaks of the whole wellness, whereas a share of the optimum counts from all alone."""
    best, greedy = results[OPTIMAL], results["greedy"].objective
    guarantee = instance.wellness.guarantee
    proved = best.gap is not None and best.gap <= best.tolerance
    limit = best.objective if proved else best.bound
    ratio = greedy / limit if greedy is not None and limit is not None and limit > 0 and greedy >= 0 else None
    data = {"greedy": {"ratio": ratio, "guarantee": guarantee}}
    if ratio is None or guarantee is None:
        return Appendix(data, ())
    share = f"{ratio:.2%}" if proved else f"at least {ratio:.2%}"
    sentence = f"Greedy reaches {share} of the optimal wellness; its guarantee is {guarantee:.1%}."
    return Appendix(data, (sentence,))


def draw(result: PartitionResult, figure: Figure) -> None:
    from matplotlib.ticker import MaxNLocator

    axes = figure.subplots()
    counts = Counter(len(block["items"]) for block in result.details.get("blocks", ()))
    axes.bar([1], [len(result.details.get("alone", ()))], color="darkgrey", label="alone: never adjusted")
    papers = [size * count for size, count in counts.items()]
    axes.bar(list(counts), papers, color=COLOURS[0], label="in blocks")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    title = f"{literal(result.instance.name)}: wellness {show(result.objective, 7)} ({result.status})"
    axes.set(xlabel="block size", ylabel="papers", title=title, xlim=(0.3, max(counts, default=2) + 0.7))
    axes.legend()
