"""What an audit says to people: its finding in sentences, its tables, and the lines for `slurm.conf`."""

import json
import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from wattbound.auditing.cluster import Cluster
from wattbound.auditing.findings import KEPT_SHARE, WORTHWHILE_SHARE, AuditRow, Findings
from wattbound.auditing.notes import counted
from wattbound.auditing.policies import ALWAYS_ON, OPTIMUM, Policy
from wattbound.auditing.pools import ALL, Pool
from wattbound.instances.readers.units import NO_CURRENCY

if TYPE_CHECKING:
    from wattbound.auditing.shifting import ShiftRow

_DAY_S, _YEAR_S = 86_400, 365.25 * 86_400
# Slurm marks a node down if it boots for longer than ResumeTimeout, so that gets this many boot times.
_RESUME_ROOM = 2
_OBJECTIVES = {"kwh": "energy", "money": "money", "kg_co2": "CO2"}
SHIFT_RULE = (
    "Each saving is over the recorded starts with perfect switching. It lies between what a schedule that was found "
    "saves, and what no schedule can exceed."
)
Cells = list[list[str]]


def amount(value: float) -> str:
    """Three significant figures, as no watts are known better."""
    digits = 2 - math.floor(math.log10(abs(value))) if abs(value) >= 1e-6 else 0
    return f"{round(value, digits) + 0.0:,.{max(digits, 0)}f}"


def share(value: float) -> str:
    return f"{round(value, 3) + 0.0:.1%}"


def duration(seconds: float) -> str:
    for unit, size, most in (("s", 1, 120), ("min", 60, 120), ("h", 3600, 48)):
        if seconds < most * size:
            return f"{round(seconds / size, 1):g} {unit}"
    return f"{seconds / _DAY_S:,.1f} days"


def between(values: Iterable[float | None], show: Callable[[float], str] = amount) -> str:
    """The range over the placements."""
    known = [value for value in values if value is not None]
    if not known:
        return "-"
    low, high = show(min(known)), show(max(known))
    return low if low == high else f"{low} to {high}"


def whole_number(value: float) -> str:
    return f"{value:,.0f}"


def policy_name(policy: Policy) -> str:
    if policy.minutes is None:
        return "always on" if policy == ALWAYS_ON else "optimum"
    return f"off after {duration(60 * policy.minutes)}" if policy.minutes else "off at once"


def saved(before: AuditRow, after: AuditRow, factor: float = 1) -> str:
    """In kWh, and in money and CO2 where they are known."""

    def less(field: str, unit: str, larger: str | None = None) -> str | None:
        first, second = before.get(field), after.get(field)
        if not (isinstance(first, float) and isinstance(second, float)):
            return None
        value = factor * (first - second)
        return f"{amount(value / 1000)} {larger}" if larger and abs(value) >= 10_000 else f"{amount(value)} {unit}"

    currency = before["currency"] or ""
    parts = [less("kwh", "kWh", "MWh"), less("money", "in money" if currency == NO_CURRENCY else currency)]
    *others, last = filter(None, [*parts, less("kg_co2", "kg of CO2", "tonnes of CO2")])
    return f"{', '.join(others)} and {last}" if others else last


def summary(cluster: Cluster, found: Findings) -> list[str]:
    """Three or four plain sentences."""
    period, base, advised = cluster.period, found.whole(ALWAYS_ON), found.advised
    first, days = base[0], period.seconds / _DAY_S
    sentences = [
        f"In the {duration(period.seconds)} from {period.shown(period.start)} to {period.shown(period.end)}"
        f"{'' if period.epoch is None else f' ({period.zone})'}, the cluster's {counted(first['nodes'], 'node')} "
        f"{'was' if first['nodes'] == 1 else 'were'} busy {share(first['utilisation'])} of the time"
        + ("." if first["kwh"] is None else f", and always on would use {amount(first['kwh'])} kWh.")
    ]
    if all(pool.never_off for pool in cluster.pools):
        return [*sentences, "The site file marks every partition never_off, so no node can be switched off."]
    if all(policy == ALWAYS_ON for policy in found.chosen):
        return [
            *sentences,
            "No time-out that was tried gains enough to be worth it, so leave the nodes on.",
            *_optimum(found),
        ]
    tried = sorted({policy.minutes for policy in found.chosen if policy.minutes is not None})
    after = "at once" if tried == [0] else f"after {between(tried, '{:g}'.format)} minutes"
    how = f"Switching idle nodes off {after}" + (" (it differs by partition)" if len(set(found.chosen)) > 1 else "")
    delayed = f"{between((row['jobs_delayed'] for row in advised), whole_number)} of {counted(first['jobs'], 'job')}"
    boots = between(row["boots"] / row["nodes"] / days for row in advised)
    if first["kwh"] is None:
        off = between((row["off_node_hours"] * 3600 / (row["nodes"] * period.seconds) for row in advised), share)
        return [
            *sentences,
            f"{how} would have kept them off for {off} of the time.",
            f"The price is that {delayed} would have waited for a boot, and a node would boot {boots} times a day.",
            "No watts are assumed: for kWh, money, CO2 and the length of the waits, fill in the site file below.",
        ]
    longest = duration(max(row["max_delay_s"] or 0 for row in advised))
    saving, least = between((row["saving"] for row in advised), share), min(advised, key=lambda row: row["saving"] or 0)
    return [
        *sentences,
        f"{how} would have saved {saving} of that: {'at the lower end, ' if ' to ' in saving else ''}"
        f"{saved(first, least)}, or {saved(first, least, _YEAR_S / period.seconds)} a year.",
        f"The price is that {delayed} would have waited for a boot, for at most {longest}, and a node would boot "
        f"{boots} times a day.",
        *_optimum(found),
    ]


