"""One small cluster, told in each kind of log, with its site files and signals."""

from pathlib import Path

import pytest
from support import FAULTS, trace

import wattbound
from wattbound.instances.readers.signals import Source, aligned, read_signal

SITE = (FAULTS / "audit" / "site.toml").read_text()
# Over 00:00 to 04:00 on 1 March 2024: n1 is busy throughout, and n2 in the first hour and the last.
MIDNIGHT = 1_709_251_200
RUNS = [("n1", 0, 4), ("n2", 0, 1), ("n2", 3, 4)]
# n2 idles for 900 s, shuts down, is off for 6,270 s and boots.
ALWAYS_ON_KWH = (6 * 410 + 2 * 140) / 1000
TIMEOUT_KWH = 6 * 0.410 + (900 * 140 + 30 * 150 + 6270 * 9 + 240 * 260) / 3.6e6


def sacct(separator="|", quote="", extra=None):
    rows = [["JobID", "Partition", "Submit", "Start", "End", "NodeList", *(["ConsumedEnergyRaw"] if extra else [])]]
    for k, (node, start, end) in enumerate(RUNS):
        times = [f"2024-03-01T{hour:02}:00:00" for hour in (start, start, end)]
        rows.append([str(k), "cpu", *times, node, *([str(extra * 3600 * (end - start))] if extra else [])])
    return "".join(separator.join(f"{quote}{cell}{quote}" for cell in row) + "\n" for row in rows)


PBS = "".join(
    f"03/01/2024 04:00:00;E;{k}.head;user=u queue=cpu ctime={MIDNIGHT + 3600 * start} start={MIDNIGHT + 3600 * start} "
    f"exec_host={node}/0*8 end={MIDNIGHT + 3600 * end}\n"
    for k, (node, start, end) in enumerate(RUNS)
)
SWF = f"; UnixStartTime: {MIDNIGHT}\n; MaxProcs: 16\n" + "".join(
    f"{k + 1} {3600 * start} 0 {3600 * (end - start)} 8 -1 -1 8 -1 -1 1 1 1 1 1 1 -1 -1\n"
    for k, (_, start, end) in enumerate(RUNS)
)
TABLE = "job_id,nodes_req,submit_time,start_time,end_time\n" + "".join(
    f"{k},1,2024-03-01 0{start}:00:00,2024-03-01 0{start}:00:00,2024-03-01 0{end}:00:00\n"
    for k, (_, start, end) in enumerate(RUNS)
)


@pytest.fixture
def audit(tmp_path):
    """Each option whose value has several lines is written to a file."""

    def run(log=None, **options):
        options = {"hardware": SITE, "start": "2024-03-01", "end": "2024-03-01 04:00", "timeout": 15} | options
        (tmp_path / "log").write_text(log or sacct())
        for name, text in options.items():
            if isinstance(text, str) and "\n" in text:
                options[name] = tmp_path / f"{name}.{'toml' if name == 'hardware' else 'csv'}"
                options[name].write_text(text)
        return wattbound.audit(tmp_path / "log", **options)

    return run


def figures(audit, field, partition="all"):
    return [row[field] for row in audit.rows if (row["partition"], row["placement"]) == (partition, "pooled")][:2]


@pytest.mark.parametrize(
    ("log", "options"),
    [
        (sacct(), {}),
        (sacct(",", '"'), {}),
        (sacct(";").lower(), {}),
        (PBS, {}),
        (SWF, {"cores_per_node": 8}),
        (TABLE, {}),
    ],
    ids=["parsable", "quoted", "semicolons", "pbs", "swf", "table"],
)
def test_every_kind_of_log_gives_one_answer(audit, log, options):
    found = audit(log, **options)
    assert figures(found, "kwh") == pytest.approx([ALWAYS_ON_KWH, TIMEOUT_KWH])
    assert (figures(found, "boots"), figures(found, "max_delay_s")) == ([0, 1], [0, 240])


def test_load_beyond_the_stated_size_is_capped_and_reported(audit):
    found = audit(TABLE, nodes=1)
    assert (figures(found, "busy_node_hours"), figures(found, "excess_node_hours")) == ([4, 4], [2, 2])
    assert any("leaves out 2.0 node-hours" in warning for warning in found.warnings)


def test_named_nodes_that_ran_nothing_are_idle_and_overheads_count(audit):
    site = SITE + 'pue = 1.5\n[[partitions]]\nname = "cpu"\nnodes = "n[1-3]"\n'
    site += '[[partitions]]\nname = "login"\nnodes = 1\nidle_watts = 50\nnever_off = true\n'
    found = audit(hardware=site)
    assert figures(found, "kwh", "cpu")[0] == pytest.approx(1.5 * (ALWAYS_ON_KWH + 4 * 0.140))
    assert figures(found, "kwh", "login") == pytest.approx([0.3, 0.3])
    assert found.slurm_conf[-2:] == ["SuspendTime=900", "SuspendExcParts=login"]


