"""Slurm logs, CSV logs and the user's own hardware."""

from pathlib import Path

import pytest
from support import XDMOD, trace

import wattbound
from wattbound.instances.readers.host_lists import node_names

HEADER = "JobID|JobName|Submit|Start|End|Elapsed|Timelimit|NodeList\n"
ROWS = """1|a|b|2024-03-13T10:00:00|2024-03-13T10:00:10|2024-03-14T10:00:20|1-00:00:10|UNLIMITED|n[1-2]
1.batch|batch|2024-03-13T10:00:10|2024-03-13T10:00:10|2024-03-14T10:00:20|1-00:00:10||n1
2|c|2024-03-13T10:01:00|2024-03-14T10:00:00|2024-03-14T10:01:00|01:00|02:00:00|n2
3|d|2024-03-13T10:02:00|Unknown|Unknown|00:00:00|02:00:00|None assigned
"""
CSV = "id,submit,runtime,deadline\nx,2024-03-13 10:00:00,30,2024-03-13 10:05:00\ny,2024-03-13 10:01:00,9.5,\n"


def generated(tmp_path, text, encoding="utf-8", **options):
    (tmp_path / "log.txt").write_bytes(text.encode(encoding))
    return wattbound.generate("dvfs", trace=tmp_path / "log.txt", **options)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (HEADER + ROWS, {}),
        (ROWS, {"columns": "jobid,jobname%30,submit,start,end,elapsed,timelimit,nodelist"}),
        (("Jobs\n\n" + HEADER.lower() + ROWS + HEADER).replace("\n", "|\r\n"), {"encoding": "utf-8-sig"}),
        (HEADER + "".join(reversed(ROWS.replace("|c|", "|né|").splitlines(True))), {"encoding": "cp1252"}),
        (HEADER + ROWS, {"encoding": "utf-16"}),
    ],
    ids=["clean", "no header", "parsable", "unsorted", "UTF-16"],
)
def test_sacct(tmp_path, text, options):
    instance = generated(tmp_path, text, **options)
    assert [(t.id, t.arrival, t.work) for t in instance.tasks] == [("j1", 20, 86_410), ("j2", 80, 60)]
    assert {"job step": 1, "no run time": 1}.items() <= instance.meta["dropped"].items()


@pytest.mark.parametrize(
    "text", [CSV, CSV.upper().replace(",", ";").replace("9.5", "9,5").replace("2024-03-13", "13.3.2024")]
)
def test_a_csv_keeps_its_own_deadlines(tmp_path, text):
    first, second = generated(tmp_path, text).tasks
    assert (first.arrival, first.deadline, second.arrival, second.work) == (20, 320, 80, 10)
    assert len(generated(tmp_path, text, start="2024-03-13 10:00:30").tasks) == 1


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (ROWS, {}, "Give --columns.*sacct --allusers"),
        (HEADER.replace("Submit", "Eligible") + ROWS, {}, "no submit column.*sacct --allusers"),
        (CSV.replace("2024-03-13 10:05:00", "300"), {}, "line 2, deadline.*not durations"),
        (CSV, {"start": "2025-01-01"}, r"from 1710324000 \(2024-03-13 10:00:00\)"),
        (CSV, {"start": "soon"}, "--start"),
    ],
    ids=range(5),
)
def test_a_bad_log_is_explained(tmp_path, text, options, message):
    with pytest.raises(wattbound.InputError, match=message):
        generated(tmp_path, text, **options)


def test_host_lists():
    assert node_names("a[08-10,3],b,r[1-2]n[1-2]") == ["a08", "a09", "a10", "a3", "b", "r1n1", "r1n2", "r2n1", "r2n2"]


def test_public_slurm_logs():
    meta = wattbound.generate("dvfs", trace=trace("slurm/xdmod_phillips.log.gz"), columns=XDMOD, window=10**9).meta
    assert (meta["rows"], meta["dropped"]) == (4285, {"no run time": 261})
    for name, rows, kept in [
        ("sacct_simple.log", 4, 4),
        ("sacct_dump2110.log", 7, 1),
        ("slurm2sql_test-data1.csv", 5, 2),
    ]:
        meta = wattbound.generate("priority", trace=trace(f"slurm/{name}"), window=10**9).meta
        assert (meta["rows"], meta["kept"]) == (rows, kept)


def test_hardware_replaces_the_papers_figures(cli):
    Path("h.toml").write_bytes("\ufeffIdle_Watts = 80\r\n[Boot]\r\nticks = 300\r\n".encode())
    for problem in ("dvfs", "provisioning"):
        assert cli(f"generate {problem} --hardware h.toml -o a.json").status == 0
        instance = wattbound.load("a.json")
        assert (instance.idle_watts, instance.boot.ticks, instance.shutdown.watts > 0) == (80, 300, True)
    assert min(task.arrival for task in wattbound.generate("dvfs", hardware="h.toml").tasks) >= 300
    assert 'h.toml: There is no hardware field "idle_watts"' in cli("generate priority --hardware h.toml -o a.json").err
    Path("h.toml").write_text("idle_watts = -1")
    assert cli("generate dvfs --hardware h.toml -o a.json").err.startswith("h.toml: idle_watts")
