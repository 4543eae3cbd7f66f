import math

import numpy as np
import pytest
from hypothesis import given
from properties import generators, optimum, tiny_cases

import wattbound
from wattbound.formulations.provisioning import min_cost_flow as flow
from wattbound.formulations.provisioning.bounds.relaxation import Duals, value
from wattbound.heuristics import forecasting
from wattbound.heuristics.neural import Neural

CLUSTER = {
    "problem": "provisioning",
    "tick_s": 5,
    "servers": 2,
    "initially_on": 1,
    "capacity": 10,
    "idle_watts": 100,
    "peak_watts": 160,
    "off_watts": 7,
    "boot": {"ticks": 1, "watts": 150},
    "shutdown": {"ticks": 1, "watts": 150},
    "load": [5, 5, 20],
}


def test_energy_and_drops():
    assert wattbound.check(CLUSTER, {"boot": [0, 1, 0], "shutdown": [0, 0, 0]}).objective == 5 * (137 + 280 + 320)
    score = wattbound.check(CLUSTER, {"boot": [0, 0, 1], "shutdown": [0, 1, 0]})
    assert (score.objective, score.service) == (5 * (137 + 157 + 157), 25)
    assert score.details["drop_rate"] == pytest.approx(25 / 30)


@pytest.mark.parametrize(
    ("boot", "shutdown", "message"),
    [
        ([0, 0], [0, 0], "another instance"),
        ([1, 0, 0], [2, 0, 0], "at tick 0, 1 more servers have shut down"),
        ([0, 2, 0], [0, 1, 0], "at tick 1, 1 more servers are on, booting or shutting down"),
        ([0, 0.5, 0], [0, 0, 0], "fractional"),
    ],
)
def test_broken_plans(boot, shutdown, message):
    assert message in wattbound.check(CLUSTER, {"boot": boot, "shutdown": shutdown}).violations[0]


def test_a_server_that_is_on_cannot_refuse_requests_to_save_energy():
    # One tick: staying on costs 100 + 30 W; shutting down drops five requests, which a limit of four forbids.
    assert wattbound.bound(CLUSTER | {"servers": 1, "load": [5]}, service_limit=4).objective == 5 * 130


def test_clairvoyant_drops_nothing_but_switches_too_much():
    instance = CLUSTER | {"load": [20, 0, 0, 0, 20], "initially_on": 2, "boot": {"ticks": 1, "watts": 900}}
    result = wattbound.run(instance, "clairvoyant")
    assert result.service == 0 and result.objective > wattbound.bound(instance).objective
    for seed in range(20):
        assert (
            wattbound.run(wattbound.generate("provisioning", servers=64, window=3000, seed=seed), "clairvoyant").service
            == 0
        )


def test_the_network_learns_what_the_last_value_cannot_tell():
    series = np.tile([0.2, 0.2, 0.8], 400)
    network = Neural(np.random.default_rng(0), window=60, threshold=0.002)
    table = network(series, 3)
    assert np.abs(table[-50:-3] - forecasting.known(series, 3)[-50:-3]).max() < 0.1
    assert 1 <= network.trainings < 10


def test_simple_forecasters():
    assert forecasting.tendency(3.0 * np.arange(30), 2)[25] == pytest.approx([75, 78])
    # The average moves from 10 to 11, so the forecast is 12.
    assert forecasting.heath(np.array([10.0, 20, 0]), 1)[:, 0] == pytest.approx([0, 10, 12])


def test_spares_cut_drops():
    instance = wattbound.generate("provisioning", window=20_000)
    plain, fewer, fewest = (wattbound.run(instance, m).service for m in ("neural", "neural+20", "neural@spares=8"))
    assert plain > fewer > fewest


@given(tiny_cases("provisioning"), generators)
def test_no_prices_prove_too_much_and_the_flow_is_exact(case, rng):
    (instance, limit), best = case, optimum(*case)
    for size in (30, 300, 1e18):
        assert (
            value(instance, Duals(size * rng.random() / 5, size * rng.normal(0.5, 1, len(instance.load))), limit)
            <= best
        )
    if instance.load and (best := optimum(instance, 0)) < math.inf:
        found = []
        flow.solve(found.append, instance)
        assert [wattbound.check(instance, found[0]).objective, found[1]] == pytest.approx([best, best])


@pytest.mark.parametrize("limit", [0, 5000, 10**7])
def test_the_certificate_proves_nearly_all(limit):
    instance = wattbound.generate("provisioning", servers=100)
    result = wattbound.bound(instance, service_limit=limit, certificate=True, time_limit=120)
    assert 0.9999 * result.objective < wattbound.check(instance, result.certificate).lower_bound <= result.objective
    with pytest.raises(wattbound.InvalidAnswer):
        wattbound.check(instance, result.certificate.replace(prices=[2 * p for p in result.certificate.prices]))
