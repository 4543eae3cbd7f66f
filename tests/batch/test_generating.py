"""`generate batch` on shared nodes, several sites and changing caps, with what online methods are told."""

from functools import cache

import numpy as np
import pytest
from support import FAULTS, ROOT, trace

import wattbound
from wattbound.instances.readers.jobs import read_job_log
from wattbound.problems.batch import schedule_of
from wattbound.problems.batch.evaluator import power_curve

SHARED = FAULTS / "shared-nodes"
WATTS = (FAULTS / "audit" / "base.toml").read_text()
CARBON = "time,north,south,guess\n0,100,300,110\n3600,200,50,180\n7200,200,50,190\n900000,1,1,1\n"


@pytest.fixture
def generate(tmp_path):
    """Each option whose value has several lines is written to a file."""

    def run(trace, **options):
        options = {"trace": trace, "window": "2h"} | options
        for name, text in options.items():
            if isinstance(text, str) and "\n" in text:
                options[name] = tmp_path / f"{name}.{'toml' if name == 'hardware' else 'csv'}"
                options[name].write_text(text)
        return wattbound.generate("batch", **options)

    return run


def recorded(instance):
    return wattbound.run(instance, "recorded+always-on").solution


def test_jobs_that_shared_a_node_share_it_again(generate):
    instance = generate(SHARED / "shared.txt", hardware=SHARED / "two.toml")
    # Two nodes idle for two hours at 150 W, and one hour of 400 W more.
    assert wattbound.check(instance, recorded(instance)).objective == pytest.approx(3.6e6)
    assert generate(SHARED / "shared.txt", hardware=SHARED / "two.toml", whole_nodes=True).jobs[0].needs is None


def test_a_job_runs_only_on_nodes_like_those_that_it_had(generate):
    for anywhere in (False, True):
        assert generate(SHARED / "debug.txt", hardware=SHARED / "sized.toml", anywhere=anywhere).jobs[0].work == {
            "gpu": 3600
        }


def test_sharing_of_unknown_sizes_is_not_guessed(generate):
    with pytest.raises(wattbound.InputError, match=r"AllocTRES.*--whole-nodes"):
        generate(SHARED / "torn.txt")


@cache
def recorded_week(name):
    options = {"hardware": SHARED / "sized.toml", "start": "2024-03-08", "intensity": 1}
    instance = wattbound.generate("batch", trace=SHARED / f"month-{name}.txt.gz", **options)
    return instance, recorded(instance)


@pytest.mark.parametrize("name", ["first-fit", "spread"])
def test_a_recorded_week_has_the_logs_waits(name):
    instance, solution = recorded_week(name)
    assert schedule_of(instance, solution).start.tolist() == [job.recorded_start for job in instance.jobs]


def test_a_recorded_week_has_the_audits_energy():
    instance, solution = recorded_week("spread")
    week = {"start": "2024-03-08", "end": "2024-03-15", "timeout": 5}
    audit = wattbound.audit(SHARED / "month-spread.txt.gz", hardware=SHARED / "sized.toml", **week)
    [joules] = power_curve(instance, solution).over(np.array([0]), np.array([instance.horizon]))
    assert joules / 3.6e6 == pytest.approx(audit.rows[0]["kwh"])


@pytest.mark.parametrize(
    ("cell", "sizes"),
    [
        ("cpu=8,gres/gpu:a40=2,gres/gpu=2,gres/gpumem=80G,mem=62.50G,node=1", [8, 2, 62.5]),
        ("cpu=1.50K,gres/gpu:a40=2,gres/gpu:v100=1,mem=2048M", [1536, 3, 2]),
        ("billing=4,CPU=4,gres/gpu=1,mem=1T", [4, 1, 1024]),
    ],
)
def test_a_jobs_sizes_come_from_its_trackable_resources(tmp_path, cell, sizes):
    (tmp_path / "log").write_text(f"JobID|Submit|Elapsed|AllocTRES\n1|0|10|{cell}\n2|0|10|\n")
    assert read_job_log(tmp_path / "log").jobs[["processors", "gpus", "memory_gb"]].iloc[0].tolist() == sizes


def test_a_log_of_gpus_needs_the_size_of_a_node(generate):
    log = "submit,runtime,gpus\n0,60,1\n0,60,8\n0,60,12\n"
    with pytest.raises(wattbound.InputError, match="--gpus-per-node"):
        generate(log, nodes=4)
    instance = generate(log, nodes=4, gpus_per_node=8)
    assert [(job.nodes, job.needs) for job in instance.jobs] == [(1, {"gpus": 1}), (1, None), (2, None)]
    assert any("V100" in note for note in instance.meta["notes"])


def test_a_job_larger_than_the_stated_node_is_named(generate):
    with pytest.raises(wattbound.InputError, match=r'job "2" had 63 cores.*32'):
        generate(SHARED / "chain.txt", cores_per_node=32)