def _optimum(found: Findings) -> list[str]:
    if not (best := found.whole(OPTIMUM)):
        return []
    most = between((row["saving"] for row in best), share)
    text = f"Without moving any job, even perfect foresight would save {most}"
    pairs = [(own["saving"], row["saving"]) for own, row in zip(found.advised, best, strict=True)]
    if not (reached := [own / possible for own, possible in pairs if own and possible]):
        return [f"{text}."]
    return [f"{text}, so switching off by time-outs reaches {between(reached, '{:.0%}'.format)} of what is possible."]


def moving_jobs(shifts: "Sequence[ShiftRow]") -> list[str]:
    """A sentence on the longest shift, if there is one."""
    if not shifts:
        return []
    longest = max(row["shift_s"] for row in shifts)
    *others, last = (
        f"{_shift_saving(row)} of the {_OBJECTIVES[row['objective']]}" if _has_shares(row) else _shift_amount(row)
        for row in shifts
        if row["shift_s"] == longest
    )
    gains = f"{', '.join(others)} or {last}, whichever is the aim" if others else last
    return [f"With perfect foresight, putting jobs off by up to {duration(longest)} could save a further {gains}."]


def _has_shares(row: "ShiftRow") -> bool:
    """Negative prices can bring a bill to 0 or below, and a share of that says nothing."""
    return row["baseline"] > 0 and row["best"] >= 0


def _shift_saving(row: "ShiftRow") -> str:
    return between([row["saving_min"], row["saving_max"]], share) if _has_shares(row) else "-"


def _shift_amount(row: "ShiftRow") -> str:
    gained = between(row["baseline"] - value for value in (row["best"], row["lower_bound"]))
    return f"{gained} {'in money' if row['unit'] == NO_CURRENCY else row['unit']}"


def shift_table(shifts: "Sequence[ShiftRow]") -> Cells:
    """Headers first. Each range runs from a schedule that was found to the most that any can save."""
    table = [["aim", "put off by at most", "further saving", "which is"]]
    for row in shifts:
        table.append([_OBJECTIVES[row["objective"]], duration(row["shift_s"]), _shift_saving(row), _shift_amount(row)])
    return table


def rule(cluster: Cluster) -> str:
    gain = "time switched off" if cluster.pools[0].node is None else "saving"
    return (
        f"Each partition gets the longest time-out tried that keeps {KEPT_SHARE:.0%} of the best one's {gain}, with "
        f"{cluster.placements[0]} placement. It stays on if that is under {WORTHWHILE_SHARE:.1%}, or if it is "
        "never_off."
    )


def _columns(rows: Sequence[AuditRow]) -> dict[str, Callable[[Sequence[AuditRow]], str]]:
    """Those that the audit has figures for. Each cell is a range over the placements."""

    def column(field: str, show: Callable[[float], str]) -> Callable[[Sequence[AuditRow]], str]:
        return lambda own: between((v if isinstance(v := row.get(field), int | float) else None for row in own), show)

    first = rows[0]
    money = "cost" if first["currency"] == NO_CURRENCY else f"cost ({first['currency']})"
    wanted = [
        ("saving", "saving", share),
        ("kWh", "kwh", whole_number if (first["kwh"] or 0) >= 100 else amount),
        (money, "money", whole_number if abs(first["money"] or 0) >= 100 else amount),
        ("CO2 (kg)", "kg_co2", whole_number if (first["kg_co2"] or 0) >= 100 else amount),
        ("node-hours off", "off_node_hours", whole_number),
        ("boots", "boots", whole_number),
        ("jobs delayed", "jobs_delayed", whole_number),
        ("longest delay", "max_delay_s", duration),
    ]
    return {name: column(field, show) for name, field, show in wanted if first.get(field) is not None}


