"""The oracle of `batch` on a cluster with a long backlog, where most rows leave little room to move."""

import numpy as np
import pytest
from support import bound_with

import wattbound
from wattbound import figures
from wattbound.core.schema import MAX_TICK, fingerprint
from wattbound.core.settings import Settings
from wattbound.core.timing import counting_work, never, within
from wattbound.formulations.batch.bounds import stages
from wattbound.formulations.batch.bounds.soft_jobs import Softness
from wattbound.formulations.batch.bounds.stages import STAGES, Climb, first_iterate
from wattbound.formulations.batch.parameters import DEFAULTS, Parameters
from wattbound.formulations.batch.search.landscape import Landscape
from wattbound.formulations.batch.search.negotiation import Negotiation
from wattbound.formulations.batch.search.tasks import tasks_of
from wattbound.problems import batch
from wattbound.problems.batch.schedules import plan_of
from wattbound.problems.batch.switching import with_ideal_switching

HOUR = 60


def cluster(jobs, nodes, hourly):
    partition = {
        "name": "all",
        "nodes": nodes,
        "initially_on": 0,
        "levels": [{"speed": 100, "watts": 550}, {"speed": 75, "watts": 350}],
        "idle_watts": 100,
        "off_watts": 10,
        "boot": {"ticks": 3, "watts": 250},
        "shutdown": {"ticks": 1, "watts": 150},
        "tariff": {"unit": "gCO2", "ticks": list(range(0, HOUR * len(hourly), HOUR)), "values": list(hourly)},
    }
    rows = [
        {"id": f"j{index}", "submit": submit, "nodes": width, "work": {"all": work}, "requested": work, "slack": slack}
        for index, (submit, width, work, slack) in enumerate(jobs)
    ]
    fields = {"format": 1, "problem": "batch", "tick_s": 60, "horizon": HOUR * len(hourly)}
    return wattbound.load(fields | {"partitions": [partition], "jobs": rows})


def crowded(seed):
    """Three days' arrivals that fill 64 nodes for about as long, with the deadlines of EASY's row, and its schedule."""
    rng = np.random.default_rng(seed)
    jobs = [
        (int(rng.integers(72 * HOUR)), int(2 ** int(6 * rng.random() ** 2)), int(900 ** rng.random()) + 1, 6 * HOUR)
        for _ in range(350)
    ]
    instance = cluster(jobs, 64, (250 + 100 * np.sin(np.arange(144) * np.pi / 12)).round().tolist())
    easy = wattbound.run(instance, "easy+timeout")
    assert easy.service > 0
    schedule = batch.schedule_of(instance, easy.solution)
    lateness = (schedule.finish - batch.job_table(instance).deadline).clip(0)
    return batch.with_slacks(instance, 6 * HOUR + lateness), schedule


def negotiated(instance, schedule, duals, turn_s):
    landscape = Landscape(instance, duals, 0, DEFAULTS.cells)
    known = plan_of(instance, schedule)
    negotiation = Negotiation(landscape, tasks_of(instance), known, 0, DEFAULTS.negotiating, np.random.default_rng(0))
    negotiation.begin(0.25, DEFAULTS.negotiating.retries)
    with counting_work():
        while not negotiation.is_over:
            found = negotiation.go_on(within(turn_s))
    return found


@pytest.mark.parametrize("seed", range(3))
def test_the_first_stages_and_one_negotiation_leave_a_narrow_interval(seed):
    instance, schedule = crowded(seed)
    climb = Climb(instance, 0, [first_iterate(instance, 0)])
    for _ in range(3):
        climb.advance(never)
        assert not climb.was_misled
    early = climb.best
    assert early.value > 0.997 * climb.run(len(STAGES) - 1, never).value
    plan = negotiated(instance, schedule, early.iterate, np.inf)
    score = batch.evaluate(instance, with_ideal_switching(instance, plan.schedule(batch.mode_table(instance))))
    assert score.service == 0 and early.value <= score.objective < 1.06 * early.value


def test_a_negotiation_loses_nothing_when_its_turns_are_short():
    instance, schedule = crowded(0)
    duals = Climb(instance, 0, [first_iterate(instance, 0)]).run(2, never).iterate
    whole, in_turns = (negotiated(instance, schedule, duals, turn_s) for turn_s in (np.inf, 0.01))
    assert np.array_equal(whole, in_turns)


def test_lateness_goes_to_a_large_job_that_waits_many_windows_for_a_clean_day():
    # Carbon is flat for four days, so no shorter delay gains anything. The limit lets just one job wait for the fifth.
    small = [(10 * index, 1, 20, HOUR) for index in range(60)]
    instance = cluster([(0, 32, 4 * HOUR, HOUR), *small], 64, [400] * 96 + [40] * 24)
    found = bound_with(Parameters(exact_variables=0), instance, Settings(1, by_effort=True), 100 * HOUR)
    assert batch.schedule_of(instance, found.solution).start[0] >= 96 * HOUR
    assert found.gap < 0.03


def test_a_first_stage_that_ends_far_below_its_start_is_run_again(monkeypatch):
    # With almost no arcs listed, late starts go unseen, and the prices run away.
    monkeypatch.setattr(stages, "STAGES", [STAGES[0]._replace(softness=Softness(0.02, 1, 100_000)), *STAGES[1:]])
    instance, _ = crowded(0)
    climb = Climb(instance, 100 * HOUR, [first_iterate(instance, 100 * HOUR)])
    climb.advance(never)
    assert climb.was_misled and climb.stage == 0


def test_the_figure_of_power_draws_the_cap():
    instance = cluster([(0, 2, HOUR, HOUR), (0, 2, HOUR, HOUR)], 4, [300, 200, 100]).replace(power_cap_watts=1500)
    [found] = wattbound.comparisons(instance, "easy+timeout", effort=0.2)
    [cap] = [patch for patch in figures.power(found).axes[0].patches if patch.get_label() == "cap on running jobs"]
    assert set(cap.get_data().values) == {1500}


def test_a_copy_with_other_slacks_is_the_instance_that_a_file_would_give():
    instance, _ = crowded(0)
    changed = batch.with_slacks(instance, np.arange(len(instance.jobs)))
    read = batch.Instance.model_validate_json(changed.model_dump_json())
    assert changed == read and fingerprint(changed) == fingerprint(read) != fingerprint(instance)
    assert np.array_equal(batch.job_table(changed).deadline, batch.job_table(read).deadline)
    with pytest.raises(wattbound.InputError, match="slack must be"):
        batch.with_slacks(instance, np.full(len(instance.jobs), MAX_TICK + 1))
