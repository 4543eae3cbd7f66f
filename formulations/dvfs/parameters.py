"""What can be tuned in the default oracle of `dvfs`. No value can make a bound wrong."""

from dataclasses import dataclass

from wattbound.formulations.dvfs.bounds.spells import MAX_GROUP, SEARCH_LIMITS, LabelLimits

_COMPLETION_LIMITS = LabelLimits(labels=600_000, comparisons=100_000_000)


@dataclass(frozen=True)
class Parameters:
    """A share is of the time that is left when its step begins.

    Attributes:
        exact_variables: HiGHS gets the exact model up to this size.
        likely_tasks: Up to so many tasks, the spell bound often meets the best schedule, so a proof is the aim.
        subset_tasks: Up to so many tasks, every subset of them is tried as a spell.
        solver_delay_s: HiGHS waits this long, as the search most often meets the subset bound before it could start.
        bounds_share: For all bounds, which leaves some time to hand in.
        potential_share: Of one limit's time for bounds, for its potential.
        coarse_arcs: The coarsest grid pays only on instances with so many arcs.
        max_arcs: The most arcs of a grid, which keeps it in memory.
        worth_refining: Where spells can take over, grids stop once one closes less than this share of the gap.
        spell_group: The most tasks of a group whose spells are searched.
        spell_tasks: The most rows of the master programme, which has one for each task. The smallest groups go first.
        label_limits: When the search of a group's spells gives up.
        completion_limits: The same for the search backwards in time, which finds the ways to complete a spell.
        first_delta: How far above the spell bound the first partition of a group looks, in switches.
        partitions_s: The most seconds for all partitions where no proof is the aim, as the later ones gain little.
        listed_labels: The most labels of one listing of spells.
        partition_states: The most states of one search for the cheapest partition into them.
        search_share: For all the runs of annealing.
        short_run: The length of the first runs, in moves for each task.
        short_share: The most that one of those may take.
        waiting_share: The longest wait for the potential that guides the second.
        growth: Each later run is so many times as long. Crossover keeps what every run gains, so they can grow slowly.
        multistart_tasks: Past so many tasks, luck evens out, and one long run beats many short ones.
        multistart_share: For the many short runs of a core that is done with bounds.
        multistart_run_s: One of them takes at most so many seconds,
        multistart_run_share: or this share of the time since the first, if that is more.
        piece_tasks: The size of a long instance's pieces.
        fewest_pieces: An instance is split only if it makes so many.
    """

    exact_variables: int = 30_000
    likely_tasks: int = 100
    subset_tasks: int = 12
    solver_delay_s: float = 0.5
    bounds_share: float = 0.93
    potential_share: float = 0.4
    coarse_arcs: int = 1_000_000
    max_arcs: int = 30_000_000
    worth_refining: float = 0.03
    spell_group: int = MAX_GROUP
    spell_tasks: int = 4000
    label_limits: LabelLimits = SEARCH_LIMITS
    completion_limits: LabelLimits = _COMPLETION_LIMITS
    first_delta: float = 0.125
    partitions_s: float = 2
    listed_labels: int = 4_000_000
    partition_states: int = 6_000_000
    search_share: float = 0.97
    short_run: int = 200
    short_share: float = 0.25
    waiting_share: float = 0.75
    growth: float = 1.5
    multistart_tasks: int = 5000
    multistart_share: float = 0.9
    multistart_run_s: float = 1.0
    multistart_run_share: float = 0.3
    piece_tasks: int = 4000
    fewest_pieces: int = 6


DEFAULTS = Parameters()