def test_a_node_in_two_partitions_counts_once(audit):
    found = audit(sacct().replace("2|cpu", "2|debug"))
    assert figures(found, "nodes") == [2, 2] and figures(found, "kwh")[1] == pytest.approx(TIMEOUT_KWH)


def test_a_node_that_is_down_is_neither_idle_nor_saved(audit):
    found = audit(down="NodeName|TimeStart|TimeEnd|State\nn2|2024-03-01T01:00:00|2024-03-01T03:00:00|DOWN\n")
    assert figures(found, "kwh") == pytest.approx([6 * 0.410] * 2) and figures(found, "down_node_hours") == [2, 2]


def test_measured_energy_fills_in_or_checks_the_busy_watts(audit):
    unstated = "\n".join(line for line in SITE.splitlines() if "levels" not in line)
    assert figures(audit(sacct(extra=410), hardware=unstated), "kwh")[0] == pytest.approx(ALWAYS_ON_KWH)
    assert any("measured at 600 W" in warning for warning in audit(sacct(extra=600)).warnings)
    with pytest.raises(wattbound.InputError, match="Add busy_watts"):
        audit(hardware=unstated)


def test_the_offered_site_file_works_once_it_is_filled_in(audit):
    bare = audit(hardware=None)
    assert figures(bare, "kwh") == [None, None] and figures(bare, "off_node_hours") == [0, 1.75]
    text = "\n".join(bare.site_template).replace("= ?", "= {}").replace("{ ", "{{ ").replace(" }", " }}")
    assert figures(audit(hardware=text.format(410, 140, 9, 240, 260, 30, 150)), "kwh")[1] == pytest.approx(TIMEOUT_KWH)


@pytest.mark.parametrize(
    ("site", "message"),
    [
        (SITE.replace("140", "500"), "idle_watts, 500, is above"),
        (SITE.replace("off_watts = 9", "off_watts = 200"), "off_watts, 200, is above"),
        ("idle_watts = 140\nbusy_watts = 400\n", "only some of a node's figures"),
        (SITE + "pue = 0.5\n", "pue"),
    ],
)
def test_figures_that_make_no_sense_are_refused(audit, site, message):
    with pytest.raises(wattbound.InputError, match=message):
        audit(hardware=site)


def test_an_empty_period_asks_for_one(audit):
    with pytest.raises(wattbound.InputError, match="Give --from and --to"):
        audit(start=None, end=None)


def test_prices_go_by_the_hour_of_the_stated_zone(audit):
    # Berlin's midnight is 23:00 UTC. The hours draw 0.82, 0.55, 0.55 and 0.82 kWh.
    hours = ["02-29T23", "03-01T00", "03-01T01", "03-01T02", "03-01T03"]
    price = "time,EUR/MWh\n" + "".join(f"2024-{h}:00Z,{p}\n" for h, p in zip(hours, [100, -50, 0, 200, 9], strict=True))
    found = audit(price=price, carbon=250, timezone="Europe/Berlin")
    assert figures(found, "money")[0] == pytest.approx(0.082 - 0.0275 + 0.164) and found.rows[0]["currency"] == "EUR"
    assert figures(found, "kg_co2") == pytest.approx([ALWAYS_ON_KWH / 4, TIMEOUT_KWH / 4])


def test_a_signal_of_other_dates_needs_a_start(audit):
    price = "time,USD/kWh\n2020-01-01 00:00,1\n2020-01-02 00:00,2\n"
    with pytest.raises(wattbound.InputError, match=r"covers 2020-01-01.*--signal-start"):
        audit(price=price)
    assert figures(audit(price=price, signal_start="2020-01-02"), "money")[0] == pytest.approx(2 * ALWAYS_ON_KWH)


@pytest.mark.parametrize(
    ("kind", "name", "unit"), [("price", "de_day_ahead_price_hourly", "EUR"), ("carbon", "gb_carbon_intensity", "gCO2")]
)
def test_the_public_signals_read_as_they_are(kind, name, unit):
    signal = read_signal(Source(kind, trace(f"grid/{name}.csv.gz")))
    whole = aligned(signal, signal.times[0], signal.until - signal.times[0], [])
    assert whole.unit == unit
    if kind == "price":
        assert (whole.values.min(), whole.values.max()) == pytest.approx((-0.25032, 0.93628))
    else:
        assert 100 < whole.values.mean() < 400


def test_the_command_writes_rows_and_a_page_in_which_names_stay_text(cli):
    Path("log").write_text(sacct().replace("cpu", "=<b>"))
    Path("site.toml").write_text(SITE)
    done = cli(
        "audit log --hardware site.toml --from 2024-03-01 --to 2024-03-01T04:00 --report a.html --csv a.csv --json"
    )
    assert done.status == 0 and len(done.rows) == 2 * 2 * 8 and "Assumed: A node draws 410 W busy" in done.err
    assert "<b>" not in Path("a.html").read_text() and "\n'=<b>," in Path("a.csv").read_text()
