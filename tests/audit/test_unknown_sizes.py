"""What the audit says where the log or the site file leaves out the size of a job or of a node."""

import pytest

import wattbound

WATTS = """busy_watts = 500
idle_watts = 100
off_watts = 0
boot = { ticks = 0, watts = 0 }
shutdown = { ticks = 0, watts = 0 }
"""
LIMITS = 'gpus = 2\nlevels = [{ speed = 100, gpu_watts = 150 }, { name = "90 W", speed = 90, gpu_watts = 50 }]\n'


@pytest.fixture
def audit(tmp_path):
    """Each job is its AllocTRES and its node, and runs for the whole day."""

    def run(jobs, site="", nodes="n[01-04]", **options):
        times = "2024-03-01T00:00:00|2024-03-01T00:00:00|2024-03-02T00:00:00"
        lines = [f"{number}|p|{times}|{sizes},node=1|{node}" for number, (sizes, node) in enumerate(jobs)]
        (tmp_path / "log").write_text("\n".join(["JobID|Partition|Submit|Start|End|AllocTRES|NodeList", *lines]))
        (tmp_path / "site.toml").write_text(f'{WATTS}{site}[[partitions]]\nname = "p"\nnodes = "{nodes}"\n')
        period = {"start": "2024-03-01", "end": "2024-03-02"}
        return wattbound.audit(tmp_path / "log", hardware=tmp_path / "site.toml", timeout=0, **period, **options)

    return run


def test_guessed_memory_does_not_lift_the_bound_on_packing(audit):
    jobs = [("cpu=16,mem=16G", f"n0{k}") for k in range(1, 5)]
    guessed = audit(jobs, "cores = 64\n")
    # All four fit on one node of 500 W, if it has the memory.
    assert next(row["kwh"] for row in guessed.rows if row["policy"] == "bound") == pytest.approx(12)
    assert any("Give memory_gb" in text for text in guessed.warnings)
    assert not any("memory_gb" in text for text in audit(jobs, "cores = 64\nmemory_gb = 256\n").warnings)


def test_cores_that_few_nodes_show_make_the_total_a_range(audit):
    # Four nodes idle at 9.6 kWh. Each that is full adds 9.6 kWh more.
    few = audit([("cpu=8", "n01")] * 2).rows[0]
    assert (few["kwh_min"], few["kwh"]) == pytest.approx((9.6, 19.2))
    many = audit([("cpu=8", f"n0{k}") for k in (1, 2, 3)] * 2).rows[0]
    assert (many["kwh_min"], many["kwh"]) == pytest.approx((38.4, 38.4))


def test_a_power_limit_needs_the_gpus_that_jobs_had(audit):
    unknown = audit([("cpu=8", "n01")], LIMITS)
    assert not unknown.levers.levels and any("no job with a GPU" in text for text in unknown.warnings)
    assert audit([("cpu=8", "n01")], LIMITS, whole_nodes=True).levers.levels
    assert audit([("cpu=8,gres/gpu=1", "n01")], LIMITS).levers.levels


def test_a_host_list_that_is_partly_misspelt_is_refused(audit):
    with pytest.raises(wattbound.InputError, match='"n1", which the log spells "n01"'):
        audit([("cpu=8", "n01"), ("cpu=8", "n10")], nodes="n[1-10]")
