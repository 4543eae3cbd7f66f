"""What an audit says of the bill and of time-outs: its sentences and its tables."""

import json
from collections.abc import Callable, Sequence

from wattbound.auditing.findings import KEPT_SHARE, WORTHWHILE_SHARE, AuditRow, Findings
from wattbound.auditing.policies import ALWAYS_ON, OPTIMUM, Policy
from wattbound.auditing.timeline import Timeline
from wattbound.auditing.wording import (
    DAY_S,
    YEAR_S,
    Amounts,
    Cells,
    amount,
    between,
    duration,
    in_units,
    listed,
    share,
    whole_number,
)
from wattbound.instances.cluster.notes import counted
from wattbound.instances.cluster.pools import ALL, PROTECTED, Pool
from wattbound.instances.readers.units import NO_CURRENCY

_POLICY_NAMES = {"always-on": "always on", "advice": "as recommended", "bound": "bound on any packing"}


def policy_name(name: str, minutes: float | None) -> str:
    if minutes is None:
        return _POLICY_NAMES.get(name, name)
    return f"off after {duration(60 * minutes)}" if minutes else "off at once"


def the_bill(timeline: Timeline, found: Findings) -> list[str]:
    period, first = timeline.period, found.whole(ALWAYS_ON)[0]
    used = {"cores": first["core_utilisation"], "GPUs": first["gpu_utilisation"]}
    parts = [f"{share(part)} of the {name}" for name, part in used.items() if part is not None]
    sentences = [
        f"In the {duration(period.seconds)} from {period.shown(period.start)} to {period.shown(period.end)}"
        f"{'' if period.epoch is None else f' ({period.zone})'}, the cluster's {counted(first['nodes'], 'node')} "
        f"{'was' if first['nodes'] == 1 else 'were'} busy {share(first['utilisation'])} of the time."
        + (f" On shared nodes, jobs used {listed(parts)}." if parts else "")
    ]
    if first["kwh"] is None:
        return sentences
    currency = first["currency"]
    if first["kwh_min"] == first["kwh"]:
        energy, *others = in_units([Amounts.of(first)], currency)
    else:
        [energy] = in_units([Amounts(kwh, None, None) for kwh in (first["kwh_min"], first["kwh"])], currency)
        others = [f"at most {text}" for text in in_units([Amounts.of(first)], currency)[1:]]
    return [
        *sentences,
        f"With every node on, that takes {energy}{f', which means {listed(others)}' if others else ''}.",
    ]


def a_year(timeline: Timeline, found: Findings) -> str:
    first = found.whole(ALWAYS_ON)[0]
    amounts = listed(in_units([Amounts.of(first)], first["currency"], YEAR_S / timeline.period.seconds))
    return f"A year like that comes to {'' if first['kwh_min'] == first['kwh'] else 'at most '}{amounts}."


def switching_off(timeline: Timeline, found: Findings) -> list[str]:
    period = timeline.period
    first = found.whole(ALWAYS_ON)[0]
    advised = found.advised()
    if all(pool.never_off for pool in timeline.pools):
        return ["The site file marks every partition never_off, so no node can be switched off."]
    if all(policy == ALWAYS_ON for policy in found.chosen):
        return [
            "With the jobs where they ran, no time-out that was tried gains enough to be worth it.",
            *_optimum(found),
        ]
    how = f"Switching idle nodes off after {time_outs(found.chosen)}"
    price = _price(advised, first, period.seconds)
    if first["kwh"] is None:
        off = between((row["off_node_hours"] * 3600 / (row["nodes"] * period.seconds) for row in advised), share)
        return [
            f"{how} would have kept them off for {off} of the time.",
            price,
            "No watts are assumed: for kWh, money, CO2 and the length of the waits, fill in the site file below.",
        ]
    gains = [Amounts.saved(first, row) for row in advised]
    yearly = listed(in_units(gains, first["currency"], YEAR_S / period.seconds))
    return [
        f"{how} would have saved {saved_share(first, advised)} of the energy. That is {yearly} a year.",
        price,
        *_optimum(found),
    ]


