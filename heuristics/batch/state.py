"""The records and arrays of a simulated cluster, which the kernels of this package work on. All fields are whole."""

from typing import NamedTuple

from wattbound.core.kernel import fields
from wattbound.core.schema import Ints, Records

# The `mode` of a job that has not been launched, and the `slot` of a host that has not been chosen.
NONE = -1
# The rings hold, in rising order, when each free node fell idle, will be on, or will be off.
IDLE, BOOTING, STOPPING = range(3)
# Where a job that shares nodes goes: the first held node with room, the fullest, or a free node if there is one.
FIRST_FIT, BEST_FIT, SPREAD = range(3)
# A job's phase. It is RUNNING from when it is given nodes, which may still have to boot.
COMING, WAITING, RUNNING, PAUSED, ENDED = range(5)


CLOCK = fields(
    "now",
    "decided",  # the tick of the decision before this one
    "arrived",  # counts of jobs
    "running",
    "unplaced",  # those that are coming, waiting or paused
    "switches",  # rows of the log
    "milliwatts",  # what the running jobs, and the nodes that they share, count against the cap
    "cap_step",  # the cap in force
    "placer",
)
POOL = fields(
    "size",
    "boot_ticks",
    "shutdown_ticks",
    "timeout",  # ticks
    "free",  # nodes that no job holds
    "off",
    "offset",  # its place in the rings
    "first_host",  # its slots among the hosts
    "stop_host",
    "idle_milliwatts",  # what a node that sharing jobs hold counts against the cap
)
JOB = fields(
    "release",  # when it is first seen
    "due",  # the last tick at which it can start without being late, by its slack
    "turn",  # its place in a queue that goes BY_TURN, which is its due tick unless a method moves it
    "nodes",
    "requested",
    "restart",  # negative if it cannot pause
    "shares",  # 1 if it shares nodes
    "shape",  # one number for jobs that ask for the same but for their length, or NONE
    "goes_first",  # 1 if it was running already
    "pinned",  # 1 if its slots are chosen already
    "first_slot",  # its place in `State.slots`
    "first_option",  # its places in `State.options`
    "stop_option",
    "phase",
    "mode",
    "first_start",
    "start",  # of its present or last stint
    "end",
    "expected_end",
    "left",  # when paused: the ticks that it has still to run, in truth and by its request
    "expected_left",
    "promised",  # the tick of its reservation
)
MODE = fields(
    "partition",
    "level",
    "milliwatts",
    "ticks",  # its true length, which no decision may read
    "estimate",  # its requested length at this level
    "fullness",  # the billionths of a node's watts above idle that it draws
)
HOST = fields(
    "label",
    "tenants",  # the jobs that hold it
    "ready",  # when its node is on
    "fullness",
    "expected_end",  # of its last tenant; this and the next are set when a profile is made
    "countdown",
)


class Nodes(NamedTuple):
    """The free nodes of all partitions.

    Attributes:
        clock: One CLOCK record.
        pools: A POOL record for each partition.
        rings: By ring and node, ticks. `head` and `held` have each ring's first place and count, by partition.
        switches: A log, with rows of (partition, tick, boots, shutdowns).
    """

    clock: Records
    pools: Records
    rings: Ints
    head: Ints
    held: Ints
    switches: Ints


class State(NamedTuple):
    """Jobs are numbered in order of release.

    Attributes:
        jobs, modes, hosts: Records of JOB, MODE and HOST. A host is a label for a node that jobs share.
        options: The modes that a queue tries, in turn.
        needs: By mode and resource, what the job takes on each node.
        room: By host and resource, what is left.
        slots: For each node of each job that shares nodes, its host.
        by_end, by_expected_end: The running jobs, the latest first.
        caps: Rows of (tick, milliwatts): the cap from then on.
    """

    nodes: Nodes
    jobs: Records
    modes: Records
    hosts: Records
    options: Ints
    needs: Ints
    room: Ints
    slots: Ints
    by_end: Ints
    by_expected_end: Ints
    caps: Ints
