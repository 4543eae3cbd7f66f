"""All oracles and methods against exhaustive search."""

from collections.abc import Iterator

from wattbound.bench.agreement import disagreements
from wattbound.bench.suites.lab import Lab, Row
from wattbound.core.errors import LOG
from wattbound.core.progress import progress

_INSTANCES = 1000


def agreement(lab: Lab) -> Iterator[Row]:
    for name, problem in lab.problems.items():
        found = 0
        with progress(name, _INSTANCES) as update:
            for seed in range(_INSTANCES):
                for message in disagreements(problem, seed):
                    LOG.error("%s, seed %d: %s", name, seed, message)
                    found += 1
                update(seed + 1, "")
        yield {"problem": name, "instances": _INSTANCES, "disagreements": found}
