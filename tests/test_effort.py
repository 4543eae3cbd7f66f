"""Searches that are limited by their work: how good they are, and that they can be repeated."""

import csv
from dataclasses import replace
from pathlib import Path

import pytest

import wattbound
from wattbound import figures
from wattbound.core.ledger import Improvement

# By problem: the effort, the options, and the gap that its medium instance must reach.
MEDIUM = {
    "batch": (1.5, {}, 0.03),
    "dvfs": (1, {}, 0.008),
    "provisioning": (1, {"service_limit": 1000}, 0.0001),
    "dispatch": (0.3, {}, 1e-6),
    "placement": (1, {}, 0.03),
    "two-stage": (0.5, {}, 0.003),
    "workflow": (1, {}, 0.08),
    "priority": (1, {"match": "double-priority"}, 0.005),
}


def answer(result):
    return result.lower_bound, result.history, result.solution, result.certificate


@pytest.mark.parametrize("name", MEDIUM)
def test_each_oracle_reaches_its_gap_and_gives_the_same_answer_twice(name):
    effort, options, gap = MEDIUM[name]
    first, second = (wattbound.bound(f"{name}-medium", effort=effort, **options) for _ in range(2))
    assert first.gap <= gap
    assert answer(first) == answer(second)


@pytest.mark.parametrize(("name", "solver"), [("dispatch-small", "highs"), ("workflow-small", "cpsat")])
def test_a_solver_stops_at_the_same_point_twice(name, solver):
    first, second = (wattbound.bound(name, effort=0.6, solver=solver) for _ in range(2))
    assert first.lower_bound > first.floor
    assert answer(first) == answer(second)


def test_the_seed_steers_the_search():
    first, second = (wattbound.bound("placement-medium", effort=0.1, seed=seed) for seed in (1, 2))
    assert first.solution != second.solution


def test_a_table_is_the_same_twice_whatever_the_time_limit_and_the_threads():
    options = {"methods": ["eta+reactive", "bfd+reactive"], "lateness_price": 1, "effort": 0.5}
    first = wattbound.gap("dvfs-medium", **options, time_limit=0.001, threads=1)
    second = wattbound.gap("dvfs-medium", **options, threads=4)
    assert first.drop(columns="seconds").equals(second.drop(columns="seconds"))
    assert (first.best < first.objective).all()


def test_the_history_leads_to_the_result(cli):
    [result] = cli("bound dvfs-medium --effort 0.3 --history steps.csv --json").rows
    rows = list(csv.DictReader(Path("steps.csv").read_text().splitlines()))
    assert list(rows[0]) == ["seconds", "lower_bound", "objective"]
    seconds, bounds, objectives = ([float(row[name]) for row in rows if row[name]] for name in rows[0])
    assert seconds == sorted(set(seconds)) and bounds == sorted(bounds) and objectives == sorted(objectives)[::-1]
    assert (bounds[-1], objectives[-1], result["effort"]) == (result["lower_bound"], result["objective"], 0.3)


def test_the_figure_draws_the_history():
    result = wattbound.bound("dvfs-medium", effort=0.2)
    best, lower = figures.history(result).axes[0].lines
    assert (lower.get_ydata()[-1], best.get_ydata()[-1]) == (result.lower_bound, result.objective)
    assert list(lower.get_xdata()) == [step.seconds for step in result.history]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--effort 0", "--effort must be a positive number"),
        ("--effort nan", "--effort must be a positive number"),
        ("--effort 1 --solver pyomo:glpk", "cannot count the work"),
        ("--effort 1 --scheduler tcp://127.0.0.1:1", "--scheduler does not apply"),
        ("dvfs-medium --history a.csv", "each name one file"),
        ("--history a.xlsx", "--history writes CSV"),
    ],
)
def test_options_that_cannot_be_met_are_refused(cli, options, message):
    result = cli(f"bound dvfs-small {options}")
    assert result.status == 2 and message in result.err


@pytest.mark.parametrize(("lowest", "scale"), [(100.9, "linear"), (100.001, "symlog")])
def test_a_narrow_range_of_gaps_has_a_linear_axis(lowest, scale):
    result = wattbound.bound("dvfs-medium", effort=0.01)
    history = [Improvement(0, 100, 101), Improvement(1, 100, lowest)]
    assert figures.history(replace(result, history=history)).axes[1].get_yscale() == scale
