"""Runs each page's `console` commands, `python` code and named files, in order, in an empty folder."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import DATA, ROOT, trace

from wattbound.bench import fill_docs
from wattbound.cli.app import invoke
from wattbound.instances import public

PAGES = fill_docs.pages(ROOT)
BLOCK = re.compile(r'^```(\w+)(?: title="(.+)")?\n((?:.*\n)*?)```', re.MULTILINE)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WATTBOUND_DATA", str(DATA))
    shutil.copytree(ROOT / "examples", "examples")
    names = {"__name__": "__main__"}
    for language, title, body in BLOCK.findall(page.read_text()):
        if title:
            Path(title).write_text(body)
        elif language == "python":
            exec(body, names)
        elif language == "console":
            for command in re.findall(r"^\$ wattbound (.*)", body.replace("\\\n", ""), re.MULTILINE):
                words = [str(trace(w[5:])) if w.startswith("data/") else w for w in shlex.split(command)]
                # A page that fetches a trace is run only if that is here, so that no test uses the network.
                if words[0] == "fetch" and not all(public.named(name).found() for name in words[1:]):
                    pytest.skip("the page's traces are not in $WATTBOUND_DATA")
                hurry = ["--time-limit", "1"] if words[0] in ("gap", "bound", "demo", "worst", "front") else []
                assert invoke(words + hurry) == 0, command

            for command in re.findall(r"^\$ python3 (.*)", body, re.MULTILINE):
                subprocess.run([sys.executable, *shlex.split(command)], check=True, capture_output=True)
    for link in re.findall(r"\]\(([^):#]+)[#)]", page.read_text()):
        assert (page.parent / link).exists(), link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_figures_are_those_of_the_saved_results(page):
    text = page.read_text()
    assert fill_docs.filled(page, ROOT / "docs" / "results") == text, "run `make docs`"
    assert not re.search(r"^<!--=[^>]*-->.", text, re.MULTILINE), "Markdown takes such a line for a block of HTML"
