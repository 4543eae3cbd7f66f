"""`round-robin`: the centres take the jobs in turn."""

import wattbound
from wattbound.dispatch import Action, View


@wattbound.online
def fewest_jobs(view: View) -> Action:
    return int(view.jobs.argmin())
