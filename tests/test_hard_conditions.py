"""Damaged, huge and degenerate input, and interruptions."""

import errno
import gzip
import json
import os
from pathlib import Path

import numpy as np
import pytest
from support import cases, dvfs_fields

import wattbound
from wattbound import catalogue

SAMPLES = {
    "swf": ("dvfs", {}, "; log\n1 10 0 30 4 -1 -1 4 60" + " -1" * 9 + "\n2 20 0 5 4 -1 -1 4 60" + " -1" * 9 + "\n"),
    "csv": (
        "dvfs",
        {},
        "id,submit,runtime,deadline\nx,13/03/2024 10:00,30,13/03/2024 11:00\ny,14/03/2024 10:01,0:09,\n",
    ),
    "sacct": (
        "dvfs",
        {},
        "JobID|JobName|Submit|Elapsed|NodeList\n1|a|b|2024-03-13T10:00:10|1-11:00:20|n[1-2],m\n2|c|Unknown|Unknown|n1\n",
    ),
    "counts": ("provisioning", {}, "requests\n4\n0\n17\n"),
    "table": (
        "provisioning",
        {"window": 600},
        "time;count\n2024-03-13 10:00;4\n2024-03-13 10:01;1,5\n2024-03-13 10:03;2\n",
    ),
    "access": ("provisioning", {"window": 600}, 'h - - [01/Aug/1995:00:00:01 -0400] "GET /" 200 5\n' * 2),
    "dax": (
        "workflow",
        {},
        '<adag><job id="a" runtime="1"><uses file="f" link="output" size="3"/></job><job id="b" runtime="2">'
        '<uses file="f" link="input" size="3"/></job><child ref="b"><parent ref="a"/></child></adag>',
    ),
    "wfformat": (
        "workflow",
        {},
        '{"workflow": {"tasks": [{"name": "a", "runtime": 1, "cores": 2, '
        '"files": [{"name": "f", "link": "output", "size": 3}]},'
        ' {"name": "b", "runtime": 2, "parents": ["a"]}]}}',
    ),
    "alibaba": ("workflow", {}, "M1,2.0,j,1,Terminated,10,12,50.0,0.2\nR2_1,9.0,j,1,Terminated,12,15,200.0,0.2\n"),
}
TOKENS = [
    *',;|"\n\r\t[]{}<>-:. 0/',
    "",
    "9" * 12,
    "9" * 25,
    "1e400",
    "nan",
    "-1",
    "null",
    "é",
    "\0",
    "[]",
    "true",
    '""',
    "0000",
]
ROUNDS = int(os.environ.get("WATTBOUND_FUZZ_ROUNDS", "150"))


def mutants(text):
    rng = np.random.default_rng(0)
    for _ in range(ROUNDS):
        changed = text
        for at in rng.integers(len(text), size=rng.integers(1, 3)):
            changed = (
                changed[:at] + TOKENS[rng.integers(len(TOKENS))] + changed[at + rng.choice([0, 1, 1, 2, 4, 30, 999]) :]
            )
        yield changed


def crashes(text, path, read):
    found = []
    for mutant in [*mutants(text), text.replace("2024", "202", 1)]:
        path.write_text(mutant)
        try:
            read()
        except wattbound.InputError:
            pass
        except Exception as error:
            found.append((repr(error)[:200], mutant))
    return found[:3]


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_trace_is_read_or_refused(name, tmp_path):
    problem, options, text = SAMPLES[name]
    (path := tmp_path / "trace").write_text(text)
    assert wattbound.generate(problem, trace=path, **options).problem == problem
    assert crashes(text, path, lambda: wattbound.generate(problem, trace=path, **options)) == []


BATCH_SAMPLES = {
    "trace.pbs": "03/01/2024 08:00:00;E;7.h;queue=a ctime=1709280000 "
    "start=1709280005 end=1709280900 exec_host=n1/0+n2/0\n",
    "trace.json": '{"nb_res": 4, "jobs": [{"id": 1, "subtime": 2.5, "walltime": 9, "res": 2, "profile": "p"}], '
    '"profiles": {"p": {"type": "delay", "delay": 5}}}',
    "price.csv": "time,price (EUR/MWh)\n0,40\n36000,-3.5\n900000,81\n",
    "hardware.toml": "busy_watts = 410\nidle_watts = 140\noff_watts = 9\nboot = { ticks = 240, watts = 260 }\n"
    'shutdown = { ticks = 30, watts = 150 }\n[[partitions]]\nname = "a"\nnodes = "n[1-4]"\n',
}


@pytest.mark.parametrize("name", BATCH_SAMPLES)
def test_a_damaged_batch_input_is_read_or_refused(name, tmp_path):
    (path := tmp_path / name).write_text(text := BATCH_SAMPLES[name])
    options = {path.stem: path, "window": 3600} | ({} if path.stem == "trace" else {"jobs": 2})
    assert wattbound.generate("batch", **options).jobs
    assert crashes(text, path, lambda: wattbound.generate("batch", **options)) == []


