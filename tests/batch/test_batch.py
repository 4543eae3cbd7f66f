"""`batch`: its simulator against a plain loop and against Batsim, its savings, and bad input."""

import math
from pathlib import Path

import pandas as pd
import pytest
from support import trace

import wattbound
from wattbound import catalogue, figures
from wattbound.auditing.sample import write_sample
from wattbound.bench.suites import plain_easy
from wattbound.core.settings import Settings
from wattbound.running.slack import slack_front

LOG = "submit,runtime,nodes\n0,600,2\n60,600,9\n"
BATSIM = {
    "easy": 48_909_070,
    "conservative": 48_909_070,
    "opportunistic_shutdown": 35_848_025,
    "inertial_shutdown": 29_002_114,
}


@pytest.mark.parametrize(("method", "timeout"), [("easy+timeout", 900), ("easy+always-on", math.inf)])
def test_the_compiled_simulator_agrees_with_a_plain_loop(method, timeout):
    for seed in range(4):
        instance = wattbound.generate("batch", jobs=300, nodes=24, seed=seed)
        outcome = wattbound.run(instance, method)
        plain = plain_easy.simulate(instance, timeout)
        assert {run.id: run.start for run in outcome.solution.jobs} == plain.starts
        assert outcome.details["boots"] == len(plain.boots)
        assert outcome.objective == pytest.approx(wattbound.check(instance, plain.solution()).objective)


def test_a_job_that_may_not_take_a_stopping_node_lets_its_idle_one_time_out():
    # One node shuts down from 10 to 40, and the other is idle from 15. At 20 comes a job that needs both.
    node = {"levels": [{"speed": 1, "watts": 9}], "idle_watts": 9, "off_watts": 0}
    node |= {"boot": {"ticks": 5, "watts": 9}, "shutdown": {"ticks": 30, "watts": 0}}
    jobs = [
        {"id": name, "submit": submit, "nodes": nodes, "work": {"all": 15}, "requested": 15, "slack": 0}
        for name, submit, nodes in (("a", 0, 1), ("b", 20, 2))
    ]
    partitions = [{"name": "all", "nodes": 2, "initially_on": 2} | node]
    instance = wattbound.load({"problem": "batch", "tick_s": 1, "horizon": 99, "partitions": partitions, "jobs": jobs})
    assert plain_easy.simulate(instance, 10).starts["b"] == 40 + 5
    # Otherwise the second node shuts down from 25 to 55, and then both boot.
    assert plain_easy.simulate(instance, 10, takes_stopping_nodes=False).starts["b"] == 55 + 5


@pytest.mark.parametrize("run", BATSIM)
def test_batsim_agrees(run):
    folder = trace(f"batsim/{run}")
    makespan = pd.read_csv(folder / "out_schedule.csv").makespan[0]
    files = {"trace": trace("batsim/medium_late.json"), "hardware": trace("batsim/platform.xml.gz")}
    instance = wattbound.generate("batch", nodes=32, tick=0.01, intensity=0, window=makespan, **files)
    [row] = wattbound.gap(instance, solutions=next(folder.glob("out_jobs.csv*")), time_limit=0.5).to_dict("records")
    assert row["objective"] == pytest.approx(BATSIM[run], rel=0.002) and row["gap_max"] > 0
    if run == "easy":
        assert wattbound.run(instance, "easy+always-on").details["mean_wait_s"] == pytest.approx(9.5, rel=0.15)


def test_a_job_that_is_too_wide_or_too_hungry_is_dropped_and_counted(cli):
    Path("log.csv").write_text(LOG)
    for limit in ("--nodes 4", "--nodes 9 --power-cap 2000"):
        result = cli(f"generate batch --trace log.csv {limit} -o a.json")
        assert len(wattbound.load("a.json").jobs) == 1 and "(1)" in result.out


def test_a_signal_that_is_too_short_is_refused(cli):
    Path("log.csv").write_text(LOG)
    Path("co2.csv").write_text("time,carbon\n2024-03-01 00:00,100\n2024-03-01 01:00,200\n")
    result = cli("generate batch --trace log.csv --nodes 9 --carbon co2.csv --signal-start 2024-03-01 -o a.json")
    assert result.status == 2 and "too short" in result.err


