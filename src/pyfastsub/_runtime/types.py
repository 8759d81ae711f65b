"""Type aliases."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

# Called now and then with the share of a job that is left. It raises to cancel the job.
Listener = Callable[[float], None]
