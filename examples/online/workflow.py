"""`enreal@ties=first`: ready tasks go, in order, to the fullest hosts that have room."""

import numpy as np

import wattbound
from wattbound.workflow import Action, Place, View


@wattbound.online
def fullest_host(view: View) -> Action:
    free, places = view.cluster.host.cores - view.used, []
    for ready in view.ready:
        task = ready.task
        order = np.argsort(free, kind="stable")
        hosts = np.repeat(order, free[order] // task.cores)[: task.instances]
        if len(hosts) < task.instances:
            break
        np.subtract.at(free, hosts, task.cores)
        places.append(Place(ready, hosts))
    return Action(places)
