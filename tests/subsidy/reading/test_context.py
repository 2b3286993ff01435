"""Tables are shared between loads."""

import gc

import milp_mech as mm
from milp_mech.subsidy.reading import context
from tests.builders.overrides import TWO, load, row_groups
from tests.builders.people import borrowers

AGES = {"young": {"age": {"below": 40}}, "old": {"age": {"min": 40}}}


def test_a_file_is_parsed_once_until_it_changes(tmp_path, monkeypatch):
    path, reads, read = tmp_path / "people.csv", [], context.read_table
    monkeypatch.setattr(context, "read_table", lambda *given: reads.append(1) or read(*given))
    borrowers().to_csv(path, index=False)
    instance = load(TWO, row_groups(path, **AGES))
    again = mm.load(instance, {"rule.weights": [2, -1]})
    assert len(reads) == 1 and instance.inputs == again.inputs == (path,)
    borrowers(seed=1).to_csv(path, index=False)
    assert mm.load(instance, {"rule.threshold": 0}).shares[0] != instance.shares[0] and len(reads) == 2
    del instance, again
    gc.collect()
    assert not any(key[0] == path.name for key in context._TABLES)