def test_a_warm_up_leaves_jobs_running_and_queued(generate):
    log = "id,submit,runtime,nodes\nover,0,50,1\nlong,50,100,1\nnext,60,30,1\nnew,100,10,1\n"
    instance = generate(log, nodes=1, start=100, slack=5)
    facts = [(job.id, job.work["cluster"], job.started, job.slack, job.recorded_start) for job in instance.jobs]
    assert facts == [("long", 50, True, 0, None), ("next", 30, False, 5, None), ("new", 10, False, 5, None)]
    assert [job.id for job in generate(log, nodes=1, start=100, warm_up=0).jobs] == ["new"]


def test_a_running_job_that_the_cap_stops_is_named(generate):
    log = "id,submit,start,end,nodes\na,0,0,200,1\nb,0,0,200,1\nc,100,200,300,1\n"
    instance = generate(log, hardware=WATTS, start=100, power_cap=500)
    assert [job.started for job in instance.jobs] == [True, False, False]
    assert any('"b"' in note and "power cap" in note for note in instance.meta["notes"])


def test_a_cap_that_changes_holds_jobs_by_requests_that_suffice(generate):
    caps = "time,Cap (k W)\n90,0.5\n300,\n"
    instance = generate(
        "submit,runtime,requested,nodes\n0,600,60,1\n", nodes=1, hardware=WATTS, power_cap=caps, tick=60
    )
    assert (instance.power_caps.ticks, instance.power_caps.watts) == ((0, 1, 5), (None, 500, None))
    assert instance.jobs[0].requested == 10
    with pytest.raises(wattbound.InputError, match="unit"):
        generate("submit,runtime,nodes\n0,600,1\n", nodes=1, power_cap="time,cap\n0,1\n")


def test_sites_have_their_own_tariffs_and_running_jobs_stay(generate):
    site = WATTS + "".join(
        f'[[partitions]]\nname = "{n}"\nnodes = 1\ncarbon_column = "{n}"\n' for n in ("north", "south")
    )
    log = "submit,start,end,nodes,partition\n0,0,200,1,south\n100,200,300,1,south\n"
    instance = generate(log, hardware=site, carbon=CARBON, start=100, anywhere=True)
    assert [tariff.values[0] for tariff in instance.tariffs] == [100, 300]
    assert [set(job.work) for job in instance.jobs] == [{"south"}, {"north", "south"}]
    assert set(generate(log, hardware=site, carbon=CARBON, start=100).jobs[1].work) == {"south"}
    # North is the first partition and is free, but the log shows both jobs in the south.
    assert [run.partition for run in wattbound.run(instance, "recorded").solution.jobs] == [1, 1]
    with pytest.raises(wattbound.InputError, match="no column of their own"):
        generate(log, hardware=site, carbon=CARBON, carbon_column="north", forecast_column="guess")


def test_a_forecast_and_the_true_prices_are_stored(generate):
    log = "submit,runtime,nodes\n0,60,1\n"
    tariff = generate(log, nodes=1, carbon=CARBON, carbon_column="north", forecast_column="guess").tariff
    assert (tariff.values[:3], tariff.forecast[:3]) == ((100, 200, 200), (110, 180, 190))
    tariff = generate(log, nodes=1, price="time,EUR/kWh\n0,1\n3600,-2\n7200,-1\n").tariff
    assert (tariff.values, tariff.billed) == ((1, 0, 0), (1, -2, -1))


def test_slack_goes_by_run_time_or_by_deadline(generate):
    log = "submit,runtime,nodes,deadline\n0,7200,1,\n1,7201,1,\n2,100,1,502\n"
    instance = generate(log, nodes=3, slack="6h:2h,24h", restart="5m")
    assert [(job.slack, job.restart) for job in instance.jobs] == [(21_600, 300), (86_400, 300), (400, 300)]
    with pytest.raises(wattbound.InputError, match="only the last"):
        generate(log, nodes=3, slack="6h:2h")


def test_estimates_are_the_logs_or_drawn_and_exact_only_on_request(generate):
    log = "submit,runtime,requested,nodes\n0,90000,99999,1\n" + "".join(f"{k},100,,1\n" for k in range(1, 200))
    usual, exact = ([j.requested for j in generate(log, nodes=9, estimates=kind).jobs] for kind in (None, "exact"))
    assert usual[0] == 99_999 and min(usual) == 100 and 150 < np.median(usual) < 230
    assert set(exact) == {100, 90_000}


@pytest.mark.parametrize("gpu", ["v100", "a40"])
def test_a_power_limit_leaves_the_cores_alone(generate, gpu):
    log = "submit,runtime,cpus,gpus\n0,1000,4,1\n0,1000,4,0\n"
    instance = generate(log, nodes=1, hardware=ROOT / "examples" / "hardware" / f"{gpu}.toml")
    assert [job.sensitivity for job in instance.jobs] == [100, 0]
    [node] = instance.partitions
    cores_watts = [node.shares(k)[1] * (level.watts - node.idle_watts) for k, level in enumerate(node.levels)]
    assert cores_watts == pytest.approx([548 - 101] * len(node.levels))


def test_a_listed_gpu_log_needs_no_columns(monkeypatch):
    monkeypatch.setenv("WATTBOUND_DATA", str(trace("gpu/helios_venus.csv.gz").parent.parent))
    instance = wattbound.generate("batch", trace="venus", gpus_per_node=8, nodes=135, start=8_640_000, window="1d")
    assert any(job.started and job.needs for job in instance.jobs)
