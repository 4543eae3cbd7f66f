"""Solutions of `two-stage` in which each centre's VMs are placed optimally."""

import numpy as np

from wattbound.core.errors import DoesNotApply
from wattbound.core.schema import Ints
from wattbound.formulations.dispatch.bounds.exact import exact_dispatch
from wattbound.heuristics.two_stage import repaired
from wattbound.problems import two_stage
from wattbound.problems.spread import best_counts


def staged_optimal(instance: two_stage.Instance, rng: np.random.Generator) -> two_stage.Solution:
    """The optimal dispatch, blind to the servers, and then the optimal placement in each centre."""
    center = exact_dispatch(instance)
    if center is None:
        raise DoesNotApply("The dispatch stage is too large to solve exactly.")
    return placed(instance, repaired(instance, center))


def placed(instance: two_stage.Instance, center: Ints) -> two_stage.Solution:
    needed = zip(instance.centers, two_stage.vms_per_center(instance, center), strict=True)
    return two_stage.assemble(instance, center, [best_counts(site.servers, vms) for site, vms in needed])
