"""The lines for slurm.conf, read by Slurm's rules, give the figures that the audit reports."""

import math
from pathlib import Path

import pytest
from support import FAULTS

import wattbound
from wattbound.instances.readers.host_lists import host_list, node_names
from wattbound.instances.readers.jobs import read_job_log

AUDIT = FAULTS / "audit"
MIDNIGHT = 1_709_251_200
BASE = (AUDIT / "base.toml").read_text()


def audited(log, site="base.toml", **options):
    return wattbound.audit(AUDIT / log, hardware=AUDIT / site, start="2024-03-01T00:00", **options)


def advised(audit):
    return next(row for row in audit.rows if row["partition"] == "all" and row["recommended"])


def as_slurm_reads(lines, members):
    """Each node's SuspendTime and SuspendTimeout: the longest that its partitions set, or else the cluster's."""
    common, partitions, members = {}, {}, dict(members)
    for line in (line for line in lines if not line.startswith("#")):
        fields = dict(word.split("=") for word in line.split() if word != "...")
        if name := fields.get("PartitionName"):
            partitions[name] = fields
            members |= {name: node_names(fields["Nodes"])} if "Nodes" in fields else {}
        else:
            common |= fields
    assert common["SuspendRate"] == common["ResumeRate"] == "0"
    excluded = node_names(common.get("SuspendExcNodes", ""))
    excluded += [node for name in common.get("SuspendExcParts", "").split(",") for node in members.get(name, ())]

    def setting(node, key):
        stated = [fields[key] for name, fields in partitions.items() if node in members.get(name, ()) and key in fields]
        return max(float(value.replace("INFINITE", "inf")) for value in stated or [common[key]])

    return {
        node: (math.inf if node in excluded else setting(node, "SuspendTime"), setting(node, "SuspendTimeout"))
        for nodes in members.values()
        for node in nodes
    }


def under_the_advice(audit, log, shutdown_s):
    """The boots, the longest wait and the kWh saved, node by node, with the watts of base.toml."""
    jobs = read_job_log(Path(log)).jobs
    stays = [(job, node) for job in jobs.itertuples() for node in node_names(job.node_list)]
    members = {name: {node for job, node in stays if job.partition == name} for name in jobs.partition}
    boots = longest = joules = 0
    end = jobs.submit.max()
    for node, (suspend_s, timeout_s) in as_slurm_reads(audit.slurm_conf, members).items():
        runs = sorted((job.start, job.end) for job, name in stays if name == node and job.start < end)
        shutdown = shutdown_s.get(node, 20)
        assert suspend_s == math.inf or timeout_s > shutdown
        for since, until in zip([MIDNIGHT, *(e for _, e in runs)], [*(s for s, _ in runs), end], strict=True):
            if (after := until - since - suspend_s) > 0:
                joules += 150 * after - 150 * shutdown - 10 * max(after - shutdown, 0) - 200 * 120 * (until < end)
                boots += until < end
                longest = max(longest, (120 + max(timeout_s - after, 0)) * (until < end))
    return boots, longest, pytest.approx(joules / 3.6e6)


def reported(audit):
    row = advised(audit)
    return row["boots"], row["max_delay_s"], audit.rows[0]["kwh"] - row["kwh"]


def test_a_node_that_any_partition_keeps_on_is_excluded():
    audit = audited("never-off.txt", "never-off.toml")
    assert "SuspendExcNodes=n4" in audit.slurm_conf
    assert {row["saving"] for row in audit.rows if row["partition"] == "cpu (never off)"} == {0}
    assert reported(audit) == under_the_advice(audit, AUDIT / "never-off.txt", {})


def test_a_busy_partition_does_not_keep_the_nodes_on_that_it_shares():
    audit = audited("overlap.txt")
    assert reported(audit) == under_the_advice(audit, AUDIT / "overlap.txt", {})
    assert advised(audit)["saving"] == pytest.approx(0.227, abs=0.001)


def test_a_slow_shutdown_holds_up_only_its_own_nodes():
    audit = audited("slow-shutdown.txt", "slow-shutdown.toml", timeout=30)
    assert reported(audit) == under_the_advice(audit, AUDIT / "slow-shutdown.txt", {"b1": 600})
    assert advised(audit)["max_delay_s"] == 120


def test_many_nodes_switch_at_once():
    audit = audited("many-nodes.txt", timeout=5)
    assert reported(audit) == under_the_advice(audit, AUDIT / "many-nodes.txt", {})
    assert any("SuspendExcStates" in line for line in audit.slurm_conf)


@pytest.mark.parametrize("minutes", [0, 0.171])
def test_the_figures_are_for_whole_seconds_and_at_least_one(minutes):
    audit = audited("overlap.txt", timeout=minutes)
    assert f"SuspendTime={10 if minutes else 1}" in audit.slurm_conf
    assert reported(audit) == under_the_advice(audit, AUDIT / "overlap.txt", {})


def test_a_job_waits_out_the_suspend_timeout(tmp_path):
    # The node began to shut down 5 s ago. The 20 s of that and a margin of 10 leave 25, and the boot takes 120.
    times = [(0, 100), (165, 200), (9000, 9100)]
    (tmp_path / "log").write_text("submit,start,end,nodelist\n" + "".join(f"{s},{s},{e},n1\n" for s, e in times))
    audit = wattbound.audit(tmp_path / "log", hardware=AUDIT / "base.toml", start=0, timeout=1)
    assert "SuspendTimeout=30" in audit.slurm_conf and advised(audit)["max_delay_s"] == 145


def test_nodes_that_no_line_can_tell_apart_get_one_time_out(tmp_path):
    # Both partitions have nodes with no names, and "batch" also runs on those of "gpu".
    partitions = "".join(f'[[partitions]]\nname = "{name}"\nnodes = 5\n' for name in ("gpu", "batch"))
    (tmp_path / "site.toml").write_text(BASE + partitions + "shutdown = { ticks = 100 }\n")
    audit = audited("overlap.txt", tmp_path / "site.toml")
    assert not any(line.startswith("PartitionName=batch") for line in audit.slurm_conf)
    assert "SuspendTimeout=120" in audit.slurm_conf
    assert audit.slurm_conf[-1].startswith("PartitionName=gpu ... SuspendTimeout=30 ")


def test_a_partition_in_another_letter_case_is_refused():
    assert audited("twelve-days.txt", "lower-case.toml").rows[0]["nodes"] == 4
    with pytest.raises(wattbound.InputError, match=r'"CPU".*"cpu".*letter case'):
        audited("twelve-days.txt", "upper-case.toml")


def test_a_host_list_expands_to_its_names():
    names = ["n09", "n10", "n8", "n12", "login", "r1n1", "r1n2", "r2n1", "7"]
    assert sorted(node_names(host_list(names))) == sorted(names)
    assert host_list(["n3", "n1", "n2", "n5", "g01"]) == "g01,n[1-3,5]"
