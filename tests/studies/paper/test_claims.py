from pathlib import Path

import pandas as pd

from milp_mech.studies.paper import claims
from tests.command import run


def test_measurements_in_words():
    values = pd.Series([0, 2, 1, -1, 3, 3, 0], index=[0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7])
    assert claims._signs(values) == "higher at 0.2 to 0.3, 0.5 to 0.6, by up to 3; lower at 0.4, by up to 1"
    assert claims._signs(0 * values) == "equal everywhere"
    assert claims._peaks(values) == "peaks at 0.2 (2.0000), 0.5 (3.0000)"


def test_one_command_draws_every_figure_and_confirms_the_closed_forms():
    assert run("paper", "out", "--points", 2, "--time-limit", 0.01, "--jobs", 1).exit_code == 0
    assert sorted(path.name for path in Path("out").glob("*.png")) == [
        f"figure-{n:02}.png" for n in range(8, 15)
    ]
    measured = pd.read_csv("out/claims.csv").query("mechanism == 'Algorithm 2'").set_index("claim").measured
    assert measured["The dp gap is the mass between the two margins"] == "equal everywhere"
    assert measured["AS and CS have the same positive rates"].count("equal everywhere") == 2
