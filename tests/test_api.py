"""The library inside other programs: its names, threads and bad arguments."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

import milp_mech as mm
from tests.command import QUICK, python


def test_every_public_name_loads():
    assert [name for name in mm.__all__ if getattr(mm, name).__name__ != name] == []


def test_threads_that_start_together_get_the_answers_of_one():
    """In a new process, so that the threads also race through the lazy imports."""
    done = python(f"""
import json
from concurrent.futures import ThreadPoolExecutor
import milp_mech as mm
with ThreadPoolExecutor(8) as pool:
    print(json.dumps(list(pool.map(lambda name: mm.solve(name).to_json(), {QUICK * 2}))))
""")
    assert done.stderr == ""
    assert json.loads(done.stdout) == [mm.solve(name).to_json() for name in QUICK] * 2


@pytest.mark.parametrize("name", [*QUICK, "bonus", "euclidean"])
def test_a_result_of_every_family_pickles(name):
    result = mm.solve(name)
    assert str(pickle.loads(pickle.dumps(result))) == str(result)


def test_threads_may_share_an_instance():
    instance = mm.load("conference")
    with ThreadPoolExecutor(3) as pool:
        found = set(pool.map(lambda _: mm.solve(instance).to_json(), range(3)))
    assert found == {mm.solve("conference").to_json()}


@pytest.mark.parametrize(
    "call",
    [
        lambda: mm.load(None),
        lambda: mm.load({"problem": ["erm"]}),
        lambda: mm.load("fico", {1: 2}),
        lambda: mm.load("fico", ["rule.threshold=1"]),
        lambda: mm.solve("fico", time_limit=None),
        lambda: mm.solve("fico", gap="1e-3"),
        lambda: mm.solve("fico", extend="subsidy <= 1"),
        lambda: mm.compare("fico", [len]),
        lambda: mm.compare("fico", {"optimal": len}),
        lambda: mm.solve_model("fico"),
        lambda: mm.export("fico", "model.txt"),
        *(lambda name=name: mm.evaluate(name, 3.5) for name in QUICK),
    ],
)
def test_bad_arguments_in_python(call):
    with pytest.raises(mm.InputError):
        call()
