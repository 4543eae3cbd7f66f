"""The files, rules and bound of provisioning; see docs/provisioning.md and docs/bounds/provisioning.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from typing import Annotated

from .documents import Document, Proof, Score
from .exact import exact_scale, scaled
from .guards import Budget, Rejected, require, require_length
from .machines import Transition
from .schema import Count, Index, Length, NonNegative, Positive, Range, Real

Amount = Annotated[int, Range(0, 10**11)]

STEPS_PER_TICK = 10


@dataclass(frozen=True)
class Instance(Document):
    tick_s: Positive
    servers: Count
    initially_on: Index
    capacity: Annotated[int, Range(1, 10**11)]
    idle_watts: NonNegative
    peak_watts: NonNegative
    off_watts: NonNegative
    boot: Transition
    shutdown: Transition
    load: Annotated[Sequence[Amount], Length(0, 10**7)]

    def __post_init__(self) -> None:
        require(self.initially_on <= self.servers, "initially_on is more than the servers")
        require(self.idle_watts <= self.peak_watts, "peak_watts is below idle_watts")

    @property
    def request_watts(self) -> Fraction:
        """What each request that is served adds in its tick."""
        return (self.peak_watts - self.idle_watts) / self.capacity


@dataclass(frozen=True)
class Solution(Document):
    boot: Sequence[Amount]
    shutdown: Sequence[Amount]


@dataclass(frozen=True)
class Certificate(Proof):
    drop_price: NonNegative
    prices: Sequence[Real]


def score(instance: Instance, solution: Solution) -> Score:
    """The joules of a solution, and the requests that it drops."""
    ticks = len(instance.load)
    boot = instance.boot
    shutdown = instance.shutdown
    require_length(solution.boot, ticks, "boot")
    require_length(solution.shutdown, ticks, "shutdown")
    on = instance.initially_on
    off = instance.servers - instance.initially_on
    on_ticks = off_ticks = served = 0
    for tick, load in enumerate(instance.load):
        booted = solution.boot[tick - boot.ticks] if tick >= boot.ticks else 0
        stopped = solution.shutdown[tick - shutdown.ticks] if tick >= shutdown.ticks else 0
        on += booted - solution.shutdown[tick]
        off += stopped - solution.boot[tick]
        if on < 0 or off < 0:
            raise Rejected(f"at tick {tick}, too few servers are {'on' if on < 0 else 'off'}")
        on_ticks += on
        off_ticks += off
        served += min(load, on * instance.capacity)

    watt_ticks = on_ticks * instance.idle_watts + off_ticks * instance.off_watts + served * instance.request_watts
    for transition, counts in [(boot, solution.boot), (shutdown, solution.shutdown)]:
        server_ticks = sum(count * min(transition.ticks, ticks - tick) for tick, count in enumerate(counts) if count)
        watt_ticks += server_ticks * transition.watts
    return Score(instance.tick_s * watt_ticks, sum(instance.load) - served)


def bound(instance: Instance, certificate: Certificate, budget: Budget) -> Fraction:
    """The Lagrangian bound in joules, with a price for a server in each tick and one for a drop. Nothing is rounded."""
    require_length(certificate.prices, len(instance.load), "prices")
    budget.spend(STEPS_PER_TICK * len(instance.load))
    watts = [instance.idle_watts, instance.off_watts, instance.boot.watts, instance.shutdown.watts]
    scale = exact_scale(chain(watts, [certificate.drop_price], certificate.prices))
    prices = [max(scaled(price, scale), 0) for price in certificate.prices]
    drop_price = scaled(certificate.drop_price, scale)
    requests = sum(instance.load)
    allowed = min(certificate.limit, requests)

    total = _cheapest_lives(instance, prices, scale) - drop_price * allowed
    for load, price in zip(instance.load, prices):
        full_servers, rest = divmod(load, instance.capacity)
        buy = price * (full_servers + 1 if rest else full_servers)
        if allowed:
            buy = min(buy, price * full_servers + drop_price * rest, drop_price * load)
        total += buy
    return instance.tick_s * (Fraction(total, scale) + (requests - allowed) * instance.request_watts)


def _cheapest_lives(instance: Instance, prices: Sequence[int], scale: int) -> int:
    """What all the servers pay, if each earns a tick's price by being on in it."""
    ticks = len(prices)
    boot = instance.boot
    shutdown = instance.shutdown
    idle_watts = scaled(instance.idle_watts, scale)
    off_watts = scaled(instance.off_watts, scale)
    boot_watts = scaled(boot.watts, scale)
    shutdown_watts = scaled(shutdown.watts, scale)
    on, off = [0] * (ticks + 1), [0] * (ticks + 1)
    for tick in reversed(range(ticks)):
        on[tick] = idle_watts - prices[tick] + on[tick + 1]
        off[tick] = off_watts + off[tick + 1]
        booted = min(tick + boot.ticks, ticks)
        stopped = min(tick + shutdown.ticks, ticks)
        on[tick] = min(on[tick], shutdown_watts * (stopped - tick) + off[stopped])
        off[tick] = min(off[tick], boot_watts * (booted - tick) + on[booted])
        if stopped == tick:
            # A shutdown of no ticks may be followed by a boot in the same tick, which was not known above.
            on[tick] = min(on[tick], off[tick])
    return instance.initially_on * on[0] + (instance.servers - instance.initially_on) * off[0]
