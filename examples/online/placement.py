"""`mlf`: each VM goes to the least loaded server, and is rejected if all are full."""

import wattbound
from wattbound.placement import Action, View


@wattbound.online
def least_loaded(view: View) -> Action:
    return int(view.load.argmin()) if view.has_room.any() else None
