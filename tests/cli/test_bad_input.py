"""Through the command, bad input gets status 2 and its causes, and never a traceback."""

import copy
import itertools
import json
import math
import tomllib

import pytest

from tests.command import FAMILIES, QUICK, refusal, run

GONE = object()
MISFITS = (GONE, None, True, "text", -1, 0, 1e308, 10**400, math.nan, [], [[]], ["text"], {}, {"key": 1})
SOLUTION = ("format", "problem", "rule", "mechanism", "classifier", "blocks", "alone", "methods")
NO_RESULTS = (
    b"", b"[]", b"3", b"null", b'{"format": 1', b'{"a": 1, "a": 2}', b"[" * 100_000, b"\x89PNG\x00\x81\x8d",
    b'{"format": 1}', b'{"format": 1, "methods": {}}', b'{"format": 1, "rows": []}',
)  # fmt: skip


def places(node, path=()):
    """Every key, and the first entry of every list."""
    parts = node.items() if isinstance(node, dict) else enumerate(node[:1] if isinstance(node, list) else ())
    for name, part in parts:
        yield (*path, name)
        yield from places(part, (*path, name))


def damaged(document, place, value):
    document = node = copy.deepcopy(document)
    for name in place[:-1]:
        node = node[name]
    if value is GONE:
        del node[place[-1]]
    else:
        node[place[-1]] = value
    return document


def faults(folder, document, where, *words):
    """Each damaged copy must be scored or refused. Gives those that are neither, and counts refusals."""
    found, refused = [], 0
    for place, value in itertools.product(where, MISFITS):
        (folder / "damaged.json").write_text(json.dumps(damaged(document, place, value)))
        try:
            done = run(*words, "--json")
        except Exception as error:
            found.append((place, f"{value!r:.20}", repr(error)))
            continue
        refused += done.exit_code == 2
        if done.exit_code and not (done.exit_code == 2 and done.stderr.startswith("error: ")):
            found.append((place, f"{value!r:.20}", done.stderr))
    assert refused > len(where) * len(MISFITS) / 4
    return found


@pytest.mark.parametrize("family", FAMILIES)
def test_any_value_in_any_place_of_an_instance(folder, family):
    spec = tomllib.loads((folder / f"{family}.toml").read_text())
    assert faults(folder, spec, list(places(spec)), "evaluate", "damaged.json", f"{family}.json") == []


@pytest.mark.parametrize(
    ("family", "saved"), [*zip(FAMILIES, FAMILIES, strict=True), ("partition", "comparison")]
)
def test_any_value_in_any_place_of_a_result(folder, family, saved):
    result = json.loads((folder / f"{saved}.json").read_text())
    where = [p for p in places(result) if p[0] in SOLUTION and (p[0] != "methods" or len(p) < 3)]
    assert faults(folder, result, where, "evaluate", f"{family}.toml", "damaged.json") == []


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("content", NO_RESULTS, ids=lambda content: repr(content[:30]))
def test_a_file_that_holds_no_result(folder, family, content):
    (folder / "odd.json").write_bytes(content)
    assert refusal("evaluate", f"{family}.toml", "odd.json").startswith("error: ")


@pytest.mark.parametrize(("ours", "theirs"), list(itertools.permutations(FAMILIES, 2)))
def test_a_result_of_another_problem(folder, ours, theirs):
    assert f"is for {theirs}, not {ours}" in refusal("evaluate", f"{ours}.toml", f"{theirs}.json")


@pytest.mark.parametrize(
    ("instance", "result", "cause"),
    [
        ("fico", "classification.json", "no such group"),
        ("conference", "partition.json", "another instance"),
        ("conference", "blocks.csv", "another instance"),
        ("erm.toml", "people.csv", "save the result as .json"),
        ("erm.toml", "absent.json", "absent.json"),
        ("erm.toml", "erm.toml", "classifier"),
        ("erm.toml", ".", "directory"),
    ],
)
def test_a_result_of_another_instance(folder, instance, result, cause):
    assert cause in refusal("evaluate", instance, result)


@pytest.mark.parametrize(
    ("family", "causes"),
    [
        (
            "classification",
            {
                "groups.north.costs.study=-1": "groups.north.costs",
                "groups.south.share=nan": "groups.south.share",
                "rule.treshold=1": "did you mean 'threshold'",
                "groups.north.population.cdf=[0, 1, 0.5]": "groups.north.population",
                "groups.north.likelihood.y=[0, 10, 90, 100]": "y_scale",
            },
        ),
        ("regression", {"agents.budget=-1": "agents.budget", "actions.cram.kind=lie": "actions.cram.kind"}),
        ("erm", {"cost.norm=l3": "cost.norm", "data.lable=repaid": "did you mean 'label'"}),
        ("erm", {"data.label=paid": "did you mean 'repaid'", "cost.weights.income=-1": "cost.weights"}),
        (
            "partition",
            {"min_owners=0": "min_owners", "wellness=cube": "wellness", "ownership.file=no": "no:"},
        ),
    ],
)
def test_all_problems_come_at_once(folder, family, causes):
    message = refusal("solve", f"{family}.toml", *(f"--set={change}" for change in causes))
    assert [cause for cause in causes.values() if cause not in message] == []


@pytest.mark.parametrize("instance", QUICK)
@pytest.mark.parametrize("command", ["solve", "compare"])
@pytest.mark.parametrize(
    ("option", "cause"),
    [
        *((f"--gap={value}", "gap") for value in ("-1", "nan", "inf", "tight")),
        *((f"--time-limit={value}", "time") for value in ("0", "-5", "nan", "soon")),
        ("--formulation=fastest", "formulation"),
        ("--set=threshold", "KEY=VALUE"),
        ("--set=problem.kind=1", "problem.kind"),
        ("--set=problem=" + "[" * 5000, "problem"),
        ("--set==1", "unknown key"),
        ("--holdout=2", "holdout"),
        ("--seed=1", "--holdout"),
    ],
    ids=lambda text: text[:20],
)
def test_bad_option_values(instance, command, option, cause):
    assert cause in refusal(command, instance, option)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("ficco", "did you mean 'fico'"), ("x" * 5000, "no such"), (".", "no such")],
    ids=range(3),
)
@pytest.mark.parametrize("command", ["solve", "compare", "examples"])
def test_an_instance_that_is_not_there(command, name, cause):
    assert cause in refusal(command, name)
