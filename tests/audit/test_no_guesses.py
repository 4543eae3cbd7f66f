"""Logs and tables that a reader could misread: each gives its right value, or a message that names the cause."""

import pytest
from support import FAULTS

import wattbound
from wattbound.instances.readers.dates import moment, zone_of
from wattbound.instances.readers.signals import Source, read_signal

LOGS, SIGNALS, AUDIT = FAULTS / "logs", FAULTS / "signals", FAULTS / "audit"
DAY = {"hardware": LOGS / "site.toml", "start": "2024-03-01T08:00", "end": "2024-03-01T20:00"}
MARCH = {"start": "2024-03-01T00:00"}
CONDOR = "ClusterId=id,QDate=submit,JobCurrentStartDate=start,CompletionDate=end,RemoteWallClockTime=runtime"


@pytest.mark.parametrize(
    ("log", "options", "expected"),
    [
        ("start-end-zero.csv", {"nodes": 4, "hardware": LOGS / "site.toml"}, {"kwh": 4.549}),
        ("start-zero.csv", {"nodes": 4, **DAY}, {"busy_node_hours": 8.5}),
        ("end-zero.csv", {"nodes": 4, "columns": CONDOR, **DAY}, {"busy_node_hours": 8.5}),
        ("lsf-hosts.csv", {"columns": "EXEC_HOST=nodelist", **DAY}, {"nodes": 3, "busy_node_hours": 8.5}),
        ("wait.csv", {**MARCH, "end": "2024-03-01T20:00"}, {"nodes": 2, "busy_node_hours": 40}),
        ("ms.csv", {**MARCH, "end": "2024-03-01T20:00", "columns": "duration=runtime (ms)"}, {"busy_node_hours": 1}),
        ("maxnodes.swf", {"start": 0, "cores_per_node": 4}, {"nodes": 8, "busy_node_hours": 96}),
        ("tres.txt", {}, {"nodes": 2}),
        ("dst.txt", {"timezone": "Europe/Berlin", "start": "2024-10-27T00:00"}, {"busy_node_hours": 1}),
        ("torque-rerun.log", MARCH, {"busy_node_hours": 23}),
        ("pbs-abort.log", MARCH, {"busy_node_hours": 1}),
    ],
)
def test_a_log_gives_its_right_value(log, options, expected):
    row = wattbound.audit(LOGS / log, **options).rows[0]
    assert {name: row[name] for name in expected} == pytest.approx(expected, abs=0.001)


def test_no_job_runs_for_longer_than_from_its_start_to_its_end():
    instance = wattbound.generate("batch", trace=LOGS / "duration-with-wait.csv", nodes=2, columns="node_num=nodes")
    assert [job.work for job in instance.jobs] == [{"cluster": 1800}, {"cluster": 600}]


def test_a_header_gives_the_size_of_a_node(tmp_path):
    rows = (LOGS / "maxnodes.swf").read_text().partition("\n")[2]
    (tmp_path / "a.swf").write_text("; MaxNodes: 1024\n; MaxProcs: 8192\n" + rows)
    row = wattbound.audit(tmp_path / "a.swf", start=0).rows[0]
    assert (row["nodes"], row["busy_node_hours"]) == (1024, 2 * 24)


def test_what_a_log_does_not_say_is_asked_for(tmp_path):
    with pytest.raises(wattbound.InputError, match="--cores-per-node"):
        wattbound.audit(LOGS / "maxnodes.swf", start=0)
    (log := tmp_path / "a.csv").write_text("submit,runtime,nodes\n0,3600,1\n")
    with pytest.raises(wattbound.InputError, match="--started-at-submit"):
        wattbound.audit(log, start=0, end=7200)
    assert wattbound.audit(log, start=0, end=7200, started_at_submit=True).rows[0]["busy_node_hours"] == 1


def test_power_saving_is_no_failure():
    files = {"hardware": AUDIT / "base.toml", "down": AUDIT / "power-saving-events.txt"}
    assert wattbound.audit(AUDIT / "never-off.txt", **files, **MARCH).rows[0]["kwh"] == pytest.approx(30.8, abs=0.05)


@pytest.mark.parametrize(
    ("kind", "name", "options", "zone", "first"),
    [
        ("carbon", "watttime.csv", {}, "UTC", 453.59237),
        ("price", "hourending.csv", {}, "UTC", 0.1),
        ("price", "octopus-to.csv", {"unit": "p/kWh"}, "UTC", 0.1),
        ("carbon", "eia930.csv", {"unit": "lb/kWh"}, "UTC", 453.59237),
        ("price", "entsoe-old.csv", {}, "Europe/Berlin", 0.1),
        ("price", "entsoe-new.csv", {}, "Europe/Berlin", 0.1),
        ("price", "octopus.csv", {"unit": "p/kWh", "column": "value_exc_vat"}, "UTC", 0.1),
        ("price", "octopus.csv", {"unit": "p/kWh", "column": "value_exc_vat", "time_column": "valid_to"}, "UTC", 0.1),
        ("price", "caiso.csv", {"unit": "USD/MWh", "column": "MW"}, "UTC", 0.1),
    ],
)
def test_a_signals_first_value_holds_from_midnight(kind, name, options, zone, first):
    signal = read_signal(Source(kind, SIGNALS / name, **options))
    assert signal.times[0] == moment("2024-03-01T00:00", zone=zone_of(zone))
    assert signal.values[0] == pytest.approx(first) and signal.times[1] - signal.times[0] == 3600


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("ercot.csv", "two columns"),
        ("caiso.csv", 'which column is the price.*"MW"'),
        ("octopus.csv", "value_inc_vat"),
        ("serial-dates.csv", "spreadsheet"),
    ],
)
def test_a_signal_is_refused_for_the_right_reason(name, cause):
    with pytest.raises(wattbound.InputError, match=cause):
        read_signal(Source("price", SIGNALS / name))


def test_a_gap_that_could_move_the_result_needs_an_option():
    options = {"hardware": AUDIT / "base.toml", "price": SIGNALS / "hole.csv", **MARCH}
    with pytest.raises(wattbound.InputError, match=r"151.*--fill-gaps"):
        wattbound.audit(AUDIT / "twelve-days.txt", **options)
    held, mean = (wattbound.audit(AUDIT / "twelve-days.txt", fill_gaps=how, **options) for how in ("previous", "mean"))
    assert held.rows[0]["money"] > 4 * mean.rows[0]["money"]


@pytest.mark.parametrize(("folder", "joules"), [("order", 511_000), ("dvfs", 100_000)])
def test_a_run_of_batsim(folder, joules):
    folder = FAULTS / "batsim" / folder
    instance = wattbound.generate("batch", trace=folder / "w.json", hardware=folder / "p.xml", intensity=0, window=1000)
    assert wattbound.check(instance, folder / "out_jobs.csv").objective == pytest.approx(joules)
