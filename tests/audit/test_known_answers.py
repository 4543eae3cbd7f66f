"""Logs whose audits were worked out independently."""

from pathlib import Path

import pytest
from support import FAULTS, XDMOD, trace

import wattbound

SITE = FAULTS / "audit" / "site.toml"
SLURM = Path(__file__).parent / "slurm-22.05"


def row(audit, policy="timeout", placement="recorded", partition="all"):
    [found] = [r for r in audit.rows if (r["policy"], r["placement"], r["partition"]) == (policy, placement, partition)]
    return found


def fault(name, end):
    return wattbound.audit(FAULTS / "audit" / name, hardware=SITE, start="2024-03-01", end=end, timeout=15)


def test_phillips():
    audit = wattbound.audit(trace("slurm/xdmod_phillips.log.gz"), hardware=SITE, columns=XDMOD, timeout=15)
    timeout = row(audit)
    assert (timeout["period_start"], timeout["period_end"]) == ("2016-12-30T00:03:06", "2017-01-01T23:55:01")
    assert (timeout["nodes"], timeout["boots"], timeout["jobs_delayed"]) == (46, 129, 64)
    assert timeout["busy_node_hours"] == pytest.approx(745.25, abs=0.005)
    kwh = [row(audit, policy)["kwh"] for policy in ("always-on", "timeout", "optimum")]
    assert kwh == pytest.approx([664.03, 340.04, 333.91], abs=0.005)


@pytest.mark.parametrize("name", ["began-before.txt", "running-at-start.txt", "running-at-end.txt"])
def test_a_full_cluster_saves_nothing(name):
    audit = fault(name, "2024-03-02")
    assert (row(audit)["nodes"], row(audit)["busy_node_hours"]) == (10, 240)
    assert {r["saving"] for r in audit.rows} == {0} and audit.slurm_conf == []


@pytest.mark.parametrize("placement", ["recorded", "pooled"])
def test_a_node_serves_only_its_own_partition(placement):
    found = row(fault("partitions.txt", "2024-03-01T08:00"), placement=placement)
    assert (found["boots"], found["jobs_delayed"]) == (3, 3)


def test_a_suspended_job_keeps_its_nodes():
    found = row(fault("suspended.txt", "2024-03-01T10:00"))
    assert (found["busy_node_hours"], found["saving"]) == (20, 0)


def test_two_clusters_may_use_the_same_names():
    found = row(fault("two-clusters.txt", "2024-03-01T10:00"))
    assert (found["nodes"], found["busy_node_hours"]) == (8, 60)


def test_a_cut_node_list_is_refused():
    with pytest.raises(wattbound.InputError, match="cut short"):
        fault("cut-node-list.txt", "2024-03-02")


@pytest.mark.parametrize(
    ("jobs", "events", "requeued"), [("jobs.txt", "events.txt", 1), ("fixed.txt", "events-fixed.txt", 0)]
)
def test_the_output_of_a_real_slurm(jobs, events, requeued):
    # Job 1 holds two nodes for 6 s. Job 2 runs for 5 s, is requeued, and runs for the last 39 s. The array takes 8 s.
    # The fixed-width export was made without --duplicates, so it lacks the first run of job 2.
    period = {"start": "2026-12-31T16:06:40", "end": "2026-12-31T16:07:40"}
    found = row(wattbound.audit(SLURM / jobs, down=SLURM / events, timeout=15, **period))
    assert (found["nodes"], found["jobs"]) == (3, 4 + requeued)
    assert (3600 * found["busy_node_hours"], 3600 * found["down_node_hours"]) == pytest.approx(
        (12 + 5 * requeued + 39 + 8, 6)
    )


def test_a_log_with_no_names_is_pooled_and_assumes_no_watts():
    audit = wattbound.audit(trace("slurm/eagle_sample.csv"), nodes=2600)
    assert {(r["placement"], r["kwh"], r["mean_delay_s"], r["nodes"]) for r in audit.rows} == {
        ("pooled", None, None, 2600)
    }
    assert "optimum" not in {r["policy"] for r in audit.rows}
