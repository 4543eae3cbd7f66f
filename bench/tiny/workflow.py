"""Tiny `workflow` instances, and a search through every start and every choice of hosts."""

import math
from itertools import combinations, combinations_with_replacement, product
from typing import Any

import numpy as np

from wattbound.bench.tiny.bans import NO_BAN, Ban
from wattbound.problems import workflow


def draw(rng: np.random.Generator) -> tuple[workflow.Instance, float]:
    k, hosts = [(2, 1), (2, 2), (4, 2), (4, 3)][rng.integers(4)]
    flows = []
    for index, size in enumerate([[], [1], [2], [3], [3], [2, 1], [1, 1], [2, 0, 1], [2, 2]][rng.integers(9)]):
        release = int(rng.integers(3))
        ticks = rng.integers(1, 3, size)
        shapes = [(rng.choice([1, 1, 2]), rng.integers(1, 3), bool(rng.random() < 0.5)) for _ in ticks]
        flow: dict[str, Any] = {
            "id": f"w{index}",
            "release": release,
            "deadline": release + ticks.sum() + rng.integers(2),
        }
        flow["tasks"] = [
            {"id": f"t{u}", "ticks": ticks[u], "instances": n, "cores": c, "chatty": chatty}
            for u, (n, c, chatty) in enumerate(shapes)
        ]
        flow["edges"] = [
            {"parent": f"t{a}", "child": f"t{b}", "bytes": rng.choice([0, 60, 150])}
            for a, b in combinations(range(size), 2)
            if rng.random() < 0.5
        ]
        flows.append(flow)
    idle, peak = [(120, 274), (120, 274), (0, 274), (0, 0), (0.001, 1e6)][rng.integers(5)]
    network = {
        "k": k,
        "hosts": hosts,
        "bytes_per_tick": 100,
        "switch_watts": rng.choice([0, 66.7, 66.7]),
        "port_watts": 1,
    }
    host = {"cores": rng.integers(2, 4), "idle_watts": idle, "peak_watts": peak}
    fields = {"tick_s": rng.choice([1, 0.1]), "network": network, "host": host, "workflows": flows}
    return workflow.Instance.parse(fields, "tiny"), int(rng.choice([0, 0, 1]))


def optimum(instance: workflow.Instance, limit: float, ban: Ban = NO_BAN) -> float:
    """Tasks must be listed parents first. Energy only grows as tasks are added, so dear branches are cut."""
    host, network = instance.host, instance.network
    tasks = [(flow, task) for flow in instance.workflows for task in flow.tasks]
    best = math.inf

    def extend(placed: dict[Any, Any], cores: dict[tuple[int, int], int], held: set[Any]) -> None:
        nonlocal best
        energy = host.idle_watts * len(cores) + sum(watts for _, watts, _ in held)
        if energy >= best or max(cores.values(), default=0) > host.cores:
            return
        if len(placed) == len(tasks):
            best = energy
            return
        flow, task = tasks[len(placed)]
        for hosts, start in product(
            combinations_with_replacement(range(network.hosts), task.instances),
            range(flow.release, flow.deadline + int(limit) - task.ticks + 1),
        ):
            if any(ban.forbids(len(placed), start, host) for host in hosts):
                continue
            now_held = held | _routes(instance, hosts, range(start, start + task.ticks * task.chatty))
            for edge in (edge for edge in flow.edges if edge.child == task.id):
                end, senders = placed[flow.id, edge.parent]
                wait = math.ceil(edge.bytes / network.bytes_per_tick) * (len({*hosts, *senders}) > 1)
                if start < end + wait:
                    break
                now_held |= _routes(instance, hosts + senders, range(start - wait, start))
            else:
                now_cores = dict(cores)
                for key in product(hosts, range(start, start + task.ticks)):
                    now_cores[key] = now_cores.get(key, 0) + task.cores
                extend(placed | {(flow.id, task.id): (start + task.ticks, hosts)}, now_cores, now_held)

    extend({}, {}, set())
    work = sum(t.ticks * t.instances * t.cores for _, t in tasks) * (host.peak_watts - host.idle_watts) / host.cores
    return instance.tick_s * (work + best)


def _routes(instance: workflow.Instance, hosts: tuple[int, ...], ticks: range) -> set[Any]:
    """(name, watts, tick) for all that lies on the path between any two of the hosts."""
    network = instance.network
    half = instance.network.k // 2
    found = set()
    for a, b in product(set(hosts), repeat=2):
        if a != b:
            found |= {(f"port {a}", network.port_watts), (f"edge {a // half}", network.switch_watts)}
        if a // half != b // half:
            found |= {(f"uplink {a // half}", 2 * network.port_watts), (f"pod {a // half**2}", network.switch_watts)}
        if a // half**2 != b // half**2:
            found |= {(f"pod link {a // half**2}", 2 * network.port_watts), ("core", network.switch_watts)}
    return {(name, watts, tick) for name, watts in found for tick in ticks}
