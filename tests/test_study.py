"""Studies, on a local cluster and on a real scheduler."""

import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
from support import DATA, ROOT, trace

import wattbound
from wattbound import catalogue
from wattbound.bench.study import cluster, code, jobs, plan
from wattbound.bench.study.plan import cases, read_plan
from wattbound.bench.study.results import Results
from wattbound.bench.study.training import Models
from wattbound.core.files import read_json
from wattbound.core.options import validated
from wattbound.instances import public
from wattbound.learners.store import load_model
from wattbound.reporting import summary
from wattbound.reporting.latex import latex
from wattbound.reporting.summary import paired
from wattbound.running.methods import find_method
from wattbound.sources import listed
from wattbound.verify.command import main as verify

METHOD = """
import os, pathlib, time
def logged(instance, rng):
    log = pathlib.Path({log!r})
    with log.open("a") as file:
        file.write(f"{{instance.meta['seed']}}\\n")
    while instance.meta["seed"] >= 3 and log.with_suffix(".hold").exists():
        time.sleep(0.05)
    return {{"jobs": [{{"id": job.id, "center": int(rng.integers(3))}} for job in instance.jobs]}}
def broken(instance, rng):
    raise KeyError("oops")
"""
STUDY = """
seeds = 6
methods = ["mopso", "mine.py:logged"]
[[instances]]
problem = "dispatch"
options = {jobs = 6}
"""
RESULTS = ["instance", "method", "seed", "objective", "lower_bound", "gap_max"]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "mine.py").write_text(METHOD.format(log=str(tmp_path / "calls.log")))
    (tmp_path / "s.toml").write_text(STUDY)
    return tmp_path


def stored(folder, kind="cells"):
    return {path: path.stat().st_mtime_ns for path in folder.glob(f"out/{kind}/*/[!.]*")}


def wait_for(condition):
    for _ in range(2400):
        if condition():
            return
        time.sleep(0.05)
    raise TimeoutError


@pytest.fixture
def spawn():
    started = []

    def start(*words, cwd):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        started.append(subprocess.Popen([sys.executable, "-m", *words], cwd=cwd, start_new_session=True, **quiet))
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def test_a_real_scheduler_survives_kills_and_matches_a_local_run(folder, spawn, tmp_path_factory):
    elsewhere, loopback = tmp_path_factory.mktemp("workers"), ["--host", "127.0.0.1", "--no-dashboard"]
    loopback += ["--dashboard-address", "127.0.0.1:0"]
    spawn("dask", "scheduler", *loopback, "--port", "0", "--scheduler-file", "where.json", cwd=elsewhere)
    wait_for(lambda: (elsewhere / "where.json").exists() and (elsewhere / "where.json").read_text().endswith("}"))
    address = json.loads((elsewhere / "where.json").read_text())["address"]
    workers = [
        spawn("dask", "worker", address, *loopback, "--nthreads", "1", "--no-nanny", cwd=elsewhere) for _ in range(2)
    ]

    (folder / "calls.hold").touch()
    study = spawn("wattbound", "study", "s.toml", "-o", "out", "--scheduler", address, cwd=folder)
    wait_for(lambda: len(stored(folder)) >= 3)
    workers[0].kill()
    time.sleep(1)
    study.kill()
    study.wait()
    before = stored(folder)
    assert 3 <= len(before) < 12 and all("objective" in read_json(path) for path in before)
    (folder / "calls.hold").unlink()

    remote = wattbound.study(folder / "s.toml", folder / "out", scheduler=address).table
    assert before.items() <= stored(folder).items() and len(stored(folder)) == 12
    local = wattbound.study(folder / "s.toml", folder / "local", workers=1).table
    pd.testing.assert_frame_equal(remote[RESULTS], local[RESULTS])
    assert remote.error.isna().all()


def test_a_rerun_does_only_what_changed(folder, cli):
    assert len(cli("study s.toml -o out --json").rows) == 12
    cells, bounds = stored(folder), stored(folder, "bounds")
    assert len((folder / "calls.log").read_text().split()) == 6

    (folder / "s.toml").write_text(STUDY.replace('"mopso", ', '"mopso", "round-robin", "mine.py:broken", '))
    result = cli("study s.toml -o out --report r.html")
    assert "KeyError: 'oops' (mine.py, line 11)" in result.err and "Performance profile" in Path("r.html").read_text()
    assert cells.items() <= stored(folder).items() and stored(folder, "bounds") == bounds
    assert len((folder / "calls.log").read_text().split()) == 6
    table = pd.read_parquet("out/results.parquet")
    assert table.error.notna().sum() == 6 and table.version.notna().all() and len(pd.read_csv("out/results.csv")) == 24

    (folder / "mine.py").write_text((folder / "mine.py").read_text() + "# changed\n")
    cli("study s.toml -o out")
    assert len((folder / "calls.log").read_text().split()) == 12