def policy_table(found: Findings) -> Cells:
    """The whole cluster under each policy and placement, headers first."""
    rows = [row for row in found.rows if row["partition"] == ALL]
    columns = _columns(rows)
    return [["placement", "policy", *columns]] + [
        [row["placement"], policy_name(policy_of(row)), *(cell([row]) for cell in columns.values())] for row in rows
    ]


def policy_of(row: AuditRow) -> Policy:
    return {"always-on": ALWAYS_ON, "optimum": OPTIMUM}.get(row["policy"]) or Policy("timeout", row["timeout_minutes"])


def partition_table(cluster: Cluster, found: Findings) -> Cells:
    """Each partition under its recommended policy, headers first."""
    columns = {name: cell for name, cell in _columns(found.rows).items() if name in ("saving", "boots", "jobs delayed")}
    has_watts = "saving" in columns
    table = [["partition", "recommended", "nodes", "busy", "kWh saved" if has_watts else "node-hours off", *columns]]
    for pool, policy in zip(cluster.pools, found.chosen, strict=True):
        own = [row for row in found.rows if row["partition"] == pool.label]
        base, rows = ([row for row in own if policy_of(row) == wanted] for wanted in (ALWAYS_ON, policy))
        gains = [
            (a["kwh"] or 0) - (b["kwh"] or 0) if has_watts else b["off_node_hours"]
            for a, b in zip(base, rows, strict=True)
        ]
        label = "never off" if pool.never_off else policy_name(policy)
        facts = [f"{pool.size:,}", share(rows[0]["utilisation"]), between(gains)]
        table.append([pool.label, label, *facts, *(cell(rows) for cell in columns.values())])
    return table


def slurm_conf(cluster: Cluster, found: Findings) -> list[str]:
    """Lines for Slurm 21.08 and later, in which a partition can have its own time-out."""
    if all(policy == ALWAYS_ON for policy in found.chosen):
        return []
    lines = ["SuspendProgram=/your/script/that/powers/nodes/off", "ResumeProgram=/your/script/that/powers/nodes/on"]
    if nodes := [pool.node for pool in cluster.pools if pool.node]:
        lines.append(f"SuspendTimeout={max(max(node.shutdown.seconds for node in nodes), 1)}")
        lines.append(f"ResumeTimeout={max(_RESUME_ROOM * max(node.boot.seconds for node in nodes), 60)}")
    else:
        lines.append("# Set SuspendTimeout and ResumeTimeout above the seconds that a shutdown and a boot take.")
    if len(set(found.chosen)) == 1:
        return [*lines, f"SuspendTime={_suspend_time(found.chosen[0])}"]
    lines.append("# Add each SuspendTime to the partition's own line. A node in several partitions gets the longest.")
    several = len({pool.cluster for pool in cluster.pools}) > 1
    for pool, policy in zip(cluster.pools, found.chosen, strict=True):
        setting = f"SuspendTime={_suspend_time(policy)}"
        if re.fullmatch(r"[\w.-]+", pool.partition):
            lines.append(
                f"PartitionName={pool.partition} ... {setting}"
                + (f"  # on {json.dumps(pool.cluster)}" if several else "")
            )
        else:
            lines.append(f"# For the nodes of {json.dumps(pool.label)}: {setting}")
    return lines


def _suspend_time(policy: Policy) -> str:
    # Slurm's time-out is whole seconds, and a partition's 0 would stand for none that is set.
    return "INFINITE" if policy.minutes is None else str(max(round(60 * policy.minutes), 1))


def site_template(pools: Sequence[Pool]) -> list[str]:
    """A site file with this cluster's partitions, and blanks for its figures."""
    lines = [
        "# Watts are one node's whole draw in each state, and ticks are seconds. Replace each ? with your own figure.",
        "busy_watts = ?",
        "idle_watts = ?",
        "off_watts = ?",
        "boot = { ticks = ?, watts = ? }",
        "shutdown = { ticks = ?, watts = ? }",
        "pue = 1.0",
    ]
    several = len({pool.cluster for pool in pools}) > 1
    for pool in (pool for pool in pools if pool.partition):
        lines += ["", "[[partitions]]", f"name = {json.dumps(pool.partition, ensure_ascii=False)}"]
        lines += [f"cluster = {json.dumps(pool.cluster, ensure_ascii=False)}"] if several else []
        lines.append(f'nodes = {pool.size}  # or a host list, such as "n[01-32]"; any figure above may follow')
    return lines
