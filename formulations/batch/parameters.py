"""The settings of the default oracle of `batch`. A window lasts from a typical job's submission to its deadline."""

from dataclasses import dataclass

from wattbound.formulations.annealing import Cooling


@dataclass(frozen=True)
class Negotiating:
    """Negotiated congestion. Prices are shares of what a busy node costs, and loads are shares of the capacity.

    Attributes:
        exact_tasks: In the coarse sweeps, so many of the largest tasks in each window keep their exact times. The
            others are rounded to the grid.
        busy_tasks: So many in each window move in every sweep, and the others less often, as they are smaller.
        stiffness: ρ, in the first and in the last sweep.
        pace: The share of ρ by which λ follows the load.
        toll: The toll for overfilling, in the last sweep. It rises from 0.
        edge_s: For how many seconds it is charged where an excess begins or ends.
        cooling: The temperatures of a large task, as shares of its cost.
        warm_share: Sweeps that start from a plan leave out this share of the cooling.
        fine_share, fine_sweeps: The fine sweeps take this share of the coarse ones' time, and are at least so many.
        near_cells: In those, a small task looks so many cells to either side.
        toll_growth, toll_decay: In a round of the repair, the factors on the toll of an overfull cell, and of another.
        patience: The repair gives up after so many rounds in which the excess has not fallen by a tenth.
        margin: In a cell that is overfull, the price aims at a load so far under the capacity.
        wide_share: It is less in proportion, if the typical task takes less than this share of the cluster.
        retries: How often a first negotiation tries again where the repair has failed.
        retry_windows: A retry frees the tasks within about so many windows of an overfull cell.
        margin_step, most_margin: It widens the margin there by so much, up to this.
        pin_growth: The first retry pins one task to the known plan, and each later one so many times as many.
        retry_share: A retry's sweeps take this share of the first ones' time for each task that is free.
    """

    exact_tasks: float = 70
    busy_tasks: float = 30
    stiffness: tuple[float, float] = (0.3, 10)
    pace: float = 0.3
    toll: float = 1.0
    edge_s: float = 180
    cooling: Cooling = Cooling(0.02, 0.0002)
    warm_share: float = 0.4
    fine_share: float = 0.1
    fine_sweeps: int = 7
    near_cells: int = 2
    toll_growth: float = 1.15
    toll_decay: float = 0.97
    patience: int = 50
    margin: float = 0.05
    wide_share: float = 0.15
    retries: int = 25
    retry_windows: float = 0.25
    margin_step: float = 0.04
    most_margin: float = 0.17
    pin_growth: float = 1.4
    retry_share: float = 0.4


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
class Packing:
    """Putting jobs that take part of a node on labels.

    Attributes:
        toll: While there is no other way, a tick without room costs as much as so many of a busy node.
        noise: The standard deviation of the logarithm of a random factor on a job's place in the first order.
        rounds: A first packing that needs too many nodes gets so many rounds of repair.
        length_power: A job's chance to lead a move goes with this power of its length.
        reach_power: A move looks a window far, times a uniform random number to this power.
        heat: The first temperature, as a share of what a busy node costs while the leader runs.
    """

    toll: float = 300
    noise: float = 0.15
    rounds: int = 4
    length_power: float = 0.7
    reach_power: float = 3
    heat: float = 0.002


@dataclass(frozen=True)
class Parameters:
    """How the oracle divides its work.

    Attributes:
        exact_variables: HiGHS joins in if the exact model has at most so many variables.
        head_start_s: The search first has so many seconds to itself for each job.
        piece_jobs: A longer instance gets its multipliers in pieces of about so many jobs.
        margin_windows: A piece also holds the jobs within so many windows, so that its prices are right at its edges.
        guiding_share: The search waits at most this share of its first turn for the first multipliers.
        bound_share, spent_bound_share: The share of the work that goes to better multipliers while those are gaining,
            and once they have ceased to.
        cells: The search's grid has so many cells in a window.
        least_jobs: With fewer jobs, annealing is enough, and nothing is negotiated unless jobs share or pause.
        chunk_tasks: The first negotiation takes the tasks in order of time, about so many at once.
        task_s, chunk_s: A chunk's coarse sweeps take so many seconds for each task, and at most so many in all.
        chunk_share: Those of all chunks take at most this share of the first turn.
        region_windows: The least and the most windows that a later negotiation spans.
        region_margins: Its margin is drawn between these.
        window_s: Its coarse sweeps take so many seconds for each.
        least_share: Each way of improving a region keeps about this share of the time, however little it gains.
        layout_s: With shared nodes or pauses, each way of improving a schedule works for so many seconds at a time.
    """

    exact_variables: int = 6000
    head_start_s: float = 0.01
    piece_jobs: int = 6000
    margin_windows: float = 2
    guiding_share: float = 0.3
    bound_share: float = 0.4
    spent_bound_share: float = 0.08
    cells: float = 72
    least_jobs: int = 40
    chunk_tasks: int = 12_000
    task_s: float = 0.001
    chunk_s: float = 0.9
    chunk_share: float = 0.35
    region_windows: tuple[float, float] = (0.5, 3)
    region_margins: tuple[float, float] = (0, 0.05)
    window_s: float = 0.1
    least_share: float = 0.1
    layout_s: float = 0.25
    negotiating: Negotiating = Negotiating()
    annealing: Annealing = Annealing()
    packing: Packing = Packing()


DEFAULTS = Parameters()
