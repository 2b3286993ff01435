"""Writing files from Python."""

import pytest

import milp_mech as mm
from milp_mech.core.files import replacing
from tests.command import contents


@pytest.mark.parametrize(("family", "table"), [("erm", "people.csv"), ("partition", "ownership.csv")])
def test_inputs_stay_safe_in_python_after_a_change_of_folder(folder, monkeypatch, family, table):
    result = mm.solve(dict(mm.load(f"{family}.toml").source.spec))
    monkeypatch.chdir(folder.parent)
    for write in (result.to_json, result.to_html):
        with pytest.raises(mm.InputError, match="is an input"):
            write(folder / table)


@pytest.mark.parametrize("error", [OSError("disk full"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_and_no_litter(folder, error):
    before = contents(folder)
    with pytest.raises(type(error)), replacing("erm.json") as draft:
        draft.write_text("half of")
        raise error
    assert contents(folder) == before


def test_no_method_writes_under_the_suffix_of_another_format(folder):
    result, before = mm.solve("erm.toml"), contents(folder)
    sweep = mm.sweep("erm.toml", {"cost.weights.income": [1]}, "optimal", jobs=1)
    experiment = mm.simulate("partition.toml", trials=2)
    wrong = {
        result.to_json: ["a.xlsx", "blocks.csv"],
        result.to_html: ["a.pdf", "erm.json"],
        result.plot: ["noext", "a.xlsx"],
        sweep.to_csv: ["a.xlsx", "a.json"],
        sweep.plot: ["noext"],
        experiment.to_json: ["a.csv"],
        experiment.plot: ["noext"],
    }
    for write, names in wrong.items():
        for name in names:
            with pytest.raises(mm.InputError, match=f"{name}: .* end "):
                write(name)
    assert contents(folder) == before
    result.plot("a.JPG")
    assert (folder / "a.JPG").read_bytes()[:2] == b"\xff\xd8"
