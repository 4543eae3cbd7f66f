"""What a reader must know of a `batch` instance before drawing a conclusion from its figures."""

import numpy as np

from wattbound.core.schema import column
from wattbound.problems.batch.model import Instance
from wattbound.problems.batch.tables import job_table

# Estimates count as exact if this share of the jobs request just the time that they take.
_EXACT_SHARE = 0.9


def conditions(instance: Instance) -> list[str]:
    jobs = job_table(instance)
    tariffs = [tariff for tariff in instance.tariffs if tariff]
    work = jobs.deadline - jobs.submit - column(instance.jobs, "slack")
    has_sites = len({(tariff.ticks, tariff.values) for tariff in tariffs}) > 1
    said = {
        "Online methods have a perfect forecast of the tariff.": any(
            len(tariff.ticks) > 1 and tariff.forecast is None for tariff in tariffs
        ),
        "Online methods know the true run times.": len(work) and np.mean(jobs.requested == work) >= _EXACT_SHARE,
        "Negative prices count as 0 in the objective, and in full in the bill.": any(one.billed for one in tariffs),
        "Sending a job to another site is free.": has_sites and any(len(job.work) > 1 for job in instance.jobs),
        "The power cap leaves out nodes that are idle, booting or off.": instance.has_cap,
    }
    return [sentence for sentence, holds in said.items() if holds]