@pytest.mark.parametrize("name", catalogue.NAMES)
def test_a_damaged_instance_or_solution_is_judged_or_refused(name, tmp_path):
    instance, path = cases(name)[0]["instance"], tmp_path / "file.json"
    solution = wattbound.run(instance, wattbound.methods(name)[0]["name"]).solution
    assert crashes(json.dumps(instance), path, lambda: wattbound.check(path, solution)) == []
    assert crashes(solution.model_dump_json(), path, lambda: wattbound.check(instance, path)) == []


@pytest.mark.parametrize(
    ("command", "content", "message"),
    [
        ("bound in.gz", lambda: b" " * (257 * 2**20), "256 MiB"),
        ("bound in.gz", lambda: b'{"tasks": [' + b"{}," * 3_000_000, "2,500,000 objects"),
        (
            "bound in.gz",
            lambda: json.dumps(dvfs_fields(meta=json.loads('{"a":' * 60 + "1" + "}" * 60))).encode(),
            "50 deep",
        ),
        ("bound in.gz", lambda: json.dumps(dvfs_fields((0, 1, 10**12))).encode(), "100000000000"),
        (
            "generate dvfs --trace in.gz -o a.json",
            lambda: b"submit,runtime\n" + b"1,1\n" * 2_100_000,
            "2,000,000 lines",
        ),
        ("generate workflow --trace in.gz -o a.json", lambda: b"<a>" * 3_000_000, "XML tags"),
        ("generate dvfs --trace in.gz -o a.json", lambda: b"submit,runtime\n" + b"1," * 500_001, "a line over"),
        ("generate dvfs --trace in.gz -o a.json", lambda: b"1 " * 500_001 + b"\n", "a line over"),
        ("generate provisioning --trace in.gz -o a.json", lambda: b"1\n" + b"1" * 1_000_001, "a line over"),
    ],
    ids=["bytes", "objects", "nesting", "ticks", "rows", "tags", "table line", "swf line", "counts line"],
)
def test_input_past_a_limit_is_refused(cli, command, content, message):
    Path("in.gz").write_bytes(gzip.compress(content(), 1))
    result = cli(command)
    assert result.status == 2 and message in result.err


def test_a_full_disk_loses_nothing(cli, monkeypatch):
    def full(path, content):
        path.write_text("half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", full)
    result = cli("generate dispatch -o a.json", a="precious")
    assert result.status == 2 and "No space left" in result.err
    assert [path.read_text() for path in Path().iterdir()] == ["precious"]


def far(instance):
    flows = [flow.replace(deadline=10**9) for flow in instance.workflows]
    return instance.replace(workflows=flows)


@pytest.mark.parametrize(
    ("problem", "options", "change"),
    [
        ("dvfs", {"tasks": 0}, None),
        ("dvfs", {"tasks": 9, "servers": 1}, lambda i: i.replace(tasks=[t.replace(deadline=10**9) for t in i.tasks])),
        (
            "dvfs",
            {"tasks": 9},
            lambda i: i.replace(idle_watts=0, levels=[{"mhz": 1, "watts": 0}], boot={"ticks": 0, "watts": 0}),
        ),
        ("dvfs", {"tasks": 9}, lambda i: i.replace(idle_watts=1e-3, shutdown={"ticks": 10**9, "watts": 1e6})),
        ("provisioning", {"window": 600, "servers": 1}, lambda i: i.replace(load=[])),
        (
            "provisioning",
            {"window": 600},
            lambda i: i.replace(shutdown={"ticks": 10**9, "watts": 1e-3}, peak_watts=1e6),
        ),
        ("dispatch", {"jobs": 0}, None),
        ("dispatch", {"jobs": 60, "centers": 9}, lambda i: i.replace(delay_weight=0, energy_weight=0)),
        ("placement", {"vms": 0}, None),
        (
            "placement",
            {"servers": 1, "vms": 9, "churn": True},
            lambda i: i.replace(vms=[*i.vms[1:], i.vms[0].replace(end=10**9)]),
        ),
        ("two-stage", {"jobs": 0, "centers": 1}, None),
        ("workflow", {"tasks": 0}, None),
        ("workflow", {"workflows": 0}, None),
        ("workflow", {"hosts": 1, "cores": 1, "idle_watts": 0, "peak_watts": 0}, far),
        ("priority", {"tasks": 0}, None),
        ("priority", {"processors": 1}, lambda i: i.replace(tasks=[*i.tasks[1:], i.tasks[0].replace(arrival=10**9)])),
    ],
)
def test_degenerate_instances_get_a_table_and_a_report(problem, options, change, tmp_path):
    instance = wattbound.generate(problem, **options)
    [found] = wattbound.comparisons(change(instance) if change else instance, time_limit=1)
    assert found.rows and all(row["lower_bound"] <= row["best"] <= row["objective"] for row in found.rows)
    json.dumps(found.rows, allow_nan=False)
    wattbound.report([found], tmp_path / "r.html")
