import numpy as np
import pytest

from milp_mech.search.affine import Form, ratio


def assert_encloses(on_forms, on_numbers):
    """Over boxes of every size, and closely over small ones."""
    rng = np.random.default_rng(1)
    center = 0.2 + 1.5 * rng.random((2, 4000))
    radius, at = center * rng.random((2, 4000)) ** 3, np.clip(rng.uniform(-1.3, 1.3, (2, 4000)), -1, 1)
    form = on_forms(*(Form.coordinate(center[k], radius[k], k, 2) for k in range(2)))
    miss = np.abs(on_numbers(*(center + radius * at)) - form.center - (form.slope * at).sum(axis=0))
    assert (miss <= form.error.sum(axis=0) + 1e-12).all()
    assert np.median(form.error.sum(axis=0)[(radius < 0.01).all(axis=0)]) < 1e-4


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
