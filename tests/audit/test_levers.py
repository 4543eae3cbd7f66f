"""The bill on shared nodes, packing, lower levels, shedding and the meter: known answers, and a plain simulation."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from support import FAULTS, trace

import wattbound

SHARED = FAULTS / "shared-nodes"
DAY = {"start": "2024-03-01", "end": "2024-03-02"}
FREE = "off_watts = 10\nboot = { ticks = 0, watts = 0 }\nshutdown = { ticks = 0, watts = 0 }\n"


def row(audit, placement="recorded", **wanted):
    wanted = {"partition": "all", "placement": placement} | wanted
    return next(one for one in audit.rows if all(one.get(name) == value for name, value in wanted.items()))


@cache
def month(name):
    options = {"hardware": SHARED / "sized.toml", "start": "2024-03-01", "end": "2024-04-01", "shed": "3h"}
    return wattbound.audit(SHARED / f"month-{name}.txt.gz", timeout=15 if name == "first-fit" else 5, **options)


@pytest.mark.parametrize(
    ("name", "kwh", "shed"), [("first-fit", 22_697, [0.178, 0.380, 0.599]), ("spread", 22_777, [0.024, 0.275, 0.527])]
)
def test_a_month_on_shared_nodes(name, kwh, shed):
    assert row(month(name))["kwh"] == pytest.approx(kwh, abs=0.5)
    assert [one["shed_median"] for one in month(name).levers.shed] == pytest.approx(shed, abs=0.001)
    assert month(name).warnings == []


def test_nodes_that_are_off_already_cannot_be_shed():
    medians = [one["shed_median_with_timeouts"] for one in month("first-fit").levers.shed]
    assert medians == pytest.approx([0, 0.23, 0.48], abs=0.01)


def test_packing_saves_more_than_time_outs_where_jobs_are_spread():
    audit = month("spread")
    always_on, timeouts, packed = row(audit), row(audit, recommended=True), row(audit, "packed", recommended=True)
    assert always_on["kwh"] - timeouts["kwh"] == pytest.approx(535, abs=1)
    assert 2800 <= timeouts["kwh"] - packed["kwh"] <= 3200
    assert row(audit, "packed", policy="bound")["kwh"] <= packed["kwh"]


def test_packing_frees_a_node():
    audit = wattbound.audit(SHARED / "pack.txt", hardware=SHARED / "two.toml", cores_per_node=64, timeout=60, **DAY)
    assert row(audit)["core_utilisation"] == pytest.approx(1 / 64) and audit.slurm_conf == []
    # One node is off after an hour, less its shutdown.
    saved = row(audit)["kwh"] - row(audit, "packed", recommended=True)["kwh"]
    assert saved == pytest.approx((140 * 23 * 3600 - 160 * 30) / 3.6e6)


def test_with_no_sizes_the_total_is_a_range():
    audit = wattbound.audit(SHARED / "torn.txt", hardware=SHARED / "two.toml", nodes=4, **DAY)
    assert (row(audit)["kwh_min"], row(audit)["kwh"]) == pytest.approx((4 * 24 * 0.15, 4 * 24 * 0.15 + 17 * 0.4))
    assert "14.4 to 21.2 kWh" in audit.summary[1] and audit.levers.packed == []


# Three nodes of 4 cores and 2 GPUs, for 6 hours. All times are whole steps of 10 minutes.
STEP, STEPS, NODES = 600, 36, 3
SITE = f"""cores = 4\ngpus = 2\nidle_watts = 100\nbusy_watts = 900\n{FREE}
levels = [{{ speed = 100, gpu_watts = 300 }}, {{ name = "low", speed = 50, gpu_watts = 100 }}]
[[partitions]]\nname = "p"\nnodes = "n[0-2]"\n"""


class Job(NamedTuple):
    start: int
    end: int
    node: int
    cores: int
    gpus: int

    def watts(self, gpu_watts=300):
        return 50 * self.cores + gpu_watts * self.gpus


def has_room(jobs, new):
    beside = [[job for job in jobs if job.node == new.node and job.start <= t < job.end] for t in range(*new[:2])]
    return all(sum(j.cores for j in [*js, new]) <= 4 and sum(j.gpus for j in [*js, new]) <= 2 for js in beside)


def drawn(seed):
    rng, jobs = np.random.default_rng(seed), [Job(0, 1, 0, 1, 1)]
    for start in sorted(rng.integers(0, STEPS - 8, 14).tolist()):
        new = Job(start, start + int(rng.integers(1, 9)), *rng.integers([0, 1, 0], [NODES, 4, 3]).tolist())
        jobs += [new] if has_room(jobs, new) else []
    return jobs


def replayed(jobs, choose, slowdown=1):
    """Step by step, each job that has come takes the node that is chosen among those with room."""
    placed, waiting = {}, list(range(len(jobs)))
    for t in range(20 * STEPS):
        for index in [index for index in waiting if jobs[index].start <= t]:
            job = jobs[index]
            end = t + (job.end - job.start) * (slowdown if job.gpus else 1)
            running = [other for other in placed.values() if other.end > t]
            if options := [new for n in range(NODES) if has_room(running, new := Job(t, end, n, *job[3:]))]:
                placed[index] = choose(options, running)
                waiting.remove(index)
    return [placed[index] for index in range(len(jobs))]


def fullest(options, running):
    return max(options, key=lambda new: sum(job.watts() for job in running if job.node == new.node))


def first(options, running):
    return max(options, key=lambda new: any(job.node == new.node for job in running))


def held(jobs, t):
    return len({job.node for job in jobs if job.start <= t < job.end})


def kwh(jobs, gpu_watts=300):
    """With nodes off whenever they are not held."""
    work = sum(job.watts(gpu_watts) * (job.end - job.start) for job in jobs)
    nodes = sum(100 * held(jobs, t) + 10 * (NODES - held(jobs, t)) * (t < STEPS) for t in range(20 * STEPS))
    return (work + nodes) * STEP / 3.6e6


@pytest.mark.parametrize("seed", range(8))
def test_each_lever_agrees_with_a_simulation(tmp_path, seed):
    jobs = drawn(seed)
    lines = [f"{STEP * j.start},{STEP * j.start},{STEP * j.end},n{j.node},{j.cores},{j.gpus}\n" for j in jobs]
    (tmp_path / "log").write_text("submit,start,end,nodelist,cpus,gpus\n" + "".join(lines))
    (tmp_path / "site.toml").write_text(SITE)
    options = {"hardware": tmp_path / "site.toml", "start": 0, "end": STEP * STEPS, "timeout": 0}
    audit = wattbound.audit(tmp_path / "log", shed="1h", notice="30m", **options)
    assert row(audit, policy="timeout")["kwh"] == pytest.approx(kwh(jobs))

    packed = replayed(jobs, fullest)
    if max(job.end for job in packed) <= STEPS:
        assert row(audit, "packed", policy="timeout")["kwh"] == pytest.approx(kwh(packed))
    assert row(audit, "packed")["jobs_delayed"] == sum(a.start > b.start for a, b in zip(packed, jobs, strict=True))
    running = [[job for job in jobs if job.start <= t < job.end] for t in range(STEPS)]
    fewest = [math.ceil(max(sum(j.cores for j in js) / 4, sum(j.gpus for j in js) / 2)) for js in running]
    assert row(audit, "packed", policy="bound")["off_node_hours"] == pytest.approx((NODES * STEPS - sum(fewest)) / 6)

    top, low = replayed(jobs, first), replayed(jobs, first, slowdown=2)
    [level] = audit.levers.levels
    assert level["kwh_saved"] == pytest.approx(kwh(top) - kwh(low, gpu_watts=100), abs=0.001)
    assert level["mean_wait_added_s"] == pytest.approx(STEP * np.mean([j.start for j in low] - np.array(top)[:, 0]))
    assert level["run_time_added"] == 1

    shares = []
    for event in range(6, STEPS - 5, 6):
        left = [job for job in jobs if job.start < event - 3]
        highest = max(
            sum(j.watts() for j in left if j.start <= t < j.end) + 90 * held(left, t) + 10 * NODES
            for t in range(event, event + 6)
        )
        usual = np.mean([100 * NODES + sum(job.watts() for job in running[t]) for t in range(event, event + 6)])
        shares.append(1 - highest / usual)
    [shed] = audit.levers.shed
    assert (shed["shed_median"], shed["shed_p10"]) == pytest.approx(np.quantile(shares, [0.5, 0.1]))


@pytest.fixture
def metered(tmp_path):
    """Two nodes of 100 W idle and 400 W busy, beside 50 W of storage. One works in every other hour."""
    (tmp_path / "log").write_text("start,end,nodes\n" + "".join(f"{7200 * k},{7200 * k + 3600},1\n" for k in range(5)))

    def run(header="time,watts", site=FREE, hours=10, failed=(), **options):
        watts = [0 if k in failed else 250 if k // 6 % 2 else 550 for k in range(6 * hours)]
        rows = "".join(f"{600 * k},{reading}\n" for k, reading in enumerate(watts))
        (tmp_path / "meter.csv").write_text(f"{header}\n{rows}")
        (tmp_path / "site.toml").write_text(site)
        files = {"hardware": tmp_path / "site.toml", "meter": tmp_path / "meter.csv"}
        return wattbound.audit(tmp_path / "log", nodes=2, start=0, end=36_000, **files, **options)

    return run


def test_watts_are_fitted_to_a_meter(metered):
    audit = metered(meter_base=50)
    assert (audit.rows[0]["kwh"], audit.rows[0]["meter_error"]) == pytest.approx((3.5, 0))
    assert any("400 W busy, 100 W idle" in text for text in audit.assumptions)
    assert not any("upper limits" in text for text in audit.warnings)
    assert any("upper limits" in text for text in metered().warnings)


def test_readings_of_nothing_are_left_out(metered):
    assert metered(meter_base=50, failed=range(1, 5)).rows[0]["kwh"] == pytest.approx(3.5)


def test_overheads_count_once_and_stated_watts_win(metered):
    assert metered(site=FREE + "pue = 1.25\n").rows[0]["kwh"] == pytest.approx(4)
    stated = metered(site=FREE + "idle_watts = 100\nbusy_watts = 400\n")
    assert stated.rows[0]["meter_error"] == pytest.approx(-1 / 8, abs=0.02)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"header": "time,power"}, "unit"),
        ({"header": "time,kWh"}, "has energy"),
        ({"hours": 5}, "miss too much of the period"),
    ],
)
def test_a_meter_that_cannot_serve_is_refused(metered, options, cause):
    with pytest.raises(wattbound.InputError, match=cause):
        metered(**options)


def test_the_lisa_week_agrees_with_its_meter(tmp_path):
    (tmp_path / "site.toml").write_text(FREE)
    audit = wattbound.audit(
        trace("power/surf_lisa_week.csv.gz"),
        hardware=tmp_path / "site.toml",
        nodes=277,
        cores_per_node=16,
        started_at_submit=True,
        start="2022-10-06 22:00",
        end="2022-10-13 22:00",
        meter=trace("power/surf_lisa_week_power.csv.gz"),
        meter_columns="timestamp=time (ms),power_draw=watts",
        meter_start="2022-10-06 22:00",
    )
    assert abs(audit.rows[0]["meter_error"]) <= 0.03
