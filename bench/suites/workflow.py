"""How tight the `workflow` oracle is. Each search stops at 1%, or after 30 s."""

from collections.abc import Iterator
from itertools import product

from wattbound.bench.suites.lab import Lab, Row, entry, figure

_SMALL = ("cybershake-30", "epigenomics-24", "inspiral-30", "montage-25", "sipht-30")
_MEDIUM = tuple(f"{name.partition('-')[0]}-100" for name in _SMALL)
_LARGE = ("cybershake-1000", "epigenomics-997", "inspiral-1000", "montage-1000")
_CORES, _ENOUGH = (4, 8, 16), 0.01


def run(lab: Lab) -> Iterator[Row]:
    for label, names in (("small", (*_SMALL, *_MEDIUM)), ("large", _LARGE)):
        found = []
        for name in names:
            proofs = [lab.proof(lab.make("workflow", trace=name, cores=k), gap=_ENOUGH) for k in _CORES]
            found += proofs
            cells = {f"{cores} cores": row["Gap (%)"] for cores, row in zip(_CORES, proofs, strict=True)}
            yield entry("pegasus", {"Workflow": name, **cells, "Certified, at worst": _worst(proofs, "Certified (%)")})
        yield figure(f"worst-{label}", _worst(found, "Gap (%)"))
        yield figure(f"certified-{label}", _worst(found, "Certified (%)"))
    found = []
    for names, count, seed in product((_SMALL, _MEDIUM), (10, 20), (0, 1)):
        found.append(lab.proof(lab.make("workflow", trace=list(names), workflows=count, seed=seed), gap=_ENOUGH))
        mix = f"{count} of about {100 if names is _MEDIUM else 25} tasks"
        yield entry("mixes", {"Mix": mix, "Seed": seed, **found[-1]})
    yield figure("worst-mix", _worst(found, "Gap (%)"))
    yield figure("certified-mix", _worst(found, "Certified (%)"))


def _worst(rows: list[Row], column: str) -> float:
    return max(row[column] for row in rows)
