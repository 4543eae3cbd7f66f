"""Readers against their formats' own definitions."""

import pytest
from support import FAULTS

import wattbound
from wattbound.instances.readers.jobs import read_job_log

READERS = FAULTS / "readers"


def tasks(name, problem="dvfs", **options):
    return wattbound.generate(problem, trace=READERS / name, **options).tasks


def flow(path):
    [found] = wattbound.generate("workflow", trace=[READERS / path], tick=1).workflows
    return found


def log_of(tmp_path, text, **options):
    (tmp_path / "log").write_text(text)
    return read_job_log(tmp_path / "log", **options)


def test_an_alibaba_task_runs_from_its_last_parents_end():
    assert {task.id: task.ticks for task in flow("alibaba-waiting.csv").tasks} == {"M1": 60, "R2_1": 10}


def test_an_alibaba_stage_names_no_task():
    assert [(edge.parent, edge.child) for edge in flow("alibaba-stg.csv").edges] == [("M1", "R3_1_Stg2")]


def test_dax_cores_inout_files_and_sub_workflows():
    assert [task.cores for task in flow("dax-cores.dax").tasks] == [4, 8]
    assert [edge.bytes for edge in flow("dax-inout.dax").edges] == [1_000_000]
    assert [task.ticks for task in flow("dax-subworkflow.dax").tasks] == [10, 50, 10]


def test_dax_sizes_in_metadata_and_links_that_move_nothing(tmp_path):
    (tmp_path / "w.dax").write_text(
        '<adag><job id="a" runtime="1"><uses name="f" link="output"><metadata key="size">70</metadata></uses>'
        '<profile namespace="env" key="cores">4</profile></job>'
        '<job id="b" runtime="1"><uses name="f" link="input"/></job>'
        '<job id="c" runtime="1"><uses name="f" link="none"/></job></adag>'
    )
    found = flow(tmp_path / "w.dax")
    assert [(e.child, e.bytes) for e in found.edges] == [("b", 70)] and found.tasks[0].cores == 1


def test_the_parts_of_an_swf_job_are_not_jobs(tmp_path):
    assert [task.work for task in tasks("partial.swf")] == [300, 60]
    lines = (READERS / "partial.swf").read_text().splitlines()
    assert list(log_of(tmp_path, "\n".join([lines[0], *lines[2:]])).jobs.run_time) == [300, 60]


def test_a_date_is_placed_on_an_swf_logs_clock():
    # The log's clock starts on 1 March, and job 2 comes 90,000 s later.
    assert [task.id for task in tasks("partial.swf", start="2024-03-02")] == ["j2"]


@pytest.mark.parametrize(
    ("name", "seconds"),
    [
        ("sacct-het-steps.txt", [7200]),
        ("days-hours.csv", [131_400]),
        ("sacct-quoted.txt", [7200, 88_200, 1200]),
        ("sacct-fixed-width.txt", [7200]),
        ("sacct-two-line-field.txt", [3600, 7200]),
    ],
)
def test_slurm_logs(name, seconds):
    assert [task.work for task in tasks(name)] == seconds


@pytest.mark.parametrize(
    ("header", "cell", "seconds"),
    [
        ("runtime", "1-12", 129_600),
        ("runtime", "1-12:30:05", 131_405),
        ("runtime", "12:30", 750),
        ("runtime", "120:30", 7230),
        ("runtime", "100:00:01.5", 360_001.5),
        ("runtime (min)", "2", 120),
        ("Runtime [h]", "0.5", 1800),
    ],
)
def test_durations(tmp_path, header, cell, seconds):
    assert list(log_of(tmp_path, f"submit,{header}\n0,{cell}\n").jobs.run_time) == [seconds]


def test_a_raw_time_limit_is_in_minutes():
    assert [task.priority for task in tasks("sacct-timelimitraw.txt", "priority")] == ["high", "low", "medium"]


def test_a_line_break_in_the_middle_of_a_row(tmp_path):
    text = "JobID|JobName|Submit|Elapsed\n1|two\nlines|2024-03-01T08:00:00|00:10\n2|one|2024-03-01T09:00:00|00:20\n"
    assert list(log_of(tmp_path, text).jobs.run_time) == [10, 20]


def test_ids_that_a_spreadsheet_gave_a_decimal_are_not_steps(tmp_path):
    assert len(log_of(tmp_path, "job_id,submit,runtime\n5.0,0,1\n6.0,0,1\n").jobs) == 2


@pytest.mark.parametrize("cell", ["6 Jun 2024", "2024-06-06", "14:32:05", "Ystday 14:32", "6 Jun 14:32"])
def test_a_time_that_lacks_its_day_or_its_hour_is_refused(tmp_path, cell):
    text = (READERS / "sacct-no-time.txt").read_text().replace("6 Jun 2024", cell)
    with pytest.raises(wattbound.InputError, match="SLURM_TIME_FORMAT"):
        log_of(tmp_path, text)


def test_a_date_with_no_zone_is_utc_whatever_its_neighbours_are():
    # 08:00 at +02:00 is three hours before 09:00 UTC.
    assert [task.arrival for task in tasks("mixed-zone.csv")] == [20, 20 + 3 * 3600]


def test_gigahertz_are_not_taken_for_megahertz():
    with pytest.raises(wattbound.InputError, match="mhz = 3 looks like GHz"):
        wattbound.generate("dvfs", hardware=READERS / "ghz.toml")
