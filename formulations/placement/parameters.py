"""What can be tuned in the default oracle of `placement`. No value can make a bound wrong."""

from dataclasses import dataclass

from wattbound.formulations.annealing import Cooling


@dataclass(frozen=True)
class Parameters:
    """A share is of the time that is left when its step begins.

    Attributes:
        exact_variables: HiGHS gets the exact model up to this size.
        rejection_cells: Pricing rejections takes a table of segments by rejections. Past this, their price stays 0.
        turnover_share: For the prices of the turnover bound.
        search_cells: The most cells of the search's tables, which keeps them in memory.
        search_share: For all the runs of annealing.
        first_run: The length of the first, in moves for each VM.
        longest_run: That of the last, in moves for each pair of VMs.
        moves_per_start: A run has one hot start for so many moves of each VM,
        most_starts: up to so many,
        hot_share: and gives them this share of its moves. The rest refine the best of them.
        hot: Temperatures that can empty a server, as shares of the least energy of a VM of median lifetime.
        warm: Those that keep the order in which the servers fill and empty.
    """

    exact_variables: int = 5000
    rejection_cells: int = 20_000_000
    turnover_share: float = 0.5
    search_cells: int = 50_000_000
    search_share: float = 0.95
    first_run: int = 200
    longest_run: int = 400
    moves_per_start: int = 3000
    most_starts: int = 20
    hot_share: float = 0.55
    hot: Cooling = Cooling(hot=1.0, cold=3e-3)
    warm: Cooling = Cooling(hot=0.15, cold=3e-4)


DEFAULTS = Parameters()
