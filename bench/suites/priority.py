"""Priority scheduling: the oracle on small and real instances, and the methods against it."""

from collections.abc import Iterator

from wattbound import api, catalogue
from wattbound.bench.suites.lab import Lab, Row


def run(lab: Lab) -> Iterator[Row]:
    lab.bound(lab.make("priority", tasks=5), 60, 200)
    for objective in ("energy", "cost"):
        instances = [lab.make("priority", seed, objective=objective) for seed in range(10)]
        for limit in ("none", "double-priority", "min-turnaround"):
            found = [
                lab.bound(i, limit=float("inf") if limit == "none" else lab.run(i, limit).service) for i in instances
            ]
            row: Row = {
                "15 tasks": objective,
                "service limit": limit,
                "proved of 10": sum(f.status == "optimal" for f in found),
            }
            yield row | {"longest_seconds": round(max(f.seconds for f in found), 1)}
    window: Row = {"trace": lab.file("swf/LPC*"), "start": 20_000_000, "max_runtime": 600, "processors": 8}
    problem = catalogue.problem("priority")
    for objective in ("energy", "cost"):
        instance = lab.make("priority", objective=objective, **window)
        for method in problem.methods():
            [result] = api.gap(instance, method.name).to_dict("records")
            figures = {
                key: result[key] for key in ("method", "objective", "service", "completion_ticks", "gap_min", "gap_max")
            }
            yield {"LPC": objective, **figures, "oracle_gap": result["best"] / result["lower_bound"] - 1}
