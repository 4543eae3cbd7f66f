"""Lower bounds for `batch`; see docs/bounds/batch.md."""
