import numpy as np
import pytest

import milp_mech as mm


def test_the_plot_shows_every_move(tmp_path):
    instance = mm.random_instance("erm", 0, rows=60)
    columns = dict(
        zip(["$a^", "_b", "label", "reward"], instance.source.spec["data"]["columns"].values(), strict=True)
    )
    result = mm.solve(mm.load(instance, {"data.columns": columns}))
    (axes,) = result.plot(tmp_path / "plane.png").axes
    (arrows,) = [artist for artist in axes.collections if hasattr(artist, "U")]
    ends = arrows.XY + np.column_stack([arrows.U, arrows.V])
    assert len(ends) == result.outcome.moved_up + result.outcome.moved_down > 0
    assert ends @ result.classifier.weights == pytest.approx(-result.classifier.intercept)


@pytest.mark.parametrize("features", [1, 3])
def test_other_dimensions_plot_every_score(features, tmp_path):
    result = mm.solve(mm.random_instance("erm", 0, rows=50, features=features))
    counts = [bars.get_data().values.sum() for bars in result.plot(tmp_path / "scores.png").axes[0].patches]
    assert (counts[0] + counts[2], counts[1] + counts[3]) == (
        50,
        result.outcome.moved_up + result.outcome.moved_down,
    )
