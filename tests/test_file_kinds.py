"""Logs as people have them, and public traces by name."""

import bz2
import functools
import hashlib
import http.server
import io
import lzma
import sys
import threading
import zipfile
from pathlib import Path

import pandas as pd
import pyarrow
import pytest
from support import DATA, FAULTS

import wattbound
from wattbound.core import files
from wattbound.instances import public

TEXT = "id,submit,runtime\nmüller,2024-03-01 00:00:00,30\nmöller,2024-03-01 00:02:05,1500\n"
TABLE = pd.read_csv(io.StringIO(TEXT), parse_dates=["submit"])


def zipped(path, *names):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, TEXT)


WRITERS = {
    "a.csv.bz2": lambda path: path.write_bytes(bz2.compress(TEXT.encode())),
    "a.csv.XZ": lambda path: path.write_bytes(lzma.compress(TEXT.encode())),
    "a.csv.zst": lambda path: path.write_bytes(pyarrow.compress(TEXT.encode(), "zstd", asbytes=True)),
    "a.zip": lambda path: zipped(path, "logs/a.csv", "__MACOSX/logs/._a.csv"),
    "a.parquet": lambda path: TABLE.assign(runtime=pd.to_timedelta(TABLE.runtime, "s")).to_parquet(path),
    "a.xlsx": lambda path: TABLE.to_excel(path, index=False, startrow=2, startcol=1),
    "utf-16.csv": lambda path: path.write_text(TEXT, "utf-16"),
    "cp1252.csv": lambda path: path.write_text(TEXT, "cp1252"),
}


def tasks(path, **options):
    return [(task.id, task.arrival, task.work) for task in wattbound.generate("dvfs", trace=path, **options).tasks]


@pytest.mark.parametrize("name", WRITERS)
def test_every_kind_gives_the_same_tasks(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert tasks(tmp_path / name) == [("müller", 20, 30), ("möller", 145, 1500)]


@pytest.mark.parametrize("name", [name for name in WRITERS if name.startswith("a.")])
def test_a_cut_file_is_refused_and_so_is_one_past_the_limit(tmp_path, monkeypatch, name):
    WRITERS[name](path := tmp_path / name)
    with monkeypatch.context() as patch, pytest.raises(wattbound.InputError, match="limit"):
        patch.setattr(files, "MAX_BYTES", 50)
        tasks(path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(wattbound.InputError, match="damaged"):
        tasks(path)


def test_the_failing_inputs_are_read():
    assert len(tasks(FAULTS / "readers/utf16.csv")) == 4
    assert not any("#" in name or "\ufffd" in name for name, *_ in tasks(FAULTS / "readers/cp1252.csv"))


def test_several_members_or_sheets_are_not_guessed_at(tmp_path):
    zipped(tmp_path / "a.zip", "march.csv", "april.csv")
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for month in ("March", "April"):
            TABLE.to_excel(book, sheet_name=month)
    for name, message in (("a.zip", "holds 2 files"), ("a.xlsx", '"March", "April"')):
        with pytest.raises(wattbound.InputError, match=message):
            tasks(tmp_path / name)


def test_standard_input_with_its_own_column_names(monkeypatch):
    text = TEXT.replace("submit,runtime", "Eingang,Dauer")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert [work for *_, work in tasks("-", columns="Eingang=submit,Dauer=runtime")] == [30, 1500]


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz", ".zst", ".zip"])
def test_what_is_saved_compressed_opens_again(tmp_path, suffix):
    wattbound.save(instance := wattbound.load("dvfs-small"), tmp_path / f"a.json{suffix}")
    assert wattbound.load(tmp_path / f"a.json{suffix}") == instance


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A folder that is served on loopback in place of the real host, and holds the one trace "tiny"."""
    (served := tmp_path / "served").mkdir()
    (served / "log.csv").write_text(TEXT, "utf-8")
    trace = public.Trace(
        "tiny", "Two jobs", "swf/tiny.csv", "Us", "None.", "log.csv", hashlib.sha256(TEXT.encode()).hexdigest()
    )
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=served)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as host:
        threading.Thread(target=host.serve_forever, daemon=True).start()
        monkeypatch.setattr(public, "ADDRESS", f"http://127.0.0.1:{host.server_port}/")
        monkeypatch.setattr(public, "traces", lambda: {"tiny": trace})
        monkeypatch.setenv("WATTBOUND_DATA", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield served
        host.shutdown()


def test_a_trace_is_downloaded_only_when_asked_for(cli, server):
    assert "Credit: Us" in cli("fetch").out
    assert "wattbound fetch tiny" in cli("generate dvfs --trace tiny -o a.json").err and not Path("cache").exists()
    assert cli("fetch tiny").status == cli("generate dvfs --trace tiny -o a.json").status == 0
    assert len(wattbound.load("a.json").tasks) == 2


@pytest.mark.parametrize(("content", "message"), [("tampered", "SHA-256"), (None, "404")])
def test_a_bad_download_leaves_nothing(cli, server, content, message):
    (server / "log.csv").write_text(content) if content else (server / "log.csv").unlink()
    result = cli("fetch tiny")
    assert result.status == 2 and message in result.err and not list(Path().glob("cache/*/*"))


def test_the_pinned_hashes_are_those_of_the_traces(monkeypatch):
    monkeypatch.setenv("WATTBOUND_DATA", str(DATA))
    here = [(trace, path) for trace in public.traces().values() if trace.source and (path := trace.found())]
    if not here:
        pytest.skip("no public trace is in $WATTBOUND_DATA")
    for trace, path in here:
        content = path.read_bytes() if trace.file.endswith(path.name) else files.read_bytes(path)
        assert hashlib.sha256(content).hexdigest() == trace.sha256
