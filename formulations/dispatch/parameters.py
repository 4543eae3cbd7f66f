"""What can be tuned in the default oracles of `dispatch` and `two-stage`. No value can make a bound wrong."""

from dataclasses import dataclass

from wattbound.formulations.annealing import Cooling


@dataclass(frozen=True)
class Parameters:
    """A share is of the time that is left when its step begins.

    Attributes:
        sorting_counts: The most counts of jobs per centre that are tried where sorting solves each.
        transport_steps: The same where each is a transportation problem, times the cube of the jobs.
        enumerated: Up to so many assignments of `two-stage` are all tried.
        exact_jobs: HiGHS gets the exact model up to so many jobs.
        price_cells: Valuing prices fills a table of about jobs² / centres cells. Past this, the tangent bound stands.
        prices_share_before_solver: For the prices, where HiGHS follows them.
        search_share: For all the runs of annealing.
        first_run: The length of the first, in moves for each job.
        longest_run: That of the last.
        cooling: Its temperatures, as shares of what moving one job changes.
    """

    sorting_counts: int = 30_000_000
    transport_steps: float = 3e8
    enumerated: int = 5_000_000
    exact_jobs: int = 25
    price_cells: int = 4_000_000
    prices_share_before_solver: float = 0.2
    search_share: float = 0.95
    first_run: int = 500
    longest_run: int = 200_000
    cooling: Cooling = Cooling(hot=0.1, cold=1e-4)


DEFAULTS = Parameters()
