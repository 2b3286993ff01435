"""The check that an affine form holds a function."""

import numpy as np

from milp_mech.search.affine import Form


def assert_encloses(on_forms, on_numbers):
    """Over boxes of every size, and closely over small ones."""
    rng = np.random.default_rng(1)
    center = 0.2 + 1.5 * rng.random((2, 4000))
    radius, at = center * rng.random((2, 4000)) ** 3, np.clip(rng.uniform(-1.3, 1.3, (2, 4000)), -1, 1)
    form = on_forms(*(Form.coordinate(center[k], radius[k], k, 2) for k in range(2)))
    miss = np.abs(on_numbers(*(center + radius * at)) - form.center - (form.slope * at).sum(axis=0))
    assert (miss <= form.error.sum(axis=0) + 1e-12).all()
    assert np.median(form.error.sum(axis=0)[(radius < 0.01).all(axis=0)]) < 1e-4
