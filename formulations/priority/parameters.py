"""What can be tuned in the default oracle of `priority`. No value can make a bound wrong."""

from dataclasses import dataclass

from wattbound.formulations.annealing import Cooling


@dataclass(frozen=True)
class Parameters:
    """A share is of the time that is left when its step begins.

    Attributes:
        exact_tasks: Under a service limit, a solver gets the exact model up to so many tasks.
        highs_terms: That is HiGHS up to so many terms, and CP-SAT beyond.
        assignment_tasks: With no limit the model is a plain assignment, which HiGHS gets up to so many tasks
        assignment_variables: and so many variables.
        lp_cuts: The most cuts of the LP that prices the last end.
        lp_assignments: Its most assignment variables. Past this, the last end gets no price.
        lp_seconds: The longest that it may take.
        duals_share: For the duals.
        duals_share_before_solver: The same, where a solver follows them.
        search_share: For all the runs of annealing.
        first_run: The length of the first, in moves for each task.
        longest_run: That of the last, in moves for each pair of tasks.
        cooling: Its temperatures, as shares of what moving one task changes.
    """

    exact_tasks: int = 40
    highs_terms: int = 300_000
    assignment_tasks: int = 1000
    assignment_variables: int = 10_000
    lp_cuts: int = 2000
    lp_assignments: int = 200_000
    lp_seconds: float = 10
    duals_share: float = 0.9
    duals_share_before_solver: float = 0.2
    search_share: float = 0.95
    first_run: int = 300
    longest_run: int = 5000
    cooling: Cooling = Cooling(hot=0.3, cold=0.003)


DEFAULTS = Parameters()
