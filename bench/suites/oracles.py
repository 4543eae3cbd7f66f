"""All oracles and the verifier against exhaustive search, the smaller problems at scale, and `worst`."""

import math
from collections.abc import Iterator

import numpy as np

from wattbound import api, catalogue
from wattbound.bench.agreement import disagreements, tiny
from wattbound.bench.forgery import highest_confirmed
from wattbound.bench.suites.lab import Lab, Row, entry, figure, percent
from wattbound.core.errors import LOG
from wattbound.core.progress import progress
from wattbound.core.rounding import EVALUATION_ERROR

_INSTANCES, _FORGERIES = 100, 100
_ENOUGH = 0.005
# Each instance is the generator's options, or a name from the library.
_AT_SCALE: dict[str, list[Row | str]] = {
    "provisioning": [{"trace": "nasa-web", "servers": 512, "cores": 1}],
    "dispatch": [{"jobs": 1000}, {"jobs": 200, "centers": 8}, {"jobs": 200, "centers": 8, "delay_weight": 0.99}],
    "placement": [{"servers": 1000}, {"churn": True}, {"churn": True, "static_watts": 0.2}, "placement-medium"],
    "two-stage": [{"jobs": 100}, {"jobs": 100, "load": 0.7}],
    "priority": [
        {"trace": "lpc", "start": 20_000_000, "max_runtime": 600, "processors": 8},
        {"tasks": 150, "objective": "cost"},
    ],
    "workflow": ["workflow-large"],
}
_WEAK = {
    "batch": "easy+timeout",
    "dvfs": "eta+soft-reactive",
    "provisioning": "last-value",
    "dispatch": "round-robin",
    "placement": "mlf",
    "workflow": "j-opt",
    "priority": "double-priority",
}


def agreement(lab: Lab) -> Iterator[Row]:
    for name in catalogue.NAMES:
        search = tiny(catalogue.problem(name))
        faults = 0
        valued = 0
        false = 0
        with progress(name, _INSTANCES) as update:
            for seed in range(_INSTANCES):
                instance, limit = search.draw(rng := np.random.default_rng(seed))
                for message in disagreements(instance, limit, seed):
                    LOG.error("%s, seed %d: %s", name, seed, message)
                    faults += 1
                if (optimum := search.optimum(instance, limit)) < math.inf:
                    confirmed, count = highest_confirmed(instance, limit, _FORGERIES, rng)
                    valued += count
                    false += int(confirmed > optimum * (1 + EVALUATION_ERROR))
                update(seed + 1, "")
        cells = {"Instances": _INSTANCES, "Disagreements": faults, "Certificates valued": valued, "False bounds": false}
        yield entry("agreement", {"Problem": f"`{name}`", **cells})


def at_scale(lab: Lab) -> Iterator[Row]:
    """Each search stops at 0.5%, or after 30 s. `priority` is bounded at the service of `double-priority`."""
    for name, settings in _AT_SCALE.items():
        rows = []
        for setting in settings:
            label, instance = (setting, setting) if isinstance(setting, str) else _generated(lab, name, setting)
            rows.append(lab.proof(instance, gap=_ENOUGH, match="double-priority" if name == "priority" else None))
            yield entry("oracles", {"Instance": f"`{label}`", **rows[-1]})
        yield figure(f"worst-{name}", max(row["Gap (%)"] for row in rows))
        yield figure(f"certified-{name}", max(row["Certified (%)"] for row in rows))


def _generated(lab: Lab, name: str, options: Row) -> tuple[str, object]:
    """The arguments of `generate`, and the instance."""
    flags = (f"--{key.replace('_', '-')} {value}".removesuffix(" True") for key, value in options.items())
    return " ".join([name, *flags]), lab.make(name, **options)


def worst(lab: Lab) -> Iterator[Row]:
    for name, method in _WEAK.items():
        found = api.worst(name, method)
        [row] = found.comparison.rows
        cells = {"Random workloads": found.drawn, "Their worst gap (%)": percent(found.random_gap)}
        gap = [percent(row["gap_min"]), percent(row["gap_max"])]
        yield entry("worst", {"Problem": f"`{name}`", "Method": f"`{method}`", **cells, "Gap found (%)": gap})
