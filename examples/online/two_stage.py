"""`round-robin+mlf`: the centres take the jobs in turn, and each VM goes to the least loaded server."""

import numpy as np

import wattbound
from wattbound.two_stage import Action, View


@wattbound.online
def in_turn(view: View) -> Action:
    room = [int((site.slots - site.vms).sum()) for site in view.centers]
    center = int(view.jobs.sum()) % len(view.centers)
    if room[center] < view.job.vms:
        center = int(np.argmax(room))
    site = view.centers[center]
    vms, servers = site.vms.copy(), []
    for _ in range(view.job.vms):
        servers.append(np.argmin(vms / site.slots))
        vms[servers[-1]] += 1
    return Action(center, servers)
