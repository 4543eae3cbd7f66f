"""What `--shift` says on logs whose answers were worked out by hand."""

import json
from pathlib import Path

import pytest
from support import FAULTS

import wattbound
from wattbound.auditing import shifting

AUDIT, SHARED = FAULTS / "audit", FAULTS / "shared-nodes"
MORNING = {"hardware": AUDIT / "small.toml", "start": "2024-03-01T00:00", "end": "2024-03-01T12:00", "effort": 0.5}


def test_a_node_need_not_boot_in_order_to_fail():
    audit = wattbound.audit(AUDIT / "down-jobs.txt", down=AUDIT / "down.txt", shift="6h", **MORNING)
    [optimum] = (r for r in audit.rows if (r["partition"], r["placement"], r["policy"]) == ("all", "pooled", "optimum"))
    [row] = audit.shifts
    assert row["baseline"] == pytest.approx(optimum["kwh"]) == pytest.approx(0.822, abs=0.001)
    assert row["lower_bound"] <= row["best"] <= row["baseline"]


def test_a_job_that_ends_as_its_nodes_fail_saves_only_their_shutdown():
    [row] = wattbound.audit(AUDIT / "down2-jobs.txt", down=AUDIT / "down2.txt", shift="1h", **MORNING).shifts
    assert row["baseline"] - row["best"] == pytest.approx(3 * 30 * (150 - 9) / 3.6e6)
    assert row["saving_min"] == pytest.approx(0.007, abs=0.001)


def test_wasting_power_at_negative_prices_is_no_saving():
    audit = wattbound.audit(AUDIT / "neg-jobs.txt", price=AUDIT / "negative-price.csv", shift="6h", **MORNING)
    assert [(row["saving_min"], row["saving_max"]) for row in audit.shifts] == [(0, 0), (0, 0)]
    assert "negative prices as 0" in " ".join(audit.summary)


def test_jobs_of_unknown_size_are_not_torn_apart():
    audit = wattbound.audit(SHARED / "torn.txt", carbon=SHARED / "carbon.csv", shift="6h", **MORNING)
    assert {row["saving_min"] for row in audit.shifts} == {0}
    assert any("are not moved" in warning for warning in audit.warnings)


def test_jobs_of_known_size_move_one_by_one():
    # The wide job's 63/64 of 400 W move from 4 hours at 0.4 EUR to 4 at 0.1.
    day = {"start": "2024-03-01", "end": "2024-03-02", "cores_per_node": 64, "effort": 0.5}
    audit = wattbound.audit(
        SHARED / "chain.txt", hardware=SHARED / "two.toml", price=SHARED / "peak.csv", shift="6h", **day
    )
    money = audit.shifts[-1]
    assert money["baseline"] - money["best"] == pytest.approx(63 / 64 * 0.4 * 4 * 0.3)
    assert money["saving_min"] == pytest.approx(0.38, abs=0.01)


@pytest.mark.parametrize(("cheap_yesterday", "saving", "wait_s"), [(0.1, 0.75, 7200), (0.4, 0, 0)])
def test_with_no_foresight_only_yesterdays_prices_help(tmp_path, cheap_yesterday, saving, wait_s):
    # On the second day, a job of an hour and 1 kW can move from 0.4 EUR to 0.1, two hours later.
    (tmp_path / "log.csv").write_text("start,end,requested,nodes\n86400,90000,3600,1\n")
    prices = {0: 0.4, 7200: cheap_yesterday, 10_800: 0.4, 93_600: 0.1, 97_200: 0.4, 200_000: 0.4}
    (tmp_path / "price.csv").write_text("time,EUR/kWh\n" + "".join(f"{t},{p}\n" for t, p in prices.items()))
    free = "{ ticks = 0, watts = 0 }"
    (tmp_path / "s.toml").write_text(f"busy_watts=1000\nidle_watts=0\noff_watts=0\nboot={free}\nshutdown={free}")
    files = {"hardware": tmp_path / "s.toml", "price": tmp_path / "price.csv", "fill_gaps": "previous"}
    money = wattbound.audit(tmp_path / "log.csv", start=0, end=110_000, shift="3h", effort=0.2, **files).shifts[-1]
    assert (money["online_saving"], money["online_mean_wait_s"]) == pytest.approx((saving, wait_s))


def test_an_unfinished_search_draws_no_conclusion(monkeypatch, tmp_path):
    monkeypatch.setattr(
        shifting, "_intervals", lambda instances, recorded, _: [(shifting._cost(instances[0], recorded), 0)]
    )
    audit = wattbound.audit(AUDIT / "down-jobs.txt", shift="6h", **MORNING)
    assert audit.shifts[0]["unfinished"]
    assert "unfinished" in audit.summary[-1] and "--time-limit" in audit.summary[-1] and "%" not in audit.summary[-1]
    wattbound.report(audit, tmp_path / "a.html")
    assert "not known: the search is unfinished" in (tmp_path / "a.html").read_text()


def test_ctrl_c_keeps_the_finished_audit(cli, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(shifting, "savings", interrupt)
    period = "--from 2024-03-01T00:00 --to 2024-03-01T12:00"
    done = cli(f"audit {AUDIT}/down-jobs.txt --hardware {AUDIT}/small.toml {period} --shift 6h --csv a.csv --json")
    assert done.status == 130 and "interrupted" in done.err
    assert json.loads(done.out.splitlines()[0])["policy"] == "always-on" and Path("a.csv").exists()
