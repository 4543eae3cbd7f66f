"""What an audit says of each lever: its saving, what users pay for it, and the step to take."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from wattbound.auditing.advice import saved_share, time_outs
from wattbound.auditing.findings import WORTHWHILE_SHARE, AuditRow, Findings
from wattbound.auditing.lever_rows import LevelRow, Levers, ShedRow, ShiftRow
from wattbound.auditing.policies import ALWAYS_ON, BOUND
from wattbound.auditing.slurm import slurm_conf
from wattbound.auditing.timeline import Timeline
from wattbound.auditing.wording import (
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
from wattbound.instances.cluster.pools import ALL
from wattbound.instances.readers.units import NO_CURRENCY

SHIFT_RULE = (
    "Each saving is over the recorded starts with perfect switching. It lies between what a schedule that was found "
    "saves, and what no schedule can exceed."
)
ADDING_RULE = (
    "The savings below the first are each on top of switching nodes off. They overlap, and cannot be added to one "
    "another."
)
_OBJECTIVES = {"kwh": "energy", "money": "money", "kg_co2": "CO2"}
_NOTHING = "nothing can be promised"


class Step(NamedTuple):
    """What to do in Slurm to pull a lever."""

    title: str
    lines: list[str]


def packed_row(levers: Levers) -> AuditRow | None:
    """That of the whole cluster under the time-outs that suit packing, if watts are known."""
    rows = [row for row in levers.packed if row["partition"] == ALL and row["recommended"] and row["kwh"] is not None]
    return rows[0] if rows else None


def _packing_gain(found: Findings, packed: AuditRow) -> list[Amounts]:
    """Over time-outs alone, by placement."""
    return [Amounts.saved(row, packed) for row in found.advised()]


def _is_worthwhile(found: Findings, packed: AuditRow) -> bool:
    return any((gain.kwh or 0) > 0 for gain in _packing_gain(found, packed))


def _best_level(levers: Levers) -> LevelRow | None:
    return max(levers.levels, key=lambda row: row["kwh_saved"], default=None)


def _longest_shifts(levers: Levers) -> list[ShiftRow]:
    longest = max((row["shift_s"] for row in levers.shifts), default=0)
    return [row for row in levers.shifts if row["shift_s"] == longest]


def sentences(found: Findings, levers: Levers) -> list[str]:
    said = []
    if packed := packed_row(levers):
        gain = between(one.kwh for one in _packing_gain(found, packed))
        [bound] = (row for row in levers.packed if (row["partition"], row["policy"]) == (ALL, BOUND.name))
        most = amount(Amounts.saved(found.advised()[0], bound).kwh or 0)
        saving = f"{gain} kWh" if _is_worthwhile(found, packed) else "nothing"
        said.append(
            f"Packing jobs onto fewer nodes would have saved {saving} more. Without delaying a job, no packing could "
            f"save over {most} kWh more."
        )
    if (level := _best_level(levers)) and level["kwh_saved"] > 0:
        said.append(
            f"Running jobs at {level['level']} would have saved {amount(level['kwh_saved'])} kWh more. The jobs "
            f"that it slows would have taken {share(level['run_time_added'])} longer, and the mean wait would have "
            f"grown by {duration(max(level['mean_wait_added_s'], 0))}."
        )
    elif level:
        said.append("No lower power limit or frequency would have saved energy.")
    return [*said, *_moving_jobs(_longest_shifts(levers)), *map(_shedding, levers.shed[-1:])]


def _moving_jobs(rows: Sequence[ShiftRow]) -> list[str]:
    said = []
    if finished := [row for row in rows if not row["unfinished"]]:
        gains = listed((f"{_shift_saving(row)} of the {_aim(row)}" for row in finished), "or")
        said.append(
            f"With perfect foresight, putting jobs off by up to {duration(rows[0]['shift_s'])}{_with_others(rows[0])} "
            f"could save a further {gains}{', whichever is the aim' if len(finished) > 1 else ''}."
        )
    if unfinished := [row for row in rows if row["unfinished"]]:
        said.append(
            f"The search for what putting jobs off could save in {listed(map(_aim, unfinished))} is unfinished, so it "
            "is not known how much that is. To go on, give a longer --time-limit. If the search stops before that, it "
            "can narrow the interval no further."
        )
    if found := [f"{share(row['saving_min'])} of the {_aim(row)}" for row in unfinished if _has_found_some(row)]:
        how = f"putting jobs off{_with_others(rows[0])}"
        said.append(f"So far, it has found that with perfect foresight, {how} saves at least {listed(found, 'or')}.")
    for row in rows:
        if (saving := row["online_saving"]) is not None:
            gain = f"saves {share(saving)}" if round(saving, 3) > 0 else "saves none"
            said.append(
                f"With no foresight, a simple rule {gain} of the {_aim(row)}, and adds "
                f"{duration(row['online_mean_wait_s'] or 0)} to the mean wait."
            )
    return said


def _with_others(row: ShiftRow) -> str:
    others = ["packing"] * row["includes_packing"] + ["slowing"] * row["includes_levels"]
    return f" (and {listed(others)} them)" if others else ""


def _has_found_some(row: ShiftRow) -> bool:
    return row["saving_min"] > WORTHWHILE_SHARE


def _aim(row: ShiftRow) -> str:
    return _OBJECTIVES[row["objective"]] + (" (with negative prices as 0)" if row["negative_prices_as_zero"] else "")


def _shift_saving(row: ShiftRow) -> str:
    return between([row["saving_min"], row["saving_max"]], share)


def _shed(row: ShedRow, field: str) -> str:
    """A share, and the same quantile of the kW. They may come from different events."""
    part, kw = row.get(field), row.get(f"{field}_kw")
    assert isinstance(part, float) and isinstance(kw, float)
    return f"{share(part)} ({amount(kw)} kW)" if round(part, 3) > 0 else _NOTHING


def _shedding(row: ShedRow) -> str:
    lead = f"With {duration(row['notice_s'])} of notice, and the time-outs taken too,"
    if (usual := _shed(row, "shed_median_with_timeouts")) == _NOTHING:
        return f"{lead} {_NOTHING} in shedding load for {duration(row['shed_s'])}."
    length = duration(row["shed_s"])
    return f"{lead} the cluster can shed {usual} of its load for {length} in half of all events. {_surely_shed(row)}."


def _surely_shed(row: ShedRow) -> str:
    sure = _shed(row, "shed_p10_with_timeouts")
    if sure == _NOTHING:
        return "In one event of ten or more, it can shed nothing"
    return f"In nine events of ten, it can shed {sure}"


def _limits_gpus(timeline: Timeline) -> bool:
    return any(pool.node and pool.node.has_lower_gpu_limits for pool in timeline.pools)


def lever_table(timeline: Timeline, found: Findings, levers: Levers) -> Cells:
    """Headers first. With no watts, it has only those."""
    table = [["lever", "saving a year", "what users pay", "the step to take"]]
    base, advised = found.whole(ALWAYS_ON)[0], found.advised()
    if base["kwh"] is None:
        return table

    def yearly(gains: list[Amounts]) -> str:
        return "; ".join(in_units(gains, base["currency"], YEAR_S / timeline.period.seconds))

    packed = packed_row(levers)
    packing_pays = packed is not None and _is_worthwhile(found, packed)
    if any(policy != ALWAYS_ON for policy in found.chosen):
        saving = yearly([Amounts.saved(base, row) for row in advised])
        saving += f". That is {saved_share(base, advised)} of the energy"
        step = f"Have Slurm switch idle nodes off after {time_outs(found.chosen)}"
        table.append(["Switch idle nodes off", saving, _waiting(advised), step])
    else:
        step = "Leave the nodes on, unless you pack jobs" if packing_pays else "Leave the nodes on"
        table.append(["Switch idle nodes off", "too little to be worth it", "nothing", step])
    if packed and packing_pays:
        saving = yearly(_packing_gain(found, packed))
        step = "Have Slurm fill nodes in use first"
        if levers.packed_policies != found.chosen:
            step += f", and switch idle ones off after {time_outs(levers.packed_policies)}"
        table.append(["Pack jobs onto fewer nodes", saving, _waiting([packed]), step])
    if (level := _best_level(levers)) and level["kwh_saved"] > 0:
        saving = yearly([Amounts(level["kwh_saved"], level["money_saved"], level["kg_co2_saved"])])
        price = (
            f"Jobs that it slows take {share(level['run_time_added'])} longer, and the mean wait grows by "
            f"{duration(max(level['mean_wait_added_s'], 0))}"
        )
        name = f"Run {'each GPU' if _limits_gpus(timeline) else 'jobs'} at {level['level']}"
        step = "Set that limit on the nodes"
        if (level["money_saved"] or 0) < 0:
            step = "Set that limit only if energy matters more than the bill, which it raises"
        table.append([name, saving, price, step])
    if shifts := _longest_shifts(levers):
        gains = [yearly(_shift_gains(row)) for row in shifts if not row["unfinished"]]
        lower_limits = [row for row in shifts if row["unfinished"] and _has_found_some(row)]
        gains += [f"at least {yearly(_shift_gains(row)[:1])} (the search is unfinished)" for row in lower_limits]
        saving = f"With perfect foresight, {listed(gains, 'or')}" if gains else "not known: the search is unfinished"
        price = f"Jobs end up to {duration(shifts[0]['shift_s'])} later"
        saving += ", with negative prices as 0" if any(row["negative_prices_as_zero"] for row in shifts) else ""
        table.append([f"Put jobs off{_with_others(shifts[0])}", saving, price, "Give jobs that can wait a later start"])
    for row in levers.shed[-1:]:
        name = f"Shed load for {duration(row['shed_s'])}, at {duration(row['notice_s'])} of notice"
        usual = _shed(row, "shed_median_with_timeouts")
        saving = usual if usual == _NOTHING else f"No energy, but typically {usual} less load. {_surely_shed(row)}"
        price = f"Each time, about {counted(round(row['jobs_held']), 'job')} must wait"
        table.append([name, saving, price, "Reserve the nodes for the event"])
    return table


def _waiting(rows: Sequence[AuditRow]) -> str:
    if not any(row["jobs_delayed"] for row in rows):
        return "No job waits"
    delayed = between((row["jobs_delayed"] / row["jobs"] for row in rows), share)
    return f"{delayed} of jobs wait, for at most {duration(max(row['max_delay_s'] or 0 for row in rows))}"


def _shift_gains(row: ShiftRow) -> list[Amounts]:
    nothing = Amounts(None, None, None)
    return [
        nothing._replace(**{row["objective"]: row["baseline"] - value}) for value in (row["best"], row["lower_bound"])
    ]


def shift_table(shifts: Sequence[ShiftRow]) -> Cells:
    """Headers first. Each range runs from a schedule that was found to the most that any can save."""
    table = [["aim", "put off by at most", "further saving", "which is", "search", "with no foresight"]]
    for row in shifts:
        gained = between(row["baseline"] - value for value in (row["best"], row["lower_bound"]))
        unit = "in money" if row["unit"] == NO_CURRENCY else row["unit"]
        online = between([row["online_saving"]], share)
        state = "unfinished" if row["unfinished"] else "finished"
        table.append([_aim(row), duration(row["shift_s"]), _shift_saving(row), f"{gained} {unit}", state, online])
    return table


def level_table(rows: Sequence[LevelRow]) -> Cells:
    table = [["level", "further kWh saved", "further saving", "slowed jobs take longer by", "mean wait added"]]
    for row in rows:
        wait = duration(max(row["mean_wait_added_s"], 0))
        table.append([row["level"], amount(row["kwh_saved"]), share(row["saving"]), share(row["run_time_added"]), wait])
    return table


def shed_table(rows: Sequence[ShedRow]) -> Cells:
    columns = {
        "with time-outs: median": "shed_median_with_timeouts",
        "with time-outs: 9 in 10": "shed_p10_with_timeouts",
        "always on: median": "shed_median",
        "always on: 9 in 10": "shed_p10",
    }
    return [["notice", *columns, "jobs held"]] + [
        [duration(row["notice_s"]), *(_shed(row, field) for field in columns.values()), whole_number(row["jobs_held"])]
        for row in rows
    ]


def steps(timeline: Timeline, found: Findings, levers: Levers) -> list[Step]:
    """For the levers other than time-outs."""
    listing = []
    if (packed := packed_row(levers)) and _is_worthwhile(found, packed):
        lines = [
            "# In slurm.conf, take CR_LLN out of SelectTypeParameters, and LLN=YES out of the partitions. Then:",
            "SelectType=select/cons_tres",
            "SelectTypeParameters=CR_Core_Memory,CR_Pack_Nodes",
            "# Slurm then mostly takes the first nodes with room, which saves somewhat less than the fullest would.",
        ]
        if levers.packed_policies != found.chosen:
            lines.append("# The nodes that this frees must be switched off, so these are then the lines for that:")
            lines += slurm_conf(timeline.cluster, found.groups, levers.packed_policies)
        listing.append(Step("To pack jobs", lines))
    if (level := _best_level(levers)) and level["kwh_saved"] > 0:
        lines = [f"# The level {level['level']}:"]
        if _limits_gpus(timeline):
            named = re.fullmatch(r"(\d+) ?W", level["level"])
            watts = named[1] if named else "WATTS"
            lines += [f"nvidia-smi --power-limit={watts}  # as root on each GPU node, after each boot"]
        if any(pool.node and len(pool.node.levels) > 1 and not pool.node.gpu_limits for pool in timeline.pools):
            lines += ["sbatch --cpu-freq=KILOHERTZ ...  # for each job; CpuFreqGovernors must include UserSpace"]
        listing.append(Step("To slow jobs down", lines))
    if any(_has_found_some(row) for row in levers.shifts):
        listing.append(Step("To put a job off", ["scontrol update JobId=ID StartTime=DATE"]))
    for row in levers.shed[-1:]:
        lines = [
            "# When the notice comes:",
            f"scontrol create reservation ReservationName=shed StartTime=DATE Duration={-(-row['shed_s'] // 60)} "
            "Nodes=ALL Users=root Flags=IGNORE_JOBS",
            "# Just before the event, for the idle nodes that may be off:",
            "scontrol update NodeName=LIST State=POWER_DOWN",
        ]
        listing.append(Step("To shed load", lines))
    return listing
