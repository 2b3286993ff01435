"""A sweep of 100 thresholds on the FICO curves, with the heuristics, on two cores and on one."""

from collections.abc import Iterator

from benchmarks.harness import Measurement, command

THRESHOLDS = 100


def run() -> Iterator[Measurement]:
    sweep = ("sweep", "fico", "--vary", f"rule.threshold=0.01:1:{THRESHOLDS}", "--json", "--jobs")
    two, one = command(*sweep, 2), command(*sweep, 1)
    proved = sum(row["status"] == "optimal" for row in two.json["rows"]) == THRESHOLDS
    yield two.against(f"{THRESHOLDS} FICO thresholds on two cores", 60, right=proved)
    ratio, same = one.seconds / two.seconds, one.json == two.json
    measured = f"{ratio:.2f} times ({one.seconds:.1f} s on one)" + ("" if same else ", the tables differ")
    yield Measurement("the speed of two cores against one", measured, "1.7 times", same and ratio >= 1.7)
