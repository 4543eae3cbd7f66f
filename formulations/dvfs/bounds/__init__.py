"""Lower bounds for `dvfs`; see docs/bounds/dvfs.md."""
