"""When a search may stop before its time is up."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from wattbound.core.ledger import Improvement

# What the default rule gives way to: a proof that may come, or one that an exact method will bring.
Aim = Literal["likely", "exact"]


@dataclass(frozen=True)
class StoppingRule:
    """The rule that holds where the user gives no gap.

    Attributes:
        gap: A search stops at this gap, unless it aims at a proof.
        noticeable_share: A search gains when its gap shrinks by this share.
        patience_s: It has stalled once it has not gained for so many seconds,
        patience_share: and for this share of its time so far.
        proof_s: Once the answer is known, its certificate is improved for at most so many seconds,
        proof_gap: or until it is within this share of the bound.
    """

    gap: float = 0.001
    noticeable_share: float = 0.01
    patience_s: float = 5.0
    patience_share: float = 0.7
    proof_s: float = 1.0
    proof_gap: float = 0.002

    def has_stalled(self, history: Sequence[Improvement], began_s: float, now_s: float) -> bool:
        """The times are those of the history."""
        gained_s = began_s
        gap = math.inf
        for step in history:
            if step.gap < (1 - self.noticeable_share) * gap:
                gained_s = max(step.seconds, began_s)
                gap = step.gap
        return now_s - gained_s > max(self.patience_s, self.patience_share * (now_s - began_s))
