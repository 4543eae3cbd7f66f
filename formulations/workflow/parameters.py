"""What can be tuned in the default oracle of `workflow`. No value can make a bound wrong."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Parameters:
    """A share is of the time that is left when its step begins.

    Attributes:
        compact_units: CP-SAT gets the compact model up to so many task instances, if their ticks are few.
        exact_variables: Otherwise, it gets the model with numbered hosts up to this size.
        likely_tasks: Up to so many tasks, the bounds often meet the best schedule, so a proof is the aim.
        prices_share: For the prices of the bound on host time.
        entries: About the most pairs of a task and an interval in that bound.
        price_steps: Its subgradient steps,
        price_steps_per_task: and so many more for each task.
        first_stretches: The task instances of the first relaxation of stretches.
        stretches_growth: The least growth from one to the next.
        quick_stretches_s: After one that took less than this, the next is half as large again.
        most_stretches: The task instances of the largest.
        stretches_share: Of one limit's time, for one relaxation.
        search_share: For the search at all limits.
        dispatch_share: Of one limit's time, for dispatching with hindsight.
        one_host_share: The same, for a search on one host, where switches are dear and all tasks might fit.
        race_share: The same, for the race between annealing and ruin and recreate.
        rebuilding_tasks: Ruin and recreate joins that race from so many tasks on. Annealing does as well on fewer.
        rebuilding_cells: Each host and switch has room for every task and edge. Past so many cells, it stays out too.
        first_run: The tasks that the race's first run passes over, for each pair of tasks,
        most_first_run: and at most in all.
        longest_run: The same for its last run, times the cube of the tasks.
    """

    compact_units: int = 30
    exact_variables: int = 5000
    likely_tasks: int = 100
    prices_share: float = 0.3
    entries: int = 400_000
    price_steps: int = 1000
    price_steps_per_task: int = 100
    first_stretches: int = 8
    stretches_growth: int = 4
    quick_stretches_s: float = 0.3
    most_stretches: int = 160
    stretches_share: float = 0.5
    search_share: float = 0.97
    dispatch_share: float = 0.04
    one_host_share: float = 0.15
    race_share: float = 0.95
    rebuilding_tasks: int = 11
    rebuilding_cells: int = 20_000_000
    first_run: int = 100
    most_first_run: int = 15_000_000
    longest_run: int = 5000


DEFAULTS = Parameters()
