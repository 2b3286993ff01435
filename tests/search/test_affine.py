import numpy as np
import pytest

from milp_mech.search.affine import ratio
from tests.search.enclosing import assert_encloses


@pytest.mark.parametrize(
    ("on_forms", "on_numbers"),
    [
        (lambda x, y: x * y * (1 - x), lambda x, y: x * y * (1 - x)),
        (lambda x, y: ratio(x**2, x + y), lambda x, y: x**2 / (x + y)),
        (lambda x, y: (x * y + 0.1) ** 0.5 - y, lambda x, y: np.sqrt(x * y + 0.1) - y),
    ],
)
def test_a_form_holds_the_function_that_it_stands_for(on_forms, on_numbers):
    assert_encloses(on_forms, on_numbers)
