"""A finished study, and its files."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from wattbound.bench import summary
from wattbound.bench.gap import COLUMNS, Comparison
from wattbound.bench.tables import write_csv
from wattbound.core.files import replacing, write_text


@dataclass(frozen=True)
class Results:
    """`table` has one row for each cell. `comparisons` hold each instance's solutions, for figures."""

    name: str
    comparisons: Sequence[Comparison]

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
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

    def write(self, folder: Path) -> None:
        summarised = summary.summarise(self.table)
        write_csv(self.rows, folder / "results.csv")
        write_csv(summarised, folder / "summary.csv")
        write_csv(summary.paired(self.table), folder / "paired.csv")
        write_text(folder / "summary.tex", summary.latex(summarised))
        # A sweep may mix numbers and text, which one Parquet column cannot hold.
        mixed = [name for name in self.table if str(name).startswith("sweep_") and self.table[name].dtype == object]
        with replacing(folder / "results.parquet") as scratch:
            self.table.astype(dict.fromkeys(mixed, str)).to_parquet(scratch, index=False)
