"""`last-value`: want just enough servers for the load of the last tick."""

import math

import wattbound
from wattbound.provisioning import Action, View


@wattbound.online
def follow_the_load(view: View) -> Action:
    if not view.history:
        return view.on
    return min(math.ceil(view.history[-1] / view.cluster.capacity), view.cluster.servers)
