"""A finished study, and its files."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path

import pandas as pd

from wattbound.bench.study import code
from wattbound.bench.study.store import key
from wattbound.core.errors import LOG
from wattbound.core.outputs import make_folder, replacing, write_text
from wattbound.core.schema import Answer, Document
from wattbound.reporting import summary
from wattbound.reporting.latex import latex
from wattbound.reporting.tables import write_csv
from wattbound.running.gaps import COLUMNS, Comparison, GapRow

TABLES = ("results.csv", "results.parquet", "summary.csv", "paired.csv", "summary.tex")
_MADE_BY = "made-by.txt"


@dataclass(frozen=True)
class Results:
    """`table` has one row for each cell. `comparisons` hold each instance's solutions, for figures."""

    name: str
    comparisons: Sequence[Comparison[Document, Answer]]

    @cached_property
    def rows(self) -> list[GapRow]:
        return [row for comparison in self.comparisons for row in comparison.rows]

    @cached_property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows) if self.rows else pd.DataFrame(columns=[*COLUMNS, "setting"])

    @property
    def summary(self) -> pd.DataFrame:
        return pd.DataFrame(summary.summarise(self.table))

    @property
    def paired(self) -> pd.DataFrame:
        return pd.DataFrame(summary.paired(self.table))

    def write(self, folder: Path, study: Path) -> None:
        _set_aside_earlier_tables(folder, study, self.name)
        summarised = summary.summarise(self.table)
        write_csv(self.rows, folder / "results.csv")
        write_csv(summarised, folder / "summary.csv")
        write_csv(summary.paired(self.table), folder / "paired.csv")
        write_text(folder / "summary.tex", latex(summarised))
        # A sweep may mix numbers and text, which one Parquet column cannot hold.
        mixed = [name for name in self.table if str(name).startswith("sweep_") and self.table[name].dtype == object]
        with replacing(folder / "results.parquet") as scratch:
            self.table.astype(dict.fromkeys(mixed, str)).to_parquet(scratch, index=False)


def _set_aside_earlier_tables(folder: Path, study: Path, name: str) -> None:
    """Tables of another study, or of another build of wattbound, may have been cited. This run cannot make them."""
    author = f"{code.this_build()}\n{key(str(study.resolve()), name)}\n"
    made_by = folder / _MADE_BY
    earlier = [folder / table for table in TABLES if (folder / table).exists()]
    if earlier and not (made_by.exists() and made_by.read_text() == author):
        kept = make_folder(next(path for k in count(1) if not (path := folder / f"earlier-{k}").exists()))
        for path in earlier:
            path.rename(kept / path.name)
        LOG.warning("The tables from another study, or another build of wattbound, are now in %s.", kept)
    write_text(made_by, author)
