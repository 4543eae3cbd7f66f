"""Reports, figures and the library of named instances."""

import json
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

import wattbound
from wattbound import catalogue
from wattbound.instances import library
from wattbound.reporting import wording
from wattbound.running.matching import common_target
from wattbound.sources import opened

HOSTILE = "<script>alert(1)</script> $x_^$"


@pytest.fixture
def browser():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("chromium and chromedriver are not on the path")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in (
        "headless",
        "disable-gpu",
        "disable-quic",
        "disable-background-networking",
        "disable-component-update",
    ):
        options.add_argument(f"--{flag}")
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def test_the_report_works_offline_and_keeps_names_as_text(browser, tmp_path):
    def mine(instance, rng):
        return wattbound.run(instance, "eta+reactive").solution

    mine.__name__ = HOSTILE
    found = [*wattbound.comparisons("dvfs-small", [mine, "planner"], time_limit=20)]
    found += wattbound.comparisons("dispatch-small", ["random", "mopso"])
    wattbound.report(found, tmp_path / "r.html")
    browser.get((tmp_path / "r.html").as_uri())

    assert len(browser.find_elements(By.TAG_NAME, "table")) == 2 and not browser.find_elements(By.TAG_NAME, "script")
    assert browser.find_element(By.TAG_NAME, "td").text.startswith(HOSTILE)
    assert "above the best possible" in browser.find_element(By.CLASS_NAME, "answer").text
    images = browser.find_elements(By.TAG_NAME, "img")
    assert len(images) == 9 and all(image.get_property("naturalWidth") > 100 for image in images)
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    urls = [e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"]
    assert any(url.startswith("file:") for url in urls) and not any(
        url.startswith(("http", "ws", "ftp")) for url in urls
    )
    assert browser.get_log("browser") == []


@pytest.mark.parametrize(("suffix", "start"), [("svg", b"<?xml"), ("pdf", b"%PDF"), ("png", b"\x89PNG")])
def test_figures_are_saved_in_the_format_of_their_name(tmp_path, suffix, start):
    curve = [{"learner": "dqn", "part": 0, "episode": k, "gap": 1 / k} for k in (1, 2)]
    wattbound.figures.save(wattbound.figures.learning_curves(curve), tmp_path / f"f.{suffix}")
    assert (tmp_path / f"f.{suffix}").read_bytes().startswith(start)
    assert b"/Type3" not in (tmp_path / f"f.{suffix}").read_bytes()


def test_the_demo_covers_every_problem(cli, tmp_path):
    rows = cli("demo --time-limit 0.5 --json").rows
    assert list(dict.fromkeys(row["problem"] for row in rows)) == list(catalogue.NAMES)
    page = (tmp_path / "wattbound-demo.html").read_text()
    assert page.count("<h2") == len(catalogue.NAMES)
    assert "The optimum with no late tasks" in page


@pytest.mark.parametrize("known", wattbound.library(), ids=lambda known: known["name"])
def test_the_librarys_figures_hold(known):
    name = known["name"]
    problem, instance, _ = opened(name)
    target, solution = common_target(problem, instance, None), wattbound.load(library.path(name, "solution"))
    score = problem.rules.evaluate(target.instance, solution)
    assert score.objective == pytest.approx(known["objective"]) and score.service <= target.limit
    proved = wattbound.check(name, library.path(name, "certificate")).lower_bound
    assert proved == pytest.approx(known["certified_bound"], rel=1e-8)
    fresh = wattbound.bound(name, time_limit=60 if name.endswith("small") else 0.5)
    assert fresh.lower_bound <= known["objective"] and known["lower_bound"] <= min(
        fresh.objective or 1e99, score.objective
    )
    if name.endswith("small"):
        assert fresh.lower_bound == pytest.approx(known["lower_bound"], rel=1e-5)


@pytest.mark.parametrize(("name", "is_cut"), [("dvfs-small", False), ("batch-medium", True)])
def test_a_timeline_says_when_it_shows_only_a_stretch(name, is_cut):
    method = "easy+timeout" if name.startswith("batch") else "eta+reactive"
    [comparison] = wattbound.comparisons(name, method, effort=0.01)
    axes = wattbound.figures.timeline(comparison).axes[1]
    low, high = axes.get_xlim()
    assert (f"a busy stretch: {high - low:,.0f} of " in axes.get_xlabel()) == is_cut


def test_the_legend_names_a_rule_of_service_only_if_all_tables_share_it():
    both = list(wattbound.comparisons(["dvfs-small", "placement-small"], effort=0.01))
    assert wording.rivals(both[:1]) == " in which no task is more overdue"
    assert wording.rivals(both) == " that serves no worse"
