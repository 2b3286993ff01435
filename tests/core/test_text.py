import pytest

from milp_mech.core.text import exact, said_once, show_bound
from tests.subsidy.analysis.describe.typing_back import number


@pytest.mark.parametrize("value", [0.1 + 0.2, 12345.678901, -2e-9, 3e22, 2000.0, 0.0])
def test_terms_read_back_as_they_are(value):
    assert number("^#$", exact(value)) == value


def test_a_printed_bound_is_still_a_bound():
    assert show_bound(0.87782834, upper=True) == "0.8778284"
    assert show_bound(0.87782836, upper=False) == "0.8778283"
    assert show_bound(-1.07123649, upper=True) == "-1.071236"
    assert show_bound(123456789.2, upper=True) == "123,456,790"
    assert show_bound(0.1 + 0.2, upper=True) == "0.3"


def test_a_remark_is_said_once():
    remarks = {"a": "On means.", "b": "Other.", "c": "On means. Moved.", "d": "On means."}
    assert said_once(remarks) == ["a: On means.", "b: Other.", "c: As for a. Moved.", "d: As for a."]
