"""An offline `dvfs` method: give each task a server of its own, booted just in time, at the top level.

wattbound gap INSTANCE --method examples/offline_method.py:one_server_each
"""


def one_server_each(instance, rng):
    level = max(range(len(instance.levels)), key=lambda k: instance.levels[k].mhz)
    power = [{"server": server, "boot": None, "shutdown": 0} for server in range(instance.initially_on)]
    off_from = [instance.shutdown.ticks if server < instance.initially_on else 0 for server in range(instance.servers)]
    runs = []
    for task in sorted(instance.tasks, key=lambda task: task.arrival):
        server = min(range(instance.servers), key=off_from.__getitem__)
        start = max(task.arrival, off_from[server] + instance.boot.ticks)
        end = start + instance.duration(task.work, level)
        runs.append({"id": task.id, "server": server, "start": start, "level": level})
        power.append({"server": server, "boot": start - instance.boot.ticks, "shutdown": end})
        off_from[server] = end + instance.shutdown.ticks
    return {"tasks": runs, "power": power}
