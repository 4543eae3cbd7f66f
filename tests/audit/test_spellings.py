"""Units, zones and repeats, as real exports spell them."""

import pandas as pd
import pytest

import wattbound
from wattbound.instances.readers.dates import zone_of
from wattbound.instances.readers.host_lists import node_names
from wattbound.instances.readers.jobs import read_job_log
from wattbound.instances.readers.signals import Source, read_signal
from wattbound.instances.readers.units import price_unit

MIDNIGHT = 1_709_251_200


@pytest.fixture
def file(tmp_path):
    def write(text, name="table.csv"):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("header", "factor"),
    [
        *((text, 0.01) for text in ("price (c€/kWh)", "GBp/kWh", "Rp./kWh", "price per kWh (cents)", "eur_ct_per_kwh")),
        *((text, 0.001) for text in ("zone C price EUR/MWh", "ZAR/MWh", "US$ per MWh", "price_eur_mwh", "Preis/MWh")),
        *((text, None) for text in ("kEUR/MWh", "k€/MWh", "kgCO2/kWh", "price (mills/kWh)", "price")),
    ],
)
def test_a_prices_unit_is_understood_or_asked_for(header, factor):
    assert (unit.factor if (unit := price_unit(header)) else None) == factor


@pytest.mark.parametrize(
    ("header", "cell"),
    [
        ("runtime_min", 120),
        ("wall_hours", 2),
        ("Hours", 2),
        ("time (hh:mm)", "02:00"),
        ("time (h)", "2:00"),
        ("time (mm:ss)", "120:00"),
    ],
)
def test_a_durations_unit_may_end_its_header(file, header, cell):
    assert list(read_job_log(file(f"submit,{header}\n0,{cell}\n"), f"{header}=runtime").jobs.run_time) == [7200]


def test_an_unknown_unit_or_end_column_is_refused(file):
    with pytest.raises(wattbound.InputError, match="not known"):
        read_job_log(file("submit,runtime (Std.)\n0,2\n"))
    with pytest.raises(wattbound.InputError, match="THEIR_NAME=end"):
        wattbound.audit(file("submit,start,Ende,nodes\n0,0,60,1\n"), start=0, end=100)


@pytest.mark.parametrize(
    ("header", "hours"),
    [
        ("Datetime (UTC)", 0),
        ("Date (GMT+1)", -1),
        ("time (CET)", -1),
        ("time (Asia/Tokyo)", -9),
        ("Interval Ending UTC", -1),
        ("time", 5),
    ],
)
def test_a_header_may_say_when_its_times_are(file, header, hours):
    path = file(f"{header},price (EUR/kWh)\n2024-03-01 00:00,1\n2024-03-01 01:00,2\n")
    assert read_signal(Source("price", path), zone_of("America/New_York")).times[0] == MIDNIGHT + 3600 * hours


def test_a_run_that_two_exports_hold_counts_once_and_a_servers_name_is_no_step(file):
    rows = [
        "7.srv|RUNNING|10|Unknown",
        "7.srv|COMPLETED|10|90",
        "8.srv|RUNNING|20|Unknown",
        "8.batch|RUNNING|20|Unknown",
    ]
    jobs = read_job_log(file("\n".join(["JobID|State|Start|End", *rows]))).jobs
    assert list(zip(jobs.id, jobs.state, strict=True)) == [("7.srv", "COMPLETED"), ("8.srv", "RUNNING")]


def test_a_run_time_settles_an_end_in_the_hour_that_happens_twice(file):
    path = file("JobID|Start|End|Elapsed\n1|2024-10-27T02:40:00|2024-10-27T02:10:00|00:30:00\n")
    jobs = read_job_log(path, zone=zone_of("Europe/Berlin")).jobs
    assert list(jobs.end - jobs.start) == [1800]


@pytest.mark.parametrize("listing", ["n1+n2", "n1/0*4+n2/0,2", "n1;n2", "n1/0+n1/1+n2/0"])
def test_host_lists_as_pbs_writes_them(listing):
    assert node_names(listing) == ["n1", "n2"]


def test_one_stray_word_does_not_turn_counts_of_nodes_into_names(file):
    with pytest.raises(wattbound.InputError, match="line 2, nodes"):
        read_job_log(file("submit,start,end,nodes\n0,5,60,about 2\n10,15,90,3\n20,25,90,4\n"))


def test_an_empty_hardware_file_is_refused(file):
    with pytest.raises(wattbound.InputError, match="has no figures"):
        wattbound.generate("batch", hardware=file("", "site.toml"))


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_a_parquet_file_keeps_its_types_past_its_first_rows(tmp_path, zone):
    days = pd.date_range("2024-03-01", periods=60, tz=zone)
    columns = {"id": [*range(59), None], "submit": days, "runtime": 1.234, "wait": pd.Timedelta(minutes=2)}
    pd.DataFrame(columns | {"nodelist": [["a", "b"]] * 60}).to_parquet(tmp_path / "log.parquet")
    jobs = read_job_log(tmp_path / "log.parquet", zone=zone_of("Asia/Tokyo")).jobs
    last = jobs.iloc[-1]
    assert (last.submit, last.start - last.submit) == (MIDNIGHT + 59 * 86_400 - 9 * 3600, 120)
    assert (jobs.id.iloc[1], last.run_time, last.node_list) == ("1", 1.234, "a,b")
    pd.DataFrame({"time": days, "carbon": range(100, 160)}).to_parquet(tmp_path / "carbon.parquet")
    assert read_signal(Source("carbon", tmp_path / "carbon.parquet")).values[-1] == 159
