"""The audit's arithmetic on gaps, against a simulation that steps through every second of every node."""

from collections import defaultdict
from typing import NamedTuple

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import wattbound

PERIOD, NODES, PRICE_STEP = 60, 3, 7
MARGIN_S = 10


class Watts(NamedTuple):
    idle: int
    off: int
    boot: int
    shutdown: int
    boot_s: int
    shutdown_s: int
    busy: int = 300


@st.composite
def sites(draw):
    idle = draw(st.integers(20, 100))
    switching, seconds = st.integers(idle, 200), st.integers(1, 9)
    return Watts(idle, draw(st.integers(0, 19)), draw(switching), draw(switching), draw(seconds), draw(seconds))


# Jobs may share nodes, begin before the period, and outlast it.
jobs = st.tuples(st.integers(-10, PERIOD - 1), st.integers(11, 25), st.sets(st.integers(0, NODES - 1), min_size=1))
logs = st.lists(jobs, min_size=1, max_size=5).map(lambda log: sorted(log, key=lambda job: job[:2]))
prices = st.lists(st.integers(-5, 20), min_size=20, max_size=20)


def audited(folder, log, watts, price, timeouts):
    rows = [
        f"{k}|{100 + s}|{100 + s}|{100 + s + run}|n[{','.join(map(str, on))}]" for k, (s, run, on) in enumerate(log)
    ]
    (folder / "log").write_text("\n".join(["JobID|Submit|Start|End|NodeList", *rows]))
    (folder / "price").write_text("time,price\n" + "".join(f"{PRICE_STEP * k},{p}\n" for k, p in enumerate(price)))
    (folder / "site.toml").write_text(
        f"busy_watts = {watts.busy}\nidle_watts = {watts.idle}\noff_watts = {watts.off}\n"
        f"boot = {{ ticks = {watts.boot_s}, watts = {watts.boot} }}\n"
        f"shutdown = {{ ticks = {watts.shutdown_s}, watts = {watts.shutdown} }}\n"
        f'[[partitions]]\nname = "p"\nnodes = "n[0-{NODES - 1}]"\n'
    )
    options = {"price": folder / "price", "price_unit": "EUR/kWh", "timeout": [seconds / 60 for seconds in timeouts]}
    found = wattbound.audit(folder / "log", hardware=folder / "site.toml", start=100, end=100 + PERIOD, **options)
    return [row for row in found.rows if row["partition"] == "all" and row["policy"] != "advice"]


def recorded(log):
    """For each node and second, the jobs that hold it."""
    return [
        [{k for k, (s, run, on) in enumerate(log) if node in on and s <= t < s + run} for t in range(PERIOD)]
        for node in range(NODES)
    ]


def pooled(log):
    """The same work, with each busy stretch moved to the node that fell idle last."""
    real, moved = recorded(log), [[set() for _ in range(PERIOD)] for _ in range(NODES)]
    idle, stand_in = list(range(NODES)), {}
    for t in range(PERIOD):
        idle += [stand_in.pop(node) for node in list(stand_in) if not real[node][t]]
        for node in sorted(
            (n for n in range(NODES) if real[n][t] and n not in stand_in), key=lambda n: min(real[n][t])
        ):
            stand_in[node] = idle.pop()
        for node, other in stand_in.items():
            moved[other][t] = real[node][t]
    return moved


def simulate(holders, watts, price, timeout):
    """A job keeps its recorded time, so what is left of a shutdown, and the boot, are charged beside it."""
    draws, delays, boots, off = [], defaultdict(int), 0, 0
    for line in holders:
        idle_for = 0
        for t, holding in enumerate([*line, None]):
            if holding == set():
                idle_for += 1
                stopping = timeout < idle_for <= timeout + watts.shutdown_s
                draws.append((t, watts.idle if idle_for <= timeout else watts.shutdown if stopping else watts.off))
                off += idle_for > timeout + watts.shutdown_s
                continue
            if idle_for > timeout:
                steps = [watts.shutdown] * (timeout + watts.shutdown_s - idle_for)
                steps += [watts.boot] * watts.boot_s if holding else []
                draws += enumerate(steps, t)
                boots += bool(holding)
                # Slurm boots no node until its SuspendTimeout is over.
                wait = max(timeout + watts.shutdown_s + MARGIN_S - idle_for, 0) + watts.boot_s
                delays.update({job: max(delays[job], wait) for job in holding or ()})
            draws += [(t, watts.busy)] if holding else []
            idle_for = 0
    return {
        "kwh": sum(draw for _, draw in draws) / 3.6e6,
        "money": sum(draw * price[t // PRICE_STEP] for t, draw in draws) / 3.6e6,
        "boots": boots,
        "off_node_hours": off / 3600,
        "jobs_delayed": len(delays),
        "max_delay_s": max(delays.values(), default=0),
        "mean_delay_s": sum(delays.values()) / max(len(delays), 1),
        "busy_node_hours": sum(bool(holding) for line in holders for holding in line) / 3600,
    }


def least_kwh(holders, watts):
    """A shortest path through each node's states, second by second."""
    total = 0
    for line in holders:
        on, off = defaultdict(lambda: float("inf"), {0: 0}), defaultdict(lambda: float("inf"))
        for t, holding in enumerate(line):
            on[t + 1] = min(on[t + 1], on[t] + (watts.busy if holding else watts.idle))
            if not holding:
                off[t + 1] = min(off[t + 1], off[t] + watts.off)
            if not any(line[t : t + watts.shutdown_s]):
                off[t + watts.shutdown_s] = min(off[t + watts.shutdown_s], on[t] + watts.shutdown * watts.shutdown_s)
            if not any(line[t : t + watts.boot_s]):
                on[t + watts.boot_s] = min(on[t + watts.boot_s], off[t] + watts.boot * watts.boot_s)
        total += min(on[PERIOD], off[PERIOD])
    return total / 3.6e6


@settings(max_examples=120, phases=[Phase.generate])
@given(log=logs, watts=sites(), price=prices, timeouts=st.sets(st.integers(0, 40), min_size=1))
def test_every_figure_agrees_with_the_simulation(tmp_path_factory, log, watts, price, timeouts):
    rows = audited(tmp_path_factory.mktemp("audit"), log, watts, price, timeouts)
    for placement, holders in (("recorded", recorded(log)), ("pooled", pooled(log))):
        *others, optimum = (row for row in rows if row["placement"] == placement)
        assert optimum["kwh"] == pytest.approx(least_kwh(holders, watts))
        assert optimum["jobs_delayed"] == 0
        for row in others:
            timeout = PERIOD if row["policy"] == "always-on" else round(60 * row["timeout_minutes"])
            expected = simulate(holders, watts, price, timeout)
            assert {name: row[name] for name in expected} == pytest.approx(expected)
            assert optimum["kwh"] <= row["kwh"] * (1 + 1e-12)
