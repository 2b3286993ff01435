"""Types for annotations: arrays, and the classes of libraries that are slow to import."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Flags = NDArray[np.bool_]

# Only the type checker loads these, so code that makes or tests for one must import the library itself.
if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
    from matplotlib.figure import Figure as Figure
    from pandas import DataFrame as DataFrame
    from pyomo.core import ConcreteModel as ConcreteModel
else:
    Axes = Figure = DataFrame = ConcreteModel = Any


def data_frame(data: object, **options: object) -> DataFrame:
    from pandas import DataFrame

    return DataFrame(data, **options)
