"""Reading job logs."""

import gzip

import pytest
from support import trace

import wattbound


def swf(*jobs):
    return "".join(f"{k} {submit} 0 {run} 4" + " -1" * 13 + "\n" for k, submit, run in jobs)


LOG = "; header\n\n" + swf(
    (1, 100, 30), (2, 105, 0), (3, 110, 700), (4, 150, 9.5), (4, 151, 5), (5, 300, 8), (6, -1, 8)
)


def generated(path, content, **options):
    path.write_bytes(content)
    return wattbound.generate("dvfs", trace=path, **{"window": 200, "max_runtime": 600} | options)


def test_every_row_is_accounted_for(tmp_path):
    instance = generated(tmp_path / "a.swf", LOG.encode())
    assert [(t.id, t.arrival, t.work) for t in instance.tasks] == [("j1", 20, 30), ("j4", 70, 10), ("j4#2", 71, 5)]
    reasons = ["no submit time", "outside the window", "no run time", "over the maximum run time"]
    assert (instance.meta["rows"], instance.meta["dropped"]) == (7, dict.fromkeys(reasons, 1))
    assert instance.meta["run_time_share"] == pytest.approx(44.5 / 744.5)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.swf.gz", gzip.compress(LOG.encode(), mtime=0)),
        ("a.swf", LOG.replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.swf", LOG.replace(" ", "\t").encode()),
        ("a.swf", ("Jobs of March\n" + LOG).encode()),
        ("a.swf", "\n".join(reversed(LOG.splitlines())).encode()),
    ],
    ids=["gzip", "windows", "tabs", "title", "unsorted"],
)
def test_a_log_saved_otherwise_gives_the_same_tasks(tmp_path, name, content):
    assert generated(tmp_path / name, content).tasks == generated(tmp_path / "clean.swf", LOG.encode()).tasks


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.swf", LOG.encode(), {"start": 5000}, "submitted from 100 to 300"),
        ("a.swf", (LOG + "7 400 0").encode(), {}, "line 10 has 3 fields"),
        ("a.swf", LOG.replace("700", "nan").encode(), {}, "line 5, field 4"),
        ("a.swf.gz", gzip.compress(LOG.encode())[:-12], {}, "damaged or truncated"),
        ("a.swf", b"", {}, "no job"),
    ],
    ids=["empty window", "short row", "not a number", "truncated", "empty"],
)
def test_a_bad_log_is_explained(tmp_path, name, content, options, message):
    with pytest.raises(wattbound.InputError, match=message):
        generated(tmp_path / name, content, **options)


@pytest.mark.parametrize(
    ("name", "rows", "ran", "seconds"),
    [
        ("KTH-SP2-1996-2.1-cln", 28_476, 28_468, 252_634_875),
        ("CTC-SP2-1996-3.1-cln", 77_222, 77_205, 870_842_096),
        ("HPC2N-2002-2.2-cln", 202_871, 202_871, 3_453_726_379),
        ("LPC-EGEE-2004-1.2-cln", 234_889, 214_322, 705_375_722),
        ("OSC-Clust-2000-3.1-cln", 36_097, 35_592, 964_356_363),
        ("NASA-iPSC-1993-3.1-cln", 18_239, 18_066, 13_950_781),
        ("LCG", 188_041, 187_520, 1_502_530_759),
        ("wagap-2013", 17_900, 17_898, 897_261_525),
    ],
)
def test_public_logs_have_their_published_totals(name, rows, ran, seconds):
    from wattbound.instances.readers.jobs import read_window

    log = read_window(trace(f"swf/{name}.swf.gz"), None, 10**10, None)
    assert (log.meta["rows"], len(log.jobs), log.jobs.run_time.sum()) == (rows, ran, seconds)
    assert ran + sum(log.meta["dropped"].values()) == rows
