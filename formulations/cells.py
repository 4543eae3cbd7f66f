"""Finding a tick on a grid, inside a kernel."""

from wattbound.core.kernel import inner
from wattbound.core.schema import Ints


@inner
def cell_of(nodes: Ints, tick: int) -> int:
    """The last of the rising nodes that is at or before the tick, or -1. `np.searchsorted` is slow to compile."""
    low, high = -1, len(nodes)
    while high - low > 1:
        middle = (low + high) >> 1
        if nodes[middle] <= tick:
            low = middle
        else:
            high = middle
    return low
