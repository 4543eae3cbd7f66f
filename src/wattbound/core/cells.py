"""Finding a tick in a grid, for kernels. NumPy's own search takes over a second to compile."""

from wattbound.core.kernel import inner
from wattbound.core.schema import Ints


@inner
def cell_of(ticks: Ints, tick: int) -> int:
    """The last of the rising ticks that is not after this one, or the first if all are."""
    low, high = 0, len(ticks)
    while high - low > 1:
        middle = (low + high) // 2
        if ticks[middle] <= tick:
            low = middle
        else:
            high = middle
    return low
