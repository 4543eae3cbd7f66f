"""The settings of the default oracle of `batch`."""

from dataclasses import dataclass, field

from wattbound.formulations.annealing import Cooling


@dataclass(frozen=True)
class Negotiating:
    """Negotiated congestion. Prices are shares of what a busy node costs, and loads are shares of the capacity.

    A window is the time from a typical job's submission to its deadline.

    Attributes:
        cells: The grid has so many cells in a window.
        exact_tasks: In the coarse sweeps, so many of the largest tasks in each window keep their exact times. The
            others are rounded to the grid.
        busy_tasks: So many in each window move in every sweep, and the others less often, as they are smaller.
        stiffness: ρ, in the first and in the last sweep.
        pace: The share of ρ by which λ follows the load.
        toll: The toll for overfilling, in the last sweep. It rises from 0.
        edge_s: For how many seconds it is charged where an excess begins or ends.
        cooling: The temperatures of a large task, as shares of its cost.
        fine_sweeps: The sweeps in which every task has its exact times.
        near_cells: In those, a small task looks so many cells to either side.
        toll_growth, toll_decay: In a round of the repair, the factors on the toll of an overfull cell, and of another.
        free_rounds: The rounds of the repair before tasks are pinned to the known schedule.
    """

    cells: float = 72
    exact_tasks: float = 70
    busy_tasks: float = 30
    stiffness: tuple[float, float] = (0.3, 10)
    pace: float = 0.3
    toll: float = 1.0
    edge_s: float = 300
    attempts: int=7
    retry_share: float=.4
    first_pins: float=2
    more_pins: float=2
    warm_share: float=.4
    patience: int=80
    blame_decay: float=.97
    share_power: float=1
    last: float=3
    wall_toll: float = 1
    cooling: Cooling = Cooling(0.02, 0.0002)
    fine_share: float = 0.1
    near_cells: int = 2
    toll_growth: float = 1.15
    toll_decay: float = 0.97
    free_rounds: int = 150


@dataclass(frozen=True)
class Annealing:
    """Ruin and recreate, on some tasks that run near one another.

    Attributes:
        tasks: The fewest and the most tasks that a region is centred on.
        rounds, moves_per_task: A run has so many rounds, and about so many moves for each of its tasks.
        hot, cool: A hot run and a cool one start between these temperatures, as shares of the mean cost of a task.
        cold: The temperature at which both end.
        absent_shares: The shares of its tasks that a hot run may begin without.
        all_back, unguided: So far into the run, all are back, and the duals' guidance is gone.
        size_powers: A task's chance to lead a move goes with this power of its area, at a run's start and at its end.
        late_odds: While the limit is broken, late tasks lead so many more moves.
        late_penalty: And a tick of lateness then costs as much as so many ticks of the whole cluster.
    """

    tasks: tuple[int, int] = (40, 800)
    rounds: int = 20
    moves_per_task: int = 25
    hot: tuple[float, float] = (0.12, 2)
    cool: tuple[float, float] = (0.003, 0.1)
    cold: float = 0.0005
    absent_shares: tuple[float, ...] = (0, 0.6, 0.8, 0.9)
    all_back: float = 0.7
    unguided: float = 0.85
    size_powers: tuple[float, float] = (0.8, 0.4)
    late_odds: float = 0.3
    late_penalty: float = 100


@dataclass(frozen=True)
class Parameters:
    annealing: Annealing = field(default_factory=Annealing)
    negotiating: Negotiating = field(default_factory=Negotiating)


DEFAULTS = Parameters()