NEIGHBOURLY = """
import importlib, pathlib
import helper
def f(instance, rng):
    centers = [helper.CENTER, importlib.import_module("la" + "ter").CENTER]
    centers.append(int((pathlib.Path(__file__).parent / "center.txt").read_text()))
    return {"jobs": [{"id": job.id, "center": centers[k % 3]} for k, job in enumerate(instance.jobs)]}
"""


def test_a_rerun_never_shows_what_other_code_made(folder, monkeypatch):
    texts = {"helper.py": "CENTER = 0\n", "later.py": "CENTER = 0\n", "center.txt": "0", "mine.py": NEIGHBOURLY}
    for name, text in (texts | {"s.toml": STUDY.replace('"mopso", ', "").replace("logged", "f")}).items():
        (folder / name).write_text(text.replace("seeds = 6", "seeds = 1"))

    def centers():
        [found] = wattbound.study(folder / "s.toml", folder / "out", workers=1).comparisons
        return [job.center for job in found.entries[0].outcome.solution.jobs[:3]]

    assert centers() == centers() == [0, 0, 0] and len(stored(folder)) == 1
    for name, expected in [("helper.py", [1, 0, 0]), ("later.py", [1, 1, 0]), ("center.txt", [1, 1, 1])]:
        (folder / name).write_text(texts[name].replace("0", "1 "))
        assert centers() == expected
    assert len(stored(folder)) == 4

    # Another build of wattbound reuses nothing, and refuses workers that do not have it.
    monkeypatch.setattr(code, "this_build", lambda: "another build")
    assert "another build of wattbound" in wattbound.study(folder / "s.toml", folder / "out", workers=1).table.error[0]


def test_a_methods_neighbours_travel_with_it(tmp_path):
    (tmp_path / "mine.py").write_text(NEIGHBOURLY.replace('importlib.import_module("la" + "ter")', "helper"))
    (tmp_path / "mine.py").write_text(
        (tmp_path / "mine.py").read_text().replace("centers.append(", "centers.append(2)#")
    )
    (tmp_path / "helper").mkdir()
    (tmp_path / "helper/__init__.py").write_text("from .inner import CENTER")
    (tmp_path / "helper/inner.py").write_text("CENTER = 1")
    (tmp_path / "s.toml").write_text('methods = ["mine.py:f"]\n[[instances]]\nfiles = ["dispatch-small"]')
    [case] = plan.cases(plan.read_plan(tmp_path / "s.toml"), tmp_path / "s.toml")
    shutil.rmtree(tmp_path / "helper")
    record = jobs.run_cell(code.this_build(), case.instance, case.methods[0], 0, 60)
    assert [job["center"] for job in record["solution"]["jobs"][:3]] == [1, 1, 2]


def test_the_local_cluster_listens_on_loopback_only():
    with cluster.local_cluster(cluster.Cluster(workers=1)) as local:
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        listening = [
            c.laddr.ip for p in family if p.status() != "zombie" for c in p.net_connections() if c.status == "LISTEN"
        ]
        assert listening and set(listening) == {"127.0.0.1"}
        assert "bokeh" not in str(local.scheduler.http_application.applications).lower()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("seeds", "seed"), "seed: unknown field"),
        (("mopso", "mopsa"), 'Did you mean "mopso"'),
        (("jobs", "job"), 'option "job"'),
        (("problem =", 'files = ["x"]\nproblem ='), "give either"),
        (("= 6\n", "= 6,\n"), "not valid TOML"),
        (("seeds = 6", "seeds = 99999999999"), "than the limit"),
        (("seeds = 6", "seeds = 1000000"), "than the limit"),
    ],
)
def test_a_bad_study_is_refused_before_anything_runs(folder, cli, change, message):
    Path("s.toml").write_text(STUDY.replace(*change))
    result = cli("study s.toml")
    assert result.status == 2 and message in result.err and not Path("s-results").exists()


