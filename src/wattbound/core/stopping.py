"""When a search may stop before its time is up."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from wattbound.core.ledger import Improvement

# What the default rule gives way to: a proof that may come, or one that an exact method will bring.
Aim = Literal["likely", "exact"]


@dataclass(frozen=True)
class Patience:
    """A search has stalled if its gap has shrunk too little of late.

    Attributes:
        seconds: "Of late" is at least so many seconds,
        time_share: and at least this share of the search's time so far.
        gap_share: "Too little" is less than this share of the gap,
        gain: or less than this much.
    """

    seconds: float
    time_share: float
    gap_share: float = 0.01
    gain: float = 0.0

    def has_run_out(self, history: Sequence[Improvement], began_s: float, now_s: float) -> bool:
        """The times are those of the history."""
        earlier_s = now_s - max(self.seconds, self.time_share * (now_s - began_s))
        if earlier_s < began_s:
            return False
        earlier = next((step.gap for step in reversed(history) if step.seconds <= earlier_s), math.inf)
        present = history[-1].gap
        return present >= min((1 - self.gap_share) * earlier, earlier - self.gain)


@dataclass(frozen=True)
class StoppingRule:
    """When a search has done enough.

    Attributes:
        gap: A search stops at this gap, unless the user gives another, or it aims at a proof.
        patience: It also stops once it has stalled by this measure.
        narrow_gap: Below this gap, little can come,
        narrow_patience: so this measure applies instead, unless the user gave a gap or the search aims at a proof.
        proof_s: Once the answer is known, its certificate is improved for at most so many seconds,
        proof_gap: or until it is within this share of the bound.
    """

    gap: float = 0.001
    patience: Patience = Patience(seconds=5, time_share=0.7)
    narrow_gap: float = 0.02
    narrow_patience: Patience = Patience(seconds=3, time_share=0.5, gain=0.001)
    proof_s: float = 1.0
    proof_gap: float = 0.002

    def has_stalled(self, history: Sequence[Improvement], began_s: float, now_s: float, *, has_goal: bool) -> bool:
        """A search `has_goal` if the user gave a gap, or if it aims at a proof."""
        is_narrow = not has_goal and history[-1].gap < self.narrow_gap
        return (self.narrow_patience if is_narrow else self.patience).has_run_out(history, began_s, now_s)