def test_more_slack_never_saves_less():
    rows = wattbound.front("batch-small", time_limit=6)
    for field in ("slack_s", "saving_min", "saving_max"):
        assert [row[field] for row in rows] == sorted(row[field] for row in rows)
    assert (
        all(row["saving_min"] <= row["saving_max"] for row in rows) and rows[-1]["saving_min"] > rows[0]["saving_max"]
    )


def test_a_shift_into_a_cheap_hour_saves_what_arithmetic_says(tmp_path):
    # One node of 1 kW, which draws nothing else, runs for the first hour. The second hour is a quarter as dear.
    (tmp_path / "log.csv").write_text("submit,start,end,nodes\n0,0,3600,1\n")
    (tmp_path / "price.csv").write_text("time,price (EUR/kWh)\n0,0.4\n3600,0.1\n7200,0.4\n10800,0.4\n")
    free = "{ ticks = 0, watts = 0 }"
    site = f"nodes = 1\nbusy_watts = 1000\nidle_watts = 0\noff_watts = 0\nboot = {free}\nshutdown = {free}\n"
    (tmp_path / "site.toml").write_text(site)
    files = {"hardware": tmp_path / "site.toml", "price": tmp_path / "price.csv"}
    found = wattbound.audit(tmp_path / "log.csv", start=0, end=10_800, shift=["30m", "2h"], time_limit=8, **files)
    half, whole = (row for row in found.shifts if row["objective"] == "money")
    assert (half["saving_min"], whole["saving_min"], whole["saving_max"]) == pytest.approx(
        (0.375, 0.75, 0.75), abs=0.01
    )


def test_shifts_stand_in_the_audits_report(tmp_path):
    log, site = write_sample(tmp_path, nodes=16, jobs=200, days=5)
    wattbound.report(wattbound.audit(log, hardware=site, shift="6h", time_limit=1), tmp_path / "r.html")
    assert "perfect foresight" in (tmp_path / "r.html").read_text()


def test_a_scarce_node_is_priced_at_what_a_job_loses_by_waiting(cli):
    # Two jobs of 1 kWh want the one node in the hour at 100 g, and the next hour costs 300 g. So the first hour of the
    # node is worth 200 g more than the second.
    free = {"ticks": 0, "watts": 0}
    node = {"name": "p", "nodes": 1, "initially_on": 1, "levels": [{"mhz": 1000, "watts": 1000}], "boot": free}
    job = {"submit": 0, "nodes": 1, "work": {"p": 1}, "requested": 1, "slack": 2}
    fields = {
        "format": 1,
        "problem": "batch",
        "tick_s": 3600,
        "horizon": 3,
        "partitions": [node | {"idle_watts": 0, "off_watts": 0, "shutdown": free}],
        "tariff": {"unit": "gCO2", "ticks": [0, 1], "values": [100, 300]},
        "jobs": [job | {"id": name} for name in "ab"],
    }
    wattbound.save(wattbound.load(fields), "two.json")
    cli("bound two.json --prices prices.csv")
    table = pd.read_csv("prices.csv")
    assert list(table.price[:2]) == pytest.approx([200, 0], abs=2)
    assert (table.to_s[0], table.unit[0]) == (3600, "gCO2 an hour, for one")
    [axes] = figures.prices(wattbound.bound("two.json", certificate=True)).axes
    assert axes.patches[0].get_data().values[0] == pytest.approx(200, abs=2)


def test_an_unfinished_search_says_so_and_keeps_what_is_known(cli):
    instance = wattbound.load("batch-medium")
    known = wattbound.bound(instance, effort=1)
    rows = slack_front(catalogue.problem("batch"), instance, Settings(1e-6, by_effort=True), [known.solution])
    assert rows[-1]["best"] <= known.objective
    result = cli("gap batch-medium --method easy+timeout --effort 0.000001")
    assert "The search is unfinished for easy+timeout" in result.out


def test_a_row_carries_its_conditions(cli):
    [row] = cli("gap batch-small --method easy+timeout --json").rows
    assert "perfect forecast" in row["conditions"]
    assert "perfect forecast" in cli("gap batch-small --method easy+timeout --report r.html").out
    assert "perfect forecast" in Path("r.html").read_text()