@pytest.mark.parametrize("path", sorted((ROOT / "bench/studies").iterdir()), ids=lambda path: path.stem)
def test_the_papers_studies_name_real_methods_options_and_traces(path):
    study = plan.read_plan(path)
    for source in study.instances:
        problem = catalogue.problem(source.problem)
        assert all(find_method(problem, name) for name in source.methods or study.methods)
        first = {key: values[0] for key, values in source.sweep.items()}
        trace = validated(problem.generator.load(), source.options | first, "study").get("trace") or []
        assert {str(name) for name in listed(trace)} <= public.traces().keys()


HOSTILE = """
import os, time
import numpy as np
def _all_in_one(instance):
    return {"jobs": [{"id": job.id, "center": 0} for job in instance.jobs]}
def dies(instance, rng):
    os._exit(1)
def hangs(instance, rng):
    time.sleep(600)
def notes(instance, rng):
    return _all_in_one(instance) | {"meta": {"count": np.int64(3), "values": np.ones(2)}}
"""


def test_a_method_that_dies_or_hangs_fails_alone_and_a_damaged_cell_is_run_again(folder):
    (folder / "mine.py").write_text(HOSTILE)
    methods = '"mine.py:dies", "mine.py:hangs", "mine.py:notes"'
    text = STUDY.replace('"mine.py:logged"', methods).replace("seeds = 6", "seeds = 2\nmethod_time_limit = 1")
    (folder / "s.toml").write_text(text)
    errors = (
        wattbound.study(folder / "s.toml", folder / "out", workers=1).table.fillna({"error": ""}).groupby("label").error
    )
    assert errors.agg(set).map(lambda texts: [text[:24] for text in texts]).to_dict() == {
        "dies": ["The method's process die"],
        "hangs": ["The method was stopped a"],
        "mopso": [""],
        "notes": [""],
    }
    (folder / "s.toml").write_text(text.replace('"mine.py:dies", "mine.py:hangs", ', ""))
    for index, path in enumerate(stored(folder)):
        path.write_bytes([b"", gzip.compress(b'{"reads": {}, "solution": 3}')][index % 2])
    assert wattbound.study(folder / "s.toml", folder / "out", workers=1).table.gap_max.notna().all()


def test_a_study_of_logs_gives_a_table_for_one_column_and_proofs(tmp_path, cli):
    logs = [trace(f"swf/{name}.swf.gz") for name in ("KTH-SP2-1996-2.1-cln", "NASA-iPSC-1993-3.1-cln", "wagap-2013")]
    Path("s.toml").write_text(
        'methods = ["eta+soft-reactive", "eta+timeout@minutes=0.5"]\nseeds = 2\ntime_limit = 0.2\n[[instances]]\n'
        f'problem = "dvfs"\nwindows = 3\noptions = {{window = 20000}}\nsweep = {{trace = {list(map(str, logs))}}}'
    )
    assert cli("study s.toml --proofs proofs --report r.html").status == 0
    assert list(pd.read_csv("s-results/summary.csv").instances) == [3] * 6 and verify(["proofs"]) == 0
    assert str(DATA) not in Path("r.html").read_text() + Path("s-results/summary.tex").read_text()
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not on the path")
    page = r"\documentclass[twocolumn]{article}\usepackage{booktabs}\begin{document}\noindent\input{s-results/summary}"
    Path("paper.tex").write_text(page + r"\end{document}")
    log = subprocess.run(["pdflatex", "-halt-on-error", "paper"], capture_output=True, text=True, check=True).stdout
    assert "Overfull" not in log


def test_summaries():
    rows = [("a_b%", 11, 0.1), ("a_b%", 26, 0.3), ("ref", 22, 1.2), ("ref", 26, 0.3)]
    table = pd.DataFrame(rows, columns=["method", "objective", "gap_max"])
    table = table.assign(instance=list("xyxy"), problem="dvfs", gap_min=0, excess=0, service=0, error=None, online=True)
    first = summary.summarise(table)[0]
    # With two instances, t is 12.706 and the standard error 0.1.
    assert (first["mean_gap_max"], first["worst_gap_max"], first["gap_ci95"]) == pytest.approx(
        (0.2, 0.3, 1.2706), rel=1e-4
    )
    [pair] = summary.paired(table)
    assert (pair["mean_saving"], pair["wins"], pair["losses"]) == (0.25, 1, 0)
    assert r"a\_\allowbreak{}b\% &" in latex([first])