def _price(advised: Sequence[AuditRow], always_on: AuditRow, period_s: float) -> str:
    """What switching off costs, in waits and boots. With no watts, the length of a wait is not known."""
    delayed = between((row["jobs_delayed"] for row in advised), whole_number)
    waits = f"The price is that {delayed} of {counted(always_on['jobs'], 'job')} would have waited for a boot"
    if not any(row["jobs_delayed"] for row in advised):
        waits = "No job would have waited for a boot"
    elif always_on["kwh"] is not None:
        waits += f", for at most {duration(max(row['max_delay_s'] or 0 for row in advised))}"
    boots = between(row["boots"] / row["nodes"] * DAY_S / period_s for row in advised)
    return f"{waits}, and a node would boot {boots} times a day."


def time_outs(policies: Sequence[Policy]) -> str:
    """Of each partition, in a few words. At least one must have a time-out."""
    lengths = {policy.seconds for policy in policies if policy.minutes is not None}
    remarks = ["it differs by partition"] if len(lengths) > 1 else []
    remarks += ["some partitions stay on"] if ALWAYS_ON in policies else []
    return between(lengths, duration) + (f" ({listed(remarks)})" if remarks else "")


def saved_share(always_on: AuditRow, rows: Sequence[AuditRow]) -> str:
    """The range over the placements, and over what the total may be."""
    totals = [always_on["kwh"], always_on["kwh_min"]]
    saved = [Amounts.saved(always_on, row).kwh or 0 for row in rows]
    return between((kwh / total if total else 0 for kwh in saved for total in totals), share)


def _optimum(found: Findings) -> list[str]:
    if not (best := found.whole(OPTIMUM)):
        return []
    text = f"Without moving any job, even perfect foresight would save {saved_share(found.whole(ALWAYS_ON)[0], best)}"
    pairs = [(advised["saving"], row["saving"]) for advised, row in zip(found.advised(), best, strict=True)]
    if not (reached := [saving / possible for saving, possible in pairs if saving and possible]):
        return [f"{text}."]
    return [f"{text}, so switching off by time-outs reaches {between(reached, '{:.0%}'.format)} of what is possible."]


def rule(timeline: Timeline) -> str:
    gain = "saving" if timeline.has_watts else "time switched off"
    return (
        f"Each partition gets the longest time-out tried that keeps {KEPT_SHARE:.0%} of the best one's {gain}, with "
        f"{timeline.placements[0]} placement. It stays on if that is under {WORTHWHILE_SHARE:.1%}, or if it is "
        "never_off."
    )


def _columns(rows: Sequence[AuditRow]) -> dict[str, Callable[[Sequence[AuditRow]], str]]:
    """Those that the audit has figures for. Each cell is a range over the placements."""

    def column(field: str, show: Callable[[float], str]) -> Callable[[Sequence[AuditRow]], str]:
        return lambda some: between((v for row in some if isinstance(v := row.get(field), int | float)), show)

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


def policy_table(all_rows: Sequence[AuditRow]) -> Cells:
    """The whole cluster under each policy and placement, headers first."""
    rows = [row for row in all_rows if row["partition"] == ALL]
    columns = _columns(rows)
    table = [["placement", "policy", *columns]]
    for row in rows:
        name = policy_name(row["policy"], row["timeout_minutes"])
        table.append([row["placement"], name, *(cell([row]) for cell in columns.values())])
    return table


def partition_table(timeline: Timeline, found: Findings) -> Cells:
    """Each partition under its recommended policy, headers first."""
    columns = {name: cell for name, cell in _columns(found.rows).items() if name in ("saving", "boots", "jobs delayed")}
    has_watts = "saving" in columns
    table = [["partition", "recommended", "nodes", "busy", "kWh saved" if has_watts else "node-hours off", *columns]]
    for pool, policy in zip(timeline.pools, found.chosen, strict=True):
        base = next(row for row in found.rows if row["partition"] == pool.label)
        rows = found.advised(pool.label)
        gains = [Amounts.saved(base, row).kwh if has_watts else row["off_node_hours"] for row in rows]
        label = "never off" if pool.never_off else policy_name(*policy)
        facts = [f"{pool.size:,}", share(base["utilisation"]), between(gains)]
        table.append([pool.label, label, *facts, *(cell(rows) for cell in columns.values())])
    return table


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
    for pool in (pool for pool in pools if pool.partition and not pool.label.endswith(PROTECTED)):
        lines += ["", "[[partitions]]", f"name = {json.dumps(pool.partition, ensure_ascii=False)}"]
        lines += [f"cluster = {json.dumps(pool.cluster, ensure_ascii=False)}"] if several else []
        lines.append(f'nodes = {pool.size}  # or a host list, such as "n[01-32]"; any figure above may follow')
    return lines
