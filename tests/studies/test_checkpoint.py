import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import milp_mech as mm
from tests.builders.people import people
from tests.builders.subsidy import COST, four_types, on_rows
from tests.command import run, saved

BUDGETS = {"agents.budget": [0.5, 1, 1.5]}
SWEEP = ["sweep", "regression", "--vary", "agents.budget=0.5:2:24", "--output"]


def started(command, saved_points):
    """The command, once it has saved this many points."""
    process = subprocess.Popen(
        [sys.executable, "-m", "milp_mech", *command],
        start_new_session=True,
        stderr=subprocess.PIPE,
        text=True,
    )
    checkpoint = Path("cut.csv.checkpoint")
    while not checkpoint.exists() or checkpoint.read_text().count("\n") < saved_points:
        assert process.poll() is None
        time.sleep(0.005)
    return process


@pytest.fixture(scope="module")
def whole_table(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    run(*SWEEP, folder / "whole.csv", "--jobs", 1)
    assert [path.name for path in folder.iterdir()] == ["whole.csv"]
    return (folder / "whole.csv").read_bytes()


@pytest.mark.skipif(os.name != "posix", reason="signals a process group")
@pytest.mark.parametrize("blow", ["SIGKILL", "SIGINT"])
def test_a_sweep_stopped_halfway_and_resumed_gives_the_same_table(blow, whole_table):
    Path("cut.csv").write_text("an earlier table")
    process = started([*SWEEP, "cut.csv", "--jobs", "2"], 8)
    (os.kill if blow == "SIGKILL" else os.killpg)(process.pid, getattr(signal, blow))
    complaint = process.communicate(timeout=30)[1]  # the pipe closes when the last worker has gone
    assert blow == "SIGKILL" or complaint.startswith("Interrupted")
    assert Path("cut.csv").read_text() == "an earlier table"
    with Path("cut.csv.checkpoint").open("a") as file:
        file.write('\n{"key": "cut sh')
    resumed = run(*SWEEP, "cut.csv", "--jobs", 1)
    assert 8 <= int(resumed.stderr.split()[1]) < 24
    assert Path("cut.csv").read_bytes() == whole_table
    assert sorted(path.name for path in Path().iterdir()) == ["cut.csv"]


def resumed(instance, vary=None, methods="optimal", **options):
    return mm.sweep(
        instance, vary or {COST: [5]}, methods, checkpoint="points", jobs=1, **options
    ).run.resumed


def test_only_the_same_point_is_found_again():
    assert [resumed(four_types()), resumed(four_types()), resumed(four_types(), {COST: [6, 5]})] == [0, 1, 1]
    assert not resumed(mm.load(four_types(), {"rule.threshold": 0.51}))
    for change in ({"gap": 1e-3}, {"time_limit": 30}, {"methods": "algorithm-1"}, {"solution": {}}):
        assert not resumed(four_types(), **change)
    assert [
        resumed(four_types(), methods=[lambda _, d=d: {"all": mm.Offer({"study": d})}]) for d in (1, 2, 1)
    ] == [
        0,
        0,
        1,
    ]
    threshold = {"rule.threshold": [0.5]}
    assert [resumed(four_types(names), threshold) for names in ("ab", "ba", "ab")] == [0, 0, 1]


OWN_METHODS = """
import dataclasses, enum, sys
import milp_mech as mm

class Size(enum.Enum):
    SMALL = float(sys.argv[1])

@dataclasses.dataclass
class Flat:
    names: frozenset
    def __call__(self, instance):
        return {"all": mm.Offer({"study": Size.SMALL.value})}

WANTED = {"study", "read", "write", "count", sys.argv[1]}

def with_sets(instance):
    names = [name for name in instance.action_names if name in WANTED and name not in {"a", "b", "c", "d"}]
    return {"all": mm.Offer(dict.fromkeys(names, 1))} if REGISTERED else {}

REGISTERED = {with_sets}
for method in (Flat(frozenset("abcdef")), with_sets):
    print(mm.sweep("case.json", {"rule.threshold": [0.5]}, [method], checkpoint="points", jobs=1).run.resumed)
"""


def test_a_callable_class_and_a_function_with_sets_resume_in_another_process():
    saved(Path("case.json"), four_types())
    Path("script.py").write_text(OWN_METHODS)
    for seed, (size, expected) in enumerate([("1", "0"), ("1", "1"), ("2", "0")]):
        environment = {**os.environ, "PYTHONHASHSEED": str(seed)}
        printed = subprocess.check_output([sys.executable, "script.py", size], env=environment, text=True)
        assert printed.split() == [expected] * 2


def test_changed_data_is_solved_again():
    for seed, expected in ((0, 0), (1, 0), (0, 1)):
        people(seed=seed).to_csv("people.csv")
        assert resumed(saved(Path("case.json"), on_rows("people.csv"))) == expected
        assert resumed(on_rows(people(seed=seed))) == expected
        assert resumed(on_rows(people()), {"groups.all.population.file": ["people.csv"]}) == expected


def test_data_that_changes_during_a_sweep_is_not_mixed_in():
    def meddle(done, total):
        people(seed=done).to_csv("people.csv")

    meddle(0, 0)
    table = mm.sweep(on_rows("people.csv"), {COST: [5, 6]}, "optimal", jobs=1, progress=meddle).to_frame()
    assert list(table.status) == ["optimal", "failed"]


@pytest.mark.parametrize("name", ["notes.txt", "a.csv.checkpoint"])
def test_a_file_that_is_no_checkpoint_is_left_alone(name):
    Path(name).write_text("my notes\n")
    named = ["--checkpoint", name] * (name == "notes.txt")
    answer = run("sweep", "regression", "--vary", "agents.budget=1,2", "--output", "a.csv", *named)
    assert answer.exit_code == 2 and "is not a checkpoint" in answer.stderr
    assert Path(name).read_text() == "my notes\n"


def test_another_sweeps_points_outlive_this_one():
    mm.sweep("regression", BUDGETS, checkpoint="regression.checkpoint", jobs=1)
    assert run("sweep", "regression", "--vary", "agents.budget=7", "--jobs", 1).exit_code == 0
    assert mm.sweep("regression", BUDGETS, checkpoint="regression.checkpoint", jobs=1).run.resumed == 3


def test_ctrl_c_returns_the_points_that_ended():
    def interrupt(done, total):
        if done == 1:
            raise KeyboardInterrupt

    table = mm.sweep("regression", BUDGETS, "optimal", jobs=1, progress=interrupt).to_frame()
    assert list(table.status) == ["optimal", "not-run", "not-run"]
