"""All oracles and methods against exhaustive search."""

from collections.abc import Iterator

import numpy as np

from wattbound import catalogue
from wattbound.bench.agreement import disagreements, tiny
from wattbound.bench.suites.lab import Lab, Row
from wattbound.core.errors import LOG
from wattbound.core.progress import progress

_INSTANCES = 1000


def agreement(lab: Lab) -> Iterator[Row]:
    for name in catalogue.NAMES:
        problem, found = catalogue.problem(name), 0
        with progress(name, _INSTANCES) as update:
            for seed in range(_INSTANCES):
                instance, limit = tiny(problem).draw(np.random.default_rng(seed))
                for message in disagreements(instance, limit, seed):
                    LOG.error("%s, seed %d: %s", name, seed, message)
                    found += 1
                update(seed + 1, "")
        yield {"problem": name, "instances": _INSTANCES, "disagreements": found}
