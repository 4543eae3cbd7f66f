"""The least power for a number of VMs that may be spread at will, by dynamic programming over the servers."""

from collections.abc import Sequence

import numpy as np

from wattbound.core.kernel import leaf
from wattbound.core.schema import Floats, column, derived
from wattbound.problems import dispatch, placement, two_stage


def least_watts(servers: Sequence[placement.Server], most: int) -> Floats:
    """The least power for 0, 1, ... VMs, up to `most` or all the slots."""
    curves = {server: placement.curve(server, most) for server in set(servers)}
    table = np.zeros(1)
    for server in servers:
        wider = np.full(min(len(table) + len(curves[server]) - 1, most + 1), np.inf)
        _combine(table, curves[server], wider)
        table = wider
    return table


def best_counts(servers: Sequence[placement.Server], vms: int) -> list[int]:
    """Each server's share of the VMs. Halving the servers finds it without keeping a table for each."""
    if len(servers) == 1 or vms == 0:
        return [vms] * len(servers)
    first = servers[: len(servers) // 2]
    second = servers[len(servers) // 2 :]
    left = least_watts(first, vms)
    right = least_watts(second, vms)
    shares = np.arange(vms - len(right) + 1, len(left))
    share = int(shares[np.argmin(left[shares] + right[vms - shares])])
    return best_counts(first, share) + best_counts(second, vms - share)


@derived
def costs_with_power(instance: two_stage.Instance) -> dispatch.Costs:
    """The weighted costs of `two-stage`, with each centre's least power for any number of VMs."""
    vms = column(instance.jobs, "vms")
    power = np.full((len(instance.centers), int(vms.sum()) + 1), np.inf)
    for row, site in zip(power, instance.centers, strict=True):
        watts = least_watts(site.servers, len(row) - 1)
        row[: len(watts)] = instance.power_weight * watts
    servers = max(len(site.servers) for site in instance.centers)
    return dispatch.weighted_costs(instance)._replace(vms=vms, power=power, servers=servers)


@leaf
def _combine(table: Floats, curve: Floats, result: Floats) -> None:
    """Lower `result` to the best split between a table and one more server. Each has watts by the count of VMs."""
    for count in range(len(curve)):
        shifted, watts = result[count:], curve[count]
        for index in range(min(len(table), len(shifted))):
            value = table[index] + watts
            shifted[index] = value if value < shifted[index] else shifted[index]