def test_the_signal_advances_with_the_window(tmp_path):
    day = 86_400
    (tmp_path / "log.csv").write_text("submit,runtime,nodes\n" + "".join(f"{k * day // 2},60,1\n" for k in range(9)))
    (tmp_path / "co2.csv").write_text(
        "time,carbon\n" + "".join(f"2024-03-{k:02} 00:00,{100 + k}\n" for k in range(1, 20))
    )
    options = 'trace = "log.csv", nodes = 1, window = "1d", carbon = "co2.csv", signal_start = "2024-03-02"'
    for picked in ("windows = 4", f"sweep = {{ start = {[k * day for k in range(4)]} }}"):
        (path := tmp_path / "s.toml").write_text(
            f'[[instances]]\nproblem = "batch"\noptions = {{ {options} }}\n{picked}'
        )
        drawn = list(cases(read_plan(path), path))
        assert [case.instance.tariff.values[0] for case in drawn] == [102, 103, 104, 105]
        assert drawn[2].instance.meta["options"]["signal_start"] == "2024-03-04"
        assert "signal_start=2024-03-04" in drawn[2].labels["window"]


def test_a_longer_wait_is_no_win():
    rows = [
        {"method": "held", "objective": 90, "mean_wait_s": 10_800},
        {"method": "now", "objective": 100, "mean_wait_s": 60},
    ]
    table = pd.DataFrame(rows).assign(problem="batch", instance="a", service=0, lateness_s=0)
    [pair] = paired(table)
    assert (pair["wins"], pair["trade_offs"], pair["mean_wait_difference_s"]) == (0, 1, 10_740)


def test_two_studies_in_one_folder_keep_both_tables(tmp_path):
    for name in ("first", "second"):
        Results(name, []).write(tmp_path, tmp_path / f"{name}.toml")
    assert (tmp_path / "earlier-1" / "results.csv").exists() and (tmp_path / "results.csv").exists()


def test_a_study_under_an_effort_uses_only_its_own_searches(tmp_path):
    study = 'methods = ["mlf"]\ntime_limit = 0.5\n[[instances]]\nfiles = ["placement-medium"]'
    (tmp_path / "timed.toml").write_text(study)
    (tmp_path / "counted.toml").write_text(f"effort = 0.1\n{study}")

    def interval(name, **options):
        table = wattbound.study(tmp_path / name, tmp_path / "out", workers=1, **options).table
        return table.lower_bound[0], table.best[0], len(list((tmp_path / "out/bounds").glob("*/*")))

    alone = wattbound.gap("placement-medium", "mlf", effort=0.1)
    interval("timed.toml")
    assert interval("counted.toml") == interval("timed.toml", effort=0.1) == (alone.lower_bound[0], alone.best[0], 2)


def test_a_study_trains_each_missing_model_once(tmp_path, caplog):
    source = '[[instances]]\nproblem = "placement"\nsweep = {servers = [1, 8], load = [0.1, 0.2]}'
    (tmp_path / "s.toml").write_text(f'methods = ["dqn"]\nepisodes = 1\n{source}')
    table = wattbound.study(tmp_path / "s.toml", tmp_path / "out", workers=1).table
    assert len(table) == 4 and table.error.isna().all()
    # The shipped model fits eight servers, and one model serves both loads.
    assert caplog.text.count("Training dqn") == 1
    [path] = (tmp_path / "out" / "models").iterdir()
    [part] = load_model(path)
    assert len(part.fits["servers"]) == 1
    later = Models(tmp_path / "out", 1)
    assert later.stored(later.lack_of("placement", {"lacks": ["dqn", part.fits]})) == path.read_bytes()


@pytest.mark.parametrize(("share", "is_said"), [(0.4, True), (0.001, False)])
def test_the_printed_table_says_when_much_work_runs_past_the_horizon(share, is_said):
    row = {"instance": "x", "problem": "batch", "method": "ours", "objective": 1, "service": 0, "online": True}
    row |= {"gap_min": 0, "gap_max": 0, "excess": 0, "error": None, "share_past_horizon": share}
    printed = latex(summary.summarise(pd.DataFrame([row]))).replace(r"\allowbreak{}", "")
    assert ("work runs past the horizon" in printed) == is_said


def test_the_printed_table_gives_the_interval_of_a_saving_and_says_what_it_is():
    table = pd.DataFrame({"instance": ["x", "y"], "saving": [0.1, 0.3]})
    table = table.assign(problem="dvfs", method="ours", objective=1, service=0, online=True, error=None)
    printed = latex(summary.summarise(table.assign(gap_min=0, gap_max=0, excess=0)))
    # With two instances, t is 12.706 and the standard error 0.1.
    assert "& 20.0 & 127 &" in printed
    assert r"$\pm$ is half the 95\% confidence interval" in printed
