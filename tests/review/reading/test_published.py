import pytest

import milp_mech as mm
from tests.builders.review import spec

ITEMS = {"a": ["ann"], "b": ["ann", "bo"], "c": ["ann", "bo"], "d": ["cy"]}


def test_every_form_of_a_solution_scores_alike(tmp_path):
    result = mm.solve(spec(ITEMS))
    result.to_json(tmp_path / "result.json")
    for solution in (
        result,
        tmp_path / "result.json",
        result.to_frame(),
        [("c", "a", "b")],
        mm.compare(spec(ITEMS)),
    ):
        assert mm.evaluate(spec(ITEMS), solution).objective == 10


def test_a_block_with_too_few_owners_is_a_violation():
    result = mm.evaluate(spec(ITEMS, min_owners=2), [["a", "b"]])
    assert result.violations == ("min_owners: the block of a, b has 1 owner in common, and needs 2",)
    too_large = mm.evaluate(spec(ITEMS), [list(ITEMS)])
    assert too_large.violations
    assert too_large.objective is None


@pytest.mark.parametrize(
    ("solution", "message"),
    [
        ([["a", "b"], ["b", "c"]], "'b' is listed 2 times"),
        ([["a", "z"]], r"lacks \(z\); is it from another instance"),
        ({"blocks": [["a", "b"]], "alone": ["c"]}, r"leaves out 1 paper of the instance \(d\)"),
        ({"mechanism": {}}, "blocks: is required"),
        (["a", "b"], "blocks.0"),
        (None, "blocks"),
    ],
)
def test_a_solution_that_does_not_fit_is_refused(solution, message):
    with pytest.raises(mm.InputError, match=message):
        mm.evaluate(spec(ITEMS), solution)
