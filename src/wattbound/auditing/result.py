"""A finished audit."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from wattbound.auditing import advice, levers
from wattbound.auditing.findings import AuditRow, Findings, Pricing
from wattbound.auditing.lever_rows import LevelRow, Levers, ShedRow, ShiftRow
from wattbound.auditing.meter import Meter
from wattbound.auditing.slurm import slurm_conf
from wattbound.auditing.timeline import Timeline


@dataclass(frozen=True)
class Audit:
    """What switching idle nodes off would have saved, and what the other `levers` could add.

    `rows` are those of `--json`, and `table` is them as a frame. If Ctrl-C `interrupted` the search for `shifts`, some
    of those are missing.
    """

    timeline: Timeline
    pricing: Pricing
    findings: Findings
    levers: Levers
    meter: Meter | None
    warnings: list[str]
    assumptions: list[str]
    interrupted: bool = False

    @property
    def shifts(self) -> list[ShiftRow]:
        return self.levers.shifts

    @property
    def rows(self) -> list[AuditRow | LevelRow | ShedRow | ShiftRow]:
        others = self.levers
        return [*self.findings.rows, *others.packed, *others.levels, *others.shed, *others.shifts]

    @cached_property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows)

    @property
    def summary(self) -> list[str]:
        """The finding, in a few sentences."""
        return [
            *advice.the_bill(self.timeline, self.findings),
            *advice.switching_off(self.timeline, self.findings),
            *levers.sentences(self.findings, self.levers),
        ]

    @property
    def slurm_conf(self) -> list[str]:
        """The lines that set the recommended time-outs; none, if the nodes are best left on."""
        return slurm_conf(self.timeline.cluster, self.findings.groups, self.findings.chosen)

    @property
    def site_template(self) -> list[str]:
        """The lines of a site file to fill in; none, if the audit had watts."""
        return [] if self.timeline.has_watts else advice.site_template(self.timeline.pools)
