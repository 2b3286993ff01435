"""Files that a release wrote must open in every later one. Never edit formats/: add a folder to it."""

import json
from collections.abc import Mapping

import pytest

import milp_mech as mm
from milp_mech.core.scored import FORMAT
from tests.command import FAMILIES, RELEASED, refusal, run

# What a solve adds, and scoring alone cannot know.
PROOF = ("status", "bound", "gap", "notes")


def leaves(node, path=()):
    if not isinstance(node, Mapping | list):
        return {path: node}
    parts = node.items() if isinstance(node, Mapping) else enumerate(node)
    return {key: leaf for name, part in parts for key, leaf in leaves(part, (*path, name)).items()}


def test_the_current_format_has_its_files():
    assert list((RELEASED.parent / str(FORMAT)).glob("*.json"))


@pytest.mark.parametrize("name", [*(f"1/{name}" for name in (*FAMILIES, "arrears")), "2/arrears"])
def test_a_released_result_opens_whole_and_scores_the_same(name):
    path = RELEASED.parent / f"{name}.json"
    saved = json.loads(path.read_text()) | {"format": FORMAT}
    done = run("evaluate", path.with_suffix(".toml"), path, "--json")
    stored = {key: leaf for key, leaf in leaves(saved).items() if key[0] not in PROOF}
    scored = leaves(json.loads(done.stdout))
    assert ("objective",) in stored
    for key, leaf in stored.items():
        assert scored[key] == (
            pytest.approx(leaf, rel=1e-7, abs=1e-9) if isinstance(leaf, float) else leaf
        ), key
    assert json.loads(done.stdout)["violations"] == []


@pytest.mark.parametrize("name", ["comparison.json", "blocks.csv"])
def test_a_released_comparison_and_blocks_table_score_the_same(name):
    done = run("evaluate", RELEASED / "partition.toml", RELEASED / name, "--json")
    assert (
        json.loads(done.stdout)["blocks"] == json.loads((RELEASED / "partition.json").read_text())["blocks"]
    )


def test_a_newer_format_asks_for_an_upgrade(folder):
    (folder / "new.json").write_text(json.dumps({"format": FORMAT + 1, "anything": []}))
    assert "upgrade" in refusal("evaluate", "erm.toml", "new.json")


@pytest.mark.parametrize("name", ["format", "problem", "methods"])
def test_a_group_may_share_its_name_with_a_key_of_the_format(name):
    spec = dict(mm.load("fico").source.spec)
    offer = {"discount": {"study": 1.2}, "floor": 0.3, "cap": 0.3}
    renamed = {**spec, "groups": {name: spec["groups"]["white"]}}
    assert mm.evaluate(renamed, {name: offer}).objective == mm.evaluate(spec, {"white": offer}).objective
